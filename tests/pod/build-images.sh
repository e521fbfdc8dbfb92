#!/usr/bin/env bash
# Builds the Dockerfile into SCRATCH/furrow.tar, and the image that holds a pod's namespaces into
# SCRATCH/sandbox.tar.
source tests/pod/common.sh

export TMPDIR=$SCRATCH BUILDAH_ISOLATION=chroot CONTAINERS_CONF=$SCRATCH/containers.conf
# Without this, buildah creates /etc/cni on the machine.
printf '[network]\nnetwork_config_dir = "/run/buildah-networks"\n' >"$CONTAINERS_CONF"
echo '{"default": [{"type": "insecureAcceptAnything"}]}' >"$SCRATCH/policy.json"

# Takes a subcommand that reads or writes images, and its arguments.
with_policy() {
  buildah "$1" --signature-policy "$SCRATCH/policy.json" "${@:2}"
}

buildah() {
  command buildah --root "$SCRATCH/storage" --runroot /run/buildah --storage-driver vfs "$@"
}

# Takes a root file system's archive, the image's name, and options for "buildah config".
import_base() {
  local container
  container=$(with_policy from scratch)
  quietly with_policy add "$container" "$1" /
  buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
  buildah config "${@:3}" "$container"
  quietly with_policy commit --rm "$container" "$2"
}

export_image() {
  quietly with_policy push "$1" "docker-archive:$SCRATCH/$1.tar:localhost/$1:built"
}

# The name that the Dockerfile gives one of its base images.
base_name() {
  grep --only-matching --perl-regexp "^FROM \K$1:\S+" Dockerfile
}

# Lets the build stage use a folder of this machine at the same path, and discards what it writes.
# The stage's C library is newer, so programs that it compiles might not run here afterwards.
lend() {
  local layer
  layer=$(mktemp --directory)
  [[ $1 == /* && -d $1 ]] || die "$1 is not the absolute path of a folder"
  mkdir "$layer"/{upper,work,merged}
  mount --types overlay overlay "$layer/merged" \
    --options "lowerdir=$1,upperdir=$layer/upper,workdir=$layer/work"
  options+=(--volume "$layer/merged:$1")
  lent=$layer/merged
}

# Stands in for the Rust image with this machine's toolchain, certificate authorities and caches.
use_build_stage() {
  local toolchain=/opt/rust authorities=/opt/authorities.crt home=${CARGO_HOME:-$HOME/.cargo}
  local settings=(--env "PATH=$toolchain/bin:/usr/sbin:/usr/bin" --env "CARGO_HTTP_CAINFO=$authorities")
  options+=(--volume "$(rustc --print sysroot):$toolchain:ro")
  options+=(--volume "/etc/ssl/certs/ca-certificates.crt:$authorities:ro")
  lend "$home"
  settings+=(--env "CARGO_HOME=$home")
  if [[ ${CARGO_BUILD_BUILD_DIR:-} ]]; then
    lend "$CARGO_BUILD_BUILD_DIR"
    # Furrow itself is always compiled, to show that the context holds all that it needs.
    rm -rf "$lent"/release/.fingerprint/furrow-*
    settings+=(--env "CARGO_BUILD_BUILD_DIR=$CARGO_BUILD_BUILD_DIR")
  fi
  import_base "$SCRATCH/compiler-base.tar" "$(base_name rust)" "${settings[@]}"
}

use_ready_binary() {
  mkdir "$SCRATCH/ready"
  # Each layer and each container is a full copy, so the debug information is left out.
  strip -o "$SCRATCH/ready/furrow" "$FURROW_BINARY"
  options+=(--build-context "build=$SCRATCH/ready")
}

# buildah would raise these limits, which not every root may do.
options=(--ulimit "nofile=$(ulimit -Hn)" --ulimit "nproc=$(ulimit -Hu | sed s/unlimited/-1/)")
options+=(--pull-never --tag furrow)

say "Building the Dockerfile"
import_base "$SCRATCH/slim-base.tar" "$(base_name debian)" --cmd bash
if [[ ${1:-} == --build ]]; then
  use_build_stage
  with_policy build "${options[@]}" .
else
  use_ready_binary
  quietly with_policy build "${options[@]}" .
fi
export_image furrow

import_base "$SCRATCH/slim-base.tar" sandbox --cmd 'sleep infinity' --user 65535:65535
export_image sandbox
rm -rf "$SCRATCH/storage" "$SCRATCH/ready"
