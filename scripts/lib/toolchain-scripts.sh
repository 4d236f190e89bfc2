# shellcheck shell=bash
# The toolchains `node`, `ruby`, `php` and `perl`, for toolchains.sh. Each is Debian's interpreter,
# beside the glibc of the other programs, and takes ARCH TREE OUTPUT SCRIPT.

# shellcheck source=scripts/lib/interpreters.sh
source "${BASH_SOURCE[0]%/*}/interpreters.sh"

toolchain_node() {
    _script_copy "$1" "$2" nodejs && _script_write "$3" "$4" "#!/usr/bin/node --no-concurrent-recompilation"
}

# Debian's has YJIT only on x86-64. With a version, it is conda-forge's.
toolchain_ruby() {
    local command=/usr/bin/ruby3.1 from
    [[ $1 != amd64 ]] || command+=" --yjit"
    _script_copy "$1" "$2" ruby3.1 ruby-rubygems || return
    if [[ ${5:-} ]]; then
        command="/opt/ruby-$5/bin/ruby --disable-gems"
        from=$(install_interpreter ruby "$5") && mkdir -p "$2/opt/ruby-$5/"{bin,lib} &&
            cp "$from/bin/ruby" "$2/opt/ruby-$5/bin" &&
            cp -L "$from/lib/"{libz.so.1,libgmp.so.10,libcrypt.so.2,libgcc_s.so.1} "$2/opt/ruby-$5/lib" &&
            llvm-strip -o "$2/opt/ruby-$5/lib/libruby.so.$5" "$from/lib/libruby.so.$5" || return
    fi
    _script_write "$3" "$4" "#!$command" 'ARGV << "30"'
}

toolchain_php() {
    local own=${3#"$2"}
    printf '%s\n' extension=posix zend_extension=opcache opcache.{enable_cli=1,jit=function,jit_buffer_size=4M} \
        opcache.{memory_consumption=16,file_update_protection=0} "auto_prepend_file=$own.first" >"$3.ini"
    # shellcheck disable=SC2016 # It is PHP's variable.
    echo '<?php array_push($argv, "3", "fiber");' >"$3.first"
    _script_copy "$1" "$2" php8.2-{cli,common,opcache} && _script_write "$3" "$4" "#!/usr/bin/php8.2 -c$own.ini"
}

# With `unthreaded`, it is the one of interpreters.sh.
toolchain_perl() {
    local perl=/usr/bin/perl from
    _script_copy "$1" "$2" perl-base libperl5.36 perl-modules-5.36 || return
    if [[ ${5:-} == unthreaded ]]; then
        perl=/usr/bin/perl-unthreaded
        from=$(install_interpreter perl unthreaded) && llvm-strip -o "$2$perl" "$from/bin/perl" || return
    fi
    _script_write "$3" "$4" "#!$perl"
}

# _script_write OUTPUT SCRIPT LINE...: the lines go first.
_script_write() {
    { printf '%s\n' "${@:3}" && cat "$2"; } >"$1" && chmod +x "$1"
}

# _script_copy ARCH TREE PACKAGE...
_script_copy() {
    local -A seen=([libc6]=yes)
    local name
    for name in "${@:3}"; do
        _script_copy_one "$1" "$2" "$name" || return
    done
    _toolchain_copy_glibc "$1" "$2" || return
    for name in lib{m.so.6,resolv.so.2,rt.so.1,dl.so.2,pthread.so.0}; do
        cp "$(_toolchain_gcc "$1" -print-file-name="$name")" "$2/lib/${MACHINES[$1]}-linux-gnu" || return
    done
}

# _script_copy_one ARCH TREE PACKAGE: with the libraries and node modules that it depends on.
_script_copy_one() {
    local name names
    [[ ! -v seen[$3] ]] || return 0
    seen[$3]=yes
    debian_copy "$@" || return
    mapfile -t names < <(grep -E '^(Pre-)?Depends:' "$(debian_package "$1" "$3").control" |
        grep -oP '[:,] \K(lib|zlib|node-)[^ ,:]+')
    for name in "${names[@]}"; do
        _script_copy_one "$1" "$2" "$name" || return
    done
}
