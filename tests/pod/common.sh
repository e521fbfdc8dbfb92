# shellcheck shell=bash
# What the scripts in this folder share. They run at the top of the checkout.
set -euo pipefail
shopt -s inherit_errexit

: "${FURROW_TOOLS:?run this with ./dev pod}" "${SCRATCH:?run this with ./dev pod}"
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/furrow/pod
# Debian's container tools, unpacked and not installed.
DEBIAN=$CACHE/debian
PATH=$FURROW_TOOLS/bin:$DEBIAN/usr/bin:$DEBIAN/usr/sbin:$PATH:/usr/sbin:/sbin

die() {
  echo "pod: $*" >&2
  exit 1
}

say() {
  printf '[%3d s] %s\n' $((EPOCHSECONDS - STARTED)) "$*"
}

# Runs a command, and shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || die "this failed: $*"$'\n'"$(tail -n 60 <<<"$output")"
}

# Repeats a command until it succeeds. The first argument says what that means.
await() {
  local what=$1 deadline=$((SECONDS + 300)) output
  until output=$("${@:2}" 2>&1); do
    ((SECONDS < deadline)) || die "waited five minutes for $what"$'\n'"$output"
    sleep 0.5
  done
}

# Whether something in the cache was made by this very version of the calling script.
is_fresh() {
  [[ -e $1 ]] && cmp --silent "$0" "$1.recipe"
}

mark_fresh() {
  cp "$0" "$1.recipe"
}
