#!/usr/bin/env bash
# Bootstraps stand-ins for the Dockerfile's base images into the cache, so that no image is pulled.
source tests/pod/common.sh

suite=$(sed -n 's/^FROM debian:\(.*\)-slim$/\1/p' Dockerfile)
[[ $suite ]] || die "the Dockerfile's last stage is no longer on debian:SUITE-slim"

# Takes the archive's name, and further options for mmdebstrap.
bootstrap() {
  local archive=$CACHE/$suite-$1.tar
  if ! is_fresh "$archive"; then
    say "Bootstrapping $archive"
    rm -f "$archive.recipe"
    # The Dockerfile runs apt, which must reach the mirror as this machine does.
    apt-config dump | sed -En '/^Acquire::(https?::|Check-)/Ip' >"$SCRATCH/apt.conf"
    TMPDIR=$SCRATCH quietly mmdebstrap --mode=root --variant=minbase --aptopt="$SCRATCH/apt.conf" \
      --keyring="$DEBIAN/usr/share/keyrings/debian-archive-keyring.gpg" \
      --dpkgopt='path-exclude=/usr/share/'{doc,info,locale,man}'/*' "${@:2}" \
      "$suite" "$archive" "deb $(<"$DEBIAN/mirror") $suite main"
    mark_fresh "$archive"
  fi
  ln --symbolic "$archive" "$SCRATCH/$1-base.tar"
}

bootstrap slim
if [[ ${1:-} == --build ]]; then
  bootstrap compiler --include=gcc,libc6-dev
fi
