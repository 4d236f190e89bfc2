# shellcheck shell=bash
# The toolchains that recipes name. Each is a function
#
#     toolchain_NAME ARCH TREE OUTPUT ARGUMENT...
#
# that compiles and links its arguments into OUTPUT, and puts whatever else the program needs at
# run time (a loader, libraries) into TREE, the guest's root. Given -shared, it makes a library.

# shellcheck source=scripts/lib/debian.sh
source "${BASH_SOURCE[0]%/*}/debian.sh"
# shellcheck source=scripts/lib/toolchain-python.sh
source "${BASH_SOURCE[0]%/*}/toolchain-python.sh"
# shellcheck source=scripts/lib/toolchain-java.sh
source "${BASH_SOURCE[0]%/*}/toolchain-java.sh"
# shellcheck source=scripts/lib/toolchain-scripts.sh
source "${BASH_SOURCE[0]%/*}/toolchain-scripts.sh"
# shellcheck source=scripts/lib/go.sh
source "${BASH_SOURCE[0]%/*}/go.sh"

declare -A MACHINES=([amd64]=x86_64 [arm64]=aarch64)
declare -A GLIBC_LOADERS=([amd64]=/lib64/ld-linux-x86-64.so.2 [arm64]=/lib/ld-linux-aarch64.so.1)

# For programs with a C library. Every call in the source stays a call, and so a frame.
LIBC_FLAGS=(-D_GNU_SOURCE -pthread -fno-optimize-sibling-calls -fasynchronous-unwind-tables)
NOLIBC_FLAGS=(-nostdlib -static -ffreestanding -fno-stack-protector -fasynchronous-unwind-tables)

# is_native ARCH
is_native() {
    [[ ${MACHINES[$1]} == "$(uname -m)" ]]
}

toolchain_gcc-nolibc() {
    _toolchain_gcc "$1" "${NOLIBC_FLAGS[@]}" -o "$3" "${@:4}"
}

toolchain_clang-nolibc() {
    _toolchain_clang "$1" "${NOLIBC_FLAGS[@]}" -o "$3" "${@:4}"
}

toolchain_gcc() {
    _toolchain_gcc "$1" "${LIBC_FLAGS[@]}" -o "$3" "${@:4}" && _toolchain_copy_glibc "$1" "$2"
}

toolchain_clang() {
    _toolchain_clang "$1" "${LIBC_FLAGS[@]}" -o "$3" "${@:4}" && _toolchain_copy_glibc "$1" "$2"
}

toolchain_musl-static() {
    if [[ " ${*:4} " == *' -static-pie '* ]]; then
        _toolchain_musl "$1" rcrt1.o -o "$3" "${@:4}"
    else
        _toolchain_musl "$1" crt1.o -static -o "$3" "${@:4}"
    fi
}

toolchain_musl-dynamic() {
    local loader=/lib/ld-musl-${MACHINES[$1]}.so.1 start=Scrt1.o libc
    [[ " ${*:4} " != *' -shared '* ]] || start=
    libc=$(find "$(debian_package "$1" musl)" -type f -name libc.so) &&
        install -D "$libc" "$2$loader" &&
        _toolchain_musl "$1" "$start" -L"${libc%/*}" -Wl,--dynamic-linker="$loader" -o "$3" "${@:4}"
}

toolchain_go-debian() {
    require go golang-go
    go_build go "$1" "${@:3}" && _toolchain_copy_glibc "$1" "$2"
}

toolchain_go-conda() {
    local prefix
    prefix=$(install_new_go) && go_build "$prefix/bin/go" "$1" "${@:3}" &&
        _toolchain_copy_glibc "$1" "$2"
}

# _toolchain_musl ARCH START ARGUMENT...: START is the object with _start, if any. Debian's musl-gcc
# serves only the host, and links dynamically when asked for -static-pie; so all is spelt out here.
_toolchain_musl() {
    local arch=$1 start=$2 triplet=${MACHINES[$1]}-linux-musl root lib own
    root=$(debian_package "$arch" musl-dev) && own=$(_toolchain_gcc "$arch" -print-file-name=) ||
        return
    lib=$root/usr/lib/$triplet
    _toolchain_gcc "$arch" "${LIBC_FLAGS[@]}" -nostdinc -nostdlib -ffile-prefix-map="$root"= \
        -isystem "$root/usr/include/$triplet" -isystem "$own/include" \
        ${start:+"$lib/$start"} "$lib/crti.o" "$own/crtbeginS.o" "${@:3}" \
        -L"$lib" -Wl,--start-group -lgcc -lc -Wl,--end-group "$own/crtendS.o" "$lib/crtn.o"
}

# _toolchain_copy_glibc ARCH TREE: the very files that the compiler links against.
_toolchain_copy_glibc() {
    local path
    for path in "${GLIBC_LOADERS[$1]}" "/lib/${MACHINES[$1]}-linux-gnu/libc.so.6"; do
        [[ -e $2$path ]] ||
            install -D "$(_toolchain_gcc "$1" -print-file-name="${path##*/}")" "$2$path" || return
    done
}

# _toolchain_gcc ARCH ARGUMENT...: Debian gives native and cross compilers the same kind of name.
_toolchain_gcc() (
    local triplet=${MACHINES[$1]}-linux-gnu
    require "$triplet-gcc" "gcc-${triplet/_/-}"
    if [[ $* =~ -fuse-ld=(lld|mold) ]]; then
        # A cross compiler takes a linker with no triplet in its name only from its own path.
        require "ld.${BASH_REMATCH[1]}" "${BASH_REMATCH[1]}"
        COMPILER_PATH=$(mktemp -d) && export COMPILER_PATH
        trap 'rm -r "$COMPILER_PATH"' EXIT
        ln -s "$(command -v "ld.${BASH_REMATCH[1]}")" "$COMPILER_PATH"
    fi
    _toolchain_run "$triplet-gcc" "${@:2}"
)

# _toolchain_clang ARCH ARGUMENT...: clang 14 takes the resolver of an indirect function for unused.
_toolchain_clang() {
    require clang clang
    _toolchain_run clang --target="${MACHINES[$1]}-linux-gnu" -Wno-unused-function "${@:2}"
}

# _toolchain_run COMPILER ARGUMENT...
_toolchain_run() {
    "$1" -Wall -Wextra -Werror -Wl,--build-id -ffile-prefix-map="$PWD"=. "${@:2}"
}
