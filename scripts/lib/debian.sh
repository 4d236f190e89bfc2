# shellcheck shell=bash
# Debian packages of any architecture, unpacked into a cache and never installed.
#
# apt runs on the machine's own sources with a state of its own for each architecture, so this needs
# no root and leaves dpkg's list of architectures alone. Dependencies are not followed. A cached
# package is never fetched again: remove $DEBIAN_CACHE to move on to newer versions.
#
# An ARCH such as trixie/arm64 stands for that release, from the mirror that the machine's own has.
#
# Source this under `set -e` and `shopt -s inherit_errexit`.

# shellcheck source=scripts/lib/require.sh
source "${BASH_SOURCE[0]%/*}/require.sh"

DEBIAN_CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/corewind/debian

# debian_archive ARCH PACKAGE: prints the path of the package's .deb.
debian_archive() {
    local arch=${1#"$(_debian_own_release)/"}
    local archive=$DEBIAN_CACHE/$arch/archives/$2.deb
    [[ -f $archive ]] || _debian_locked _debian_fetch "$arch" "$2" "$archive" >&2 || return
    echo "$archive"
}

# debian_package ARCH PACKAGE: prints the directory that holds the package's files.
debian_package() {
    local directory=$DEBIAN_CACHE/$1/packages/$2 archive
    if [[ ! -d $directory ]]; then
        archive=$(debian_archive "$1" "$2") || return
        _debian_locked _debian_unpack "$archive" "$directory" >&2 || return
    fi
    echo "$directory"
}

# debian_copy ARCH TREE PACKAGE...: lays the packages' files over TREE.
debian_copy() {
    local arch=$1 tree=$2 package directory
    mkdir -p "$tree"
    for package in "${@:3}"; do
        directory=$(debian_package "$arch" "$package")
        cp -a "$directory/." "$tree"
    done
}

# debian_source PACKAGE DIRECTORY: unpacks the source of the machine's own release there.
debian_source() {
    local download=$DEBIAN_CACHE/source/download
    _debian_locked _debian_update "source/$(dpkg --print-architecture)" >&2
    rm -rf "$download" && mkdir -p "$download"
    (cd "$download" && _debian_apt "source/$(dpkg --print-architecture)" source --download-only "$1") >&2 ||
        die "cannot download the source of $1 from this machine's apt sources"
    mkdir -p "$2" && tar -xf "$download/$1"_*.orig.tar.xz --strip-components=1 -C "$2"
}

# debian_kernel ARCH [METAPACKAGE]: prints the directory of the kernel that the metapackage stands
# for. The default is the cloud kernel, the smallest one that has virtio.
debian_kernel() {
    local arch=$1 metapackage=${2:-linux-image-cloud-$1} directory image
    directory=$(debian_package "$arch" "$metapackage")
    image=$(grep -oP '^Depends: \Klinux-image-[^ ,]+' "$directory.control") ||
        die "$metapackage:$arch does not depend on a kernel image"
    debian_package "$arch" "$image"
}

# _debian_locked COMMAND...: apt fails on a busy lock where a second script should wait.
_debian_locked() (
    require flock util-linux
    mkdir -p "$DEBIAN_CACHE"
    exec 9>"$DEBIAN_CACHE/lock"
    flock 9
    "$@"
)

# _debian_fetch ARCH PACKAGE ARCHIVE: the archive appears whole or not at all.
_debian_fetch() {
    local arch=$1 package=$2 archive=$3 download=$DEBIAN_CACHE/$1/download
    [[ ! -f $archive ]] || return 0
    require apt-get apt
    echo "fetching $package for $arch"
    _debian_update "$arch"
    rm -rf "$download"
    mkdir -p "$download" "${archive%/*}"
    (cd "$download" && _debian_apt "$arch" download "$package") ||
        die "cannot download $package for $arch from this machine's apt sources"
    mv "$download"/*.deb "$archive" && rmdir "$download"
}

# _debian_unpack ARCHIVE DIRECTORY: the directory appears whole or not at all.
_debian_unpack() {
    local archive=$1 directory=$2
    [[ ! -d $directory ]] || return 0
    require dpkg-deb dpkg
    rm -rf "$directory.part"
    mkdir -p "${directory%/*}"
    dpkg-deb --extract "$archive" "$directory.part" &&
        dpkg-deb --field "$archive" >"$directory.control" &&
        mv "$directory.part" "$directory"
}

# _debian_update ARCH: mirrors drop superseded versions, so lists over an hour old are renewed.
_debian_update() {
    local state=$DEBIAN_CACHE/$1/apt
    [[ -z $(find "$state/updated" -mmin -60 2>/dev/null) ]] || return 0
    mkdir -p "$state/lists/partial" "$state/cache/archives/partial"
    touch "$state/status"
    _debian_apt_config "${1#*/}" "$state" >"$state/config"
    [[ $1 != */* ]] || _debian_use_release "${1%/*}" "$state"
    _debian_apt "$1" update --error-on=any || die "cannot read the apt sources for $1"
    touch "$state/updated"
}

# _debian_apt_config ARCH STATE: the machine's update hooks go, because they act on its own state.
# Containers turn pkgcache off, and without it each download parses the lists again.
_debian_apt_config() {
    cat <<CONFIG
#clear APT::Architectures;
#clear APT::Update;
APT::Architecture "$1";
APT::Architectures { "$1"; };
APT::Sandbox::User "$(id -un)";
Acquire::Languages "none";
Dir::Cache "$2/cache";
Dir::Cache::pkgcache "pkgcache.bin";
Dir::State "$2";
Dir::State::status "$2/status";
CONFIG
}

# _debian_use_release RELEASE STATE: puts that release in place of all the machine's sources. RELEASE
# may be `source`, for the source packages of the machine's own.
_debian_use_release() {
    local keyring=/usr/share/keyrings/debian-archive-keyring.gpg mirror type=deb release=$1
    [[ $1 != source ]] || type=deb-src release=$(_debian_own_release)
    # shellcheck disable=SC2016 # apt expands it.
    read -r mirror < <(apt-get indextargets --no-release-info --format '$(REPO_URI)' \
        "Release: $(_debian_own_release)" 'Component: main') ||
        die "this machine's apt sources name no Debian mirror to fetch $1 from"
    echo "$type [signed-by=$keyring] $mirror $release main" >"$2/sources.list"
    mkdir -p "$2/sources.list.d"
    cat >>"$2/config" <<CONFIG
Dir::Etc::SourceList "$2/sources.list";
Dir::Etc::SourceParts "$2/sources.list.d";
CONFIG
}

_debian_own_release() {
    sed -n 's/^VERSION_CODENAME=//p' /etc/os-release
}

_debian_apt() {
    apt-get -qq --config-file "$DEBIAN_CACHE/$1/apt/config" "${@:2}"
}
