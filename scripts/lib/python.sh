# shellcheck shell=bash
# conda-forge's builds of the CPython versions that corewind knows.

# shellcheck source=scripts/lib/conda.sh
source "${BASH_SOURCE[0]%/*}/conda.sh"

PYTHON_VERSIONS=(3.10 3.11 3.12 3.13 3.14 3.15)
FREE_THREADED_PYTHONS=(3.13t 3.14t)

# install_python VERSION [ARCH]: prints its directory. Without ARCH, it is for this machine.
install_python() {
    local -A platforms=([amd64]=linux-64 [arm64]=linux-aarch64) own=([x86_64]=amd64 [aarch64]=arm64)
    local packages=("python=$1")
    [[ $1 != *t ]] || packages=("python=${1%t}=*_cp${1/./}")
    if [[ ! ${2:-} || $2 == "${own[$(uname -m)]}" ]]; then
        [[ $1 != 3.14 ]] || packages+=(greenlet)
        conda_environment "python-$1" "${packages[@]}"
    else
        conda_environment "python-$1-$2" --platform "${platforms[$2]}" "${packages[@]}"
    fi
}

install_pythons() {
    local version
    for version in "${PYTHON_VERSIONS[@]}" "${FREE_THREADED_PYTHONS[-1]}"; do
        install_python "$version" >/dev/null || return
    done
}

# find_python VERSION: prints its directory, if it is installed.
find_python() {
    find_conda_environment "python-$1"
}
