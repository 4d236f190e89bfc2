# shellcheck shell=bash
# Building with Debian's Go, which is old, and with conda-forge's, which is new.

# shellcheck source=scripts/lib/conda.sh
source "${BASH_SOURCE[0]%/*}/conda.sh"

# Each prints the directory of the new one.
install_new_go() {
    conda_environment go-1.26 'go-nocgo=1.26'
}

find_new_go() {
    find_conda_environment go-1.26
}

# go_build GO ARCH OUTPUT DIRECTORY [FLAG]...: builds the package in DIRECTORY. Apart from go's own
# flags, -cgo includes its C, and -strip leaves out symbols and DWARF.
go_build() (
    local -A machines=([amd64]=x86_64 [arm64]=aarch64)
    local go_flags=() linker_flags=() cgo=0 flag output
    for flag in "${@:5}"; do
        case $flag in
        -cgo) cgo=1 ;;
        -strip) linker_flags+=(-s -w) ;;
        -ldflags=*) linker_flags+=("${flag#*=}") ;;
        *) go_flags+=("$flag") ;;
        esac
    done
    output=$(realpath -m "$3") && cd "$4" || exit
    unset GOROOT GOFLAGS
    GOENV=off GOPROXY=off GOTOOLCHAIN=local GOARCH=$2 CGO_ENABLED=$cgo \
        CC=${machines[$2]}-linux-gnu-gcc "$1" build -trimpath -buildvcs=false \
        -ldflags="${linker_flags[*]}" "${go_flags[@]}" -o "$output" .
)
