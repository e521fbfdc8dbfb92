#!/usr/bin/env bash
# Usage: isolate.sh [--net] COMMAND...
# Runs a command where container tools cannot change the machine's cgroups, kernel settings or
# system folders. Its processes and mounts end with it. With --net it has a network of its own,
# from which no route leads out.
source tests/pod/common.sh

if [[ $1 != --inside ]]; then
  namespaces=(--mount --pid --ipc --uts)
  [[ $1 == --net ]] && namespaces+=("$1") && shift
  exec setpriv --pdeathsig KILL \
    unshare "${namespaces[@]}" --fork --kill-child --mount-proc "$0" --inside "$@"
fi
shift
(($$ == 1)) || die "--inside is only for the first process of the new namespaces"

# Without "bind", a remount would change the file system for the whole machine.
make_read_only() {
  mount --options remount,bind,ro "$1"
}

# The file may be a link into /run.
resolver=$(cat /etc/resolv.conf)
for folder in /run /var/cache /var/lib /var/log; do
  mount --no-mtab --types tmpfs --options mode=755 tmpfs $folder
done
if [[ ! -e /etc/resolv.conf ]]; then
  install -D --mode=644 /dev/stdin "$(readlink --canonicalize-missing /etc/resolv.conf)" <<<"$resolver"
fi

# buildah starts itself again without LD_LIBRARY_PATH, so the unpacked libraries join the machine's.
libraries=/usr/lib/$(uname --machine)-linux-gnu
mount --types overlay --options "ro,lowerdir=$libraries:$DEBIAN$libraries" overlay "$libraries"

for cgroup in $(findmnt --list --noheadings --types cgroup,cgroup2 --output TARGET); do
  make_read_only "$cgroup"
done
for settings in /proc/sys/vm /proc/sys/kernel; do
  mount --bind $settings $settings
  make_read_only $settings
done
# The kubelet sets these unless it reads the values that it wants.
for setting in vm/overcommit_memory=1 kernel/panic=10 kernel/panic_on_oops=1; do
  file=$(mktemp --tmpdir=/run)
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done

# The first process of a namespace ignores signals that it does not handle, so this shell stays
# to be that process. It also reaps the orphans.
trap 'exit 130' INT TERM
"$@" &
wait $!
