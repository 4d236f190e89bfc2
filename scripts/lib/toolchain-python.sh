# shellcheck shell=bash
# The toolchain `python`, for toolchains.sh.

# shellcheck source=scripts/lib/python.sh
source "${BASH_SOURCE[0]%/*}/python.sh"

# toolchain_python ARCH TREE OUTPUT SCRIPT BUILD [HOST]: BUILD is `debian`, or a version of
# conda-forge's. With HOST, which is a C toolchain, that links python-host.c to libpython. The
# interpreter is stripped, and goes under /opt with the few modules that it needs to start.
toolchain_python() {
    local arch=$1 tree=$2 host=${6:-} prefix=/opt/${3##*/} from library version
    require llvm-strip llvm
    from=$(_python_files "$arch" "$5") || return
    library=$(find "$from/lib/" -maxdepth 2 -type f -name 'libpython3.*.so.1.0')
    version=$(basename "$library" .so.1.0)
    version=${version#lib}
    [[ $5 == debian ]] || version=python$5

    mkdir -p "$tree$prefix/"{bin,"lib/$version/lib-dynload"}
    cp -r "$from/lib/$version/"{encodings,abc.py,codecs.py,io.py,os.py} "$tree$prefix/lib/$version" ||
        return
    # A name that is not ASCII needs this. Debian has it built in.
    [[ $5 == debian ]] ||
        cp "$from/lib/$version/lib-dynload/"unicodedata.* "$tree$prefix/lib/$version/lib-dynload"
    if [[ $host ]]; then
        llvm-strip -o "$tree$prefix/lib/${library##*/}" "$library" &&
            "toolchain_$host" "$arch" "$tree" "$tree$prefix/bin/python" -O2 -fno-builtin python-host.c -rdynamic \
                "$tree$prefix/lib/${library##*/}" "-Wl,-rpath,$prefix/lib,--allow-shlib-undefined"
    else
        llvm-strip -o "$tree$prefix/bin/python" "$from/bin/$version"
    fi || return
    { echo "#!$prefix/bin/python -IBS" && cat "$4"; } >"$3" && chmod +x "$3" || return

    if [[ $host == musl-* ]]; then
        # On arm64 the library names glibc's loader. musl sees that this file is loaded already.
        ln -sf "/lib/ld-musl-${MACHINES[$arch]}.so.1" "$tree$prefix/lib/${GLIBC_LOADERS[$arch]##*/}"
    else
        _python_copy_libraries "$arch" "$tree"
    fi
}

# _python_files ARCH BUILD: prints a directory with its bin and lib.
_python_files() {
    local version files=${WORK:?}/$1/debian-python
    [[ $2 == debian ]] || { install_python "$2" "$1"; return; }
    version=$(debian_package "$1" python3-minimal) &&
        version=$(readlink "$version/usr/bin/python3") &&
        debian_copy "$1" "$files" "$version-minimal" "lib$version"{,-minimal} && echo "$files/usr"
}

# _python_copy_libraries ARCH TREE
_python_copy_libraries() {
    local directory=$2/lib/${MACHINES[$1]}-linux-gnu name files
    _toolchain_copy_glibc "$1" "$2" || return
    for name in libm.so.6 libpthread.so.0 libdl.so.2 libutil.so.1; do
        cp "$(_toolchain_gcc "$1" -print-file-name="$name")" "$directory" || return
    done
    for name in zlib1g libexpat1; do
        files=$(debian_package "$1" "$name") &&
            find "$files" \( -name libz.so.1 -o -name libexpat.so.1 \) -exec cp {} "$directory" \; ||
            return
    done
}
