#!/usr/bin/env bash
# Unpacks Debian's container tools into the cache, with the libraries that this machine lacks.
# Installing them would start a containerd service, and could remove Docker's.
source tests/pod/common.sh
is_fresh "$DEBIAN" && exit

say "Unpacking buildah, containerd and runc into $DEBIAN"
command -v apt-get >/dev/null || die "this test needs a Debian machine"
apt=$SCRATCH/apt
mkdir -p "$apt"/{lists,archives}/partial
cat >"$apt/config" <<END
#clear APT::Update;
#clear DPkg::Post-Invoke;
Dir::State::Lists "$apt/lists";
Dir::Cache "$apt";
Debug::NoLocking "true";
END
quietly apt-get --config-file "$apt/config" update --error-on=any
# shellcheck disable=SC2016 # apt fills in the field.
mirror=$(apt-get --config-file "$apt/config" indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
[[ $mirror ]] || die "this test needs a Debian machine, and apt's sources name no Debian mirror"
quietly apt-get --config-file "$apt/config" install --yes --download-only --reinstall --no-install-recommends \
  buildah containerd containernetworking-plugins curl debian-archive-keyring iproute2 jq mmdebstrap runc

rm -rf "$DEBIAN" "$DEBIAN.recipe"
mkdir -p "$DEBIAN"/usr/{bin,sbin,lib}
ln --symbolic usr/{bin,sbin,lib} "$DEBIAN"
for package in "$apt"/archives/*.deb; do
  dpkg-deb --fsys-tarfile "$package" | tar --extract --keep-directory-symlink --directory "$DEBIAN"
done
# Some of them are setuid, which nothing here needs.
chmod --recursive a-s "$DEBIAN"
echo "$mirror" >"$DEBIAN/mirror"
rm -rf "$apt"
mark_fresh "$DEBIAN"
