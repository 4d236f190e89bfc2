# shellcheck shell=bash
# The Debian packages that each job needs, and installing those that are missing.
# shellcheck disable=SC2034 # The lists are used by the scripts that source this.

build_packages=(
    gcc libc6-dev make cmake pkg-config clang
    libbpf-dev libelf-dev libdw-dev libjansson-dev libzstd-dev zlib1g-dev nettle-dev libcapstone-dev
    libcurl4-openssl-dev libexpat1-dev libarchive-dev libiberty-dev libunwind-dev libzydis-dev
    liblzma-dev libdebuginfod-dev libprotobuf-c-dev protobuf-c-compiler
)

test_packages=(
    "${build_packages[@]}" libcmocka-dev
    g++ gdb gdb-multiarch elfutils binutils jq zstd python3 nodejs default-jdk-headless procps qemu-user lld mold musl-tools
    libarchive-tools libxml2-utils curl openssl time xz-utils git groff-base dpkg-dev file bzip2
    libpython3-dev golang-go libboost-context-dev fp-compiler rustc ruby php-cli libc++1
    php-opcache perl python3-gevent tcl
    llvm dwz debuginfod iproute2 libc6-dbg
)
# Another BPF compiler, a look at what is loaded, a browser, two profilers, and what installs
# other versions of runtimes. Not every release has these names.
optional_test_packages=(clang-19 bpftool chromium linux-perf libsysprof-4 libsysprof-6-6)
command -v micromamba >/dev/null || optional_test_packages+=(micromamba)
# The toolchain for the architecture that this machine is not.
if [[ $(uname -m) == x86_64 ]]; then
    test_packages+=(gcc-aarch64-linux-gnu g++-aarch64-linux-gnu libc6-dev-arm64-cross)
else
    test_packages+=(gcc-x86-64-linux-gnu libc6-dev-amd64-cross)
fi

corpus_packages=(
    "${test_packages[@]}" lld mold llvm cpio qemu-system-x86 qemu-system-arm qemu-user
)

# Programs with much hand-written assembly, and an encoder to make dav1d's input.
assembly_packages=(openssl x264 x265 b3sum dav1d aom-tools)

kernel_packages=("${build_packages[@]}" libcmocka-dev cpio jq xz-utils qemu-system-x86 qemu-system-arm)
[[ $(uname -m) != x86_64 ]] || kernel_packages+=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross)

# Unpacked, never installed: what corewind loads in a guest, and what a cross build needs as well.
guest_libraries=(
    libc6 libgcc-s1 libbpf1 libelf1 libzstd1 zlib1g libjansson4 libnettle8 libcapstone4
    libdw1 liblzma5 libbz2-1.0 libzydis4.0 libcmocka0
)
sysroot_packages=(
    linux-libc-dev libbpf-dev libelf-dev libdw-dev liblzma-dev libjansson-dev libzstd-dev zlib1g-dev
    nettle-dev libcapstone-dev libcurl4-openssl-dev libexpat1-dev libarchive-dev libiberty-dev
    libunwind-dev libzydis-dev libzycore-dev libcmocka-dev libdebuginfod-dev libprotobuf-c-dev
)

fuzz_packages=("${build_packages[@]}" libcmocka-dev libclang-rt-dev g++ llvm xz-utils)

lint_packages=("${build_packages[@]}" libcmocka-dev clang-format clang-tidy shellcheck git)

# A package counts if it is installed, or if one that is installed provides it.
missing_packages() {
    local installed package
    installed=$(dpkg-query -W -f '${db:Status-Abbrev} ${Package}, ${Provides}\n' |
        sed -n 's/^.i  *//p' | tr ',' '\n' | awk '{ print $1 }')
    for package; do
        grep -qxF -- "$package" <<<"$installed" || echo "$package"
    done
}

install_packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian or Ubuntu, so nothing is installed. Needed there: $*" >&2
        return
    fi
    local missing as_root=()
    mapfile -t missing < <(missing_packages "$@")
    ((${#missing[@]})) || return 0

    echo "Installing what is missing: ${missing[*]}" >&2
    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            echo "There is no sudo. As root, run: apt-get install ${missing[*]}" >&2
            exit 2
        fi
        as_root=(sudo)
    fi
    # One source that cannot be reached should not keep the others from being used.
    "${as_root[@]}" apt-get update -qq >&2 || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2 </dev/null || exit 2
}

# Installs those that apt has a candidate for. A test that needs one of the others skips.
install_available_packages() {
    command -v apt-cache >/dev/null || return 0
    local package available=()
    for package; do
        if [[ $(LC_ALL=C apt-cache policy "$package") =~ Candidate:\ [0-9] ]]; then
            available+=("$package")
        fi
    done
    install_packages "${available[@]}"
}
