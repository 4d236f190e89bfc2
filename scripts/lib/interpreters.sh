# shellcheck shell=bash
# The builds of Ruby, PHP and Perl that the tests use besides Debian's own.

# shellcheck source=scripts/lib/conda.sh
source "${BASH_SOURCE[0]%/*}/conda.sh"
# shellcheck source=scripts/lib/debian.sh
source "${BASH_SOURCE[0]%/*}/debian.sh"

# The newest is last. They are conda-forge's, but for a Perl that is built from Debian's source.
declare -gA INTERPRETER_VERSIONS=([ruby]="3.2 3.3 3.4 4.0" [php]="8.1 8.5" [perl]="unthreaded 5.44")

# find_interpreter NAME VERSION: prints its directory, if it is installed.
find_interpreter() {
    if [[ $2 != unthreaded ]]; then
        find_conda_environment "$1-$2"
    elif [[ -x $HOME/.cache/corewind/$1-$2/bin/perl ]]; then
        echo "$HOME/.cache/corewind/$1-$2"
    else
        return 1
    fi
}

# install_interpreter NAME VERSION: prints its directory.
install_interpreter() {
    find_interpreter "$1" "$2" && return
    [[ $2 == unthreaded ]] || { conda_environment "$1-$2" "$1=$2"; return; }
    local prefix=$HOME/.cache/corewind/$1-$2
    rm -rf "$prefix"
    debian_source perl "$prefix/source" &&
        (cd "$prefix/source" && ./Configure -des -Dprefix="$prefix" -Uusethreads -Doptimize=-O1 \
            -Dnoextensions=Encode && make -j"$(nproc)" && make install.perl) >"$prefix/log" 2>&1 &&
        rm -r "$prefix/source" && echo "$prefix"
}

install_newest_interpreters() {
    local name
    for name in "${!INTERPRETER_VERSIONS[@]}"; do
        install_interpreter "$name" "${INTERPRETER_VERSIONS[$name]##* }" >/dev/null || return
    done
}
