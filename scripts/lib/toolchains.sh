# shellcheck shell=bash
# The toolchains that recipes name. Each is a function
#
#     toolchain_NAME ARCH TREE OUTPUT ARGUMENT...
#
# that compiles and links its arguments into OUTPUT, and puts whatever else the program needs at
# run time (a loader, libraries) into TREE, the guest's root.

# shellcheck source=scripts/lib/require.sh
source "${BASH_SOURCE[0]%/*}/require.sh"

toolchain_gcc-nolibc() {
    _toolchain_gcc "$1" -nostdlib -static -ffreestanding -fno-stack-protector \
        -fasynchronous-unwind-tables -o "$3" "${@:4}"
}

# _toolchain_gcc ARCH ARGUMENT...: Debian gives native and cross compilers the same kind of name.
_toolchain_gcc() {
    local -A triplets=([amd64]=x86_64-linux-gnu [arm64]=aarch64-linux-gnu)
    local triplet=${triplets[$1]}
    require "$triplet-gcc" "gcc-${triplet/_/-}"
    "$triplet-gcc" -Wall -Wextra -Werror -Wl,--build-id -ffile-prefix-map="$PWD"=. "${@:2}"
}
