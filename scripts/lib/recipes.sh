# shellcheck shell=bash
# Reads the table of recipes; coredumps/README.md describes it.

# shellcheck source=scripts/lib/require.sh
source "${BASH_SOURCE[0]%/*}/require.sh"

# Every case, as ARCH/NAME, in the table's order.
CASES=()
# A column or a keyed line, as ${RECIPE[ARCH/NAME.KEY]}. The stack lines stay lines; the others of
# one key are joined with spaces.
declare -A RECIPE=()

# recipes_read FILE: fills CASES and RECIPE.
recipes_read() {
    local line number=0 row=() id
    while IFS= read -r line || [[ -n $line ]]; do
        number=$((number + 1))
        if [[ $line =~ ^[[:space:]]*(#|$) ]]; then
            continue
        elif [[ $line == [[:space:]]* ]]; then
            _recipes_add_line "$1:$number" "$line" "${row[@]}"
        else
            local first=${#CASES[@]}
            _recipes_add_row "$1:$number" "$line"
            row=("${CASES[@]:first}")
        fi
    done <"$1"
    for id in "${CASES[@]}"; do
        [[ -v RECIPE[$id.about] && -v RECIPE[$id.stack] ]] ||
            die "$1: $id needs an about line and a stack line"
    done
}

# _recipes_add_row WHERE LINE
_recipes_add_row() {
    local name arches program toolchain stop flags arch id
    read -r name arches program toolchain stop flags <<<"$2"
    [[ -n $stop ]] || die "$1: a row needs a name, arch, program, toolchain and stop"
    [[ $name =~ ^[a-z0-9][a-z0-9.-]*$ ]] || die "$1: a name is made of a-z, 0-9, '.' and '-'"
    [[ $arches =~ ^(amd64|arm64|both)$ ]] || die "$1: arch is amd64, arm64 or both, not $arches"
    for arch in ${arches/both/amd64 arm64}; do
        id=$arch/$name
        [[ ! -v RECIPE[$id.program] ]] || die "$1: $id has a row already"
        CASES+=("$id")
        RECIPE[$id.program]=$program
        RECIPE[$id.toolchain]=$toolchain
        RECIPE[$id.stop]=$stop
        RECIPE[$id.flags]=$flags
    done
}

# _recipes_add_line WHERE LINE CASE...
_recipes_add_line() {
    local key value separator id
    (($# > 2)) || die "$1: an indented line needs a row above it"
    read -r key value <<<"$2"
    case $key in
    stack) separator=$'\n' ;;
    about | flags | no-gdb) separator=' ' ;;
    *) die "$1: unknown key $key" ;;
    esac
    for id in "${@:3}"; do
        RECIPE[$id.$key]+=${RECIPE[$id.$key]:+$separator}$value
    done
}
