# shellcheck shell=bash
# Reads the table of recipes; coredumps/README.md describes it.

# shellcheck source=scripts/lib/require.sh
source "${BASH_SOURCE[0]%/*}/require.sh"

# Every case, as ARCH/NAME, in the table's order.
CASES=()
# A column or a keyed line, as ${RECIPE[ARCH/NAME.KEY]}. Under the key `stack`, the stack and stacks
# lines are kept whole, as check-names.py reads them. Other lines of one key are joined with spaces.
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

# recipe_path CASE: where the guest has the program. Its library, if any, is that plus ".so".
recipe_path() {
    printf '%b' "${RECIPE[$1.path]:-/corpus/${1#*/}}"
}

# recipe_language CASE: prints it as check-trace.py takes it, or fails if that checks no such case.
recipe_language() {
    case ${RECIPE[$1.toolchain]} in
    java | ruby | php | perl) echo "${RECIPE[$1.toolchain]}" ;;
    node) echo javascript ;;
    *) return 1 ;;
    esac
}

# recipe_is_python CASE
recipe_is_python() {
    [[ ${RECIPE[$1.toolchain]} == python ]]
}

# recipe_is_broken CASE: a stack is expected to end with an error.
recipe_is_broken() {
    [[ ${RECIPE[$1.stack]} == *'!'* ]]
}

# recipe_is_go CASE
recipe_is_go() {
    [[ ${RECIPE[$1.toolchain]} == go-* ]]
}

# recipe_suits CASE TOOLCHAIN: the row can be built with that toolchain in place of its own.
recipe_suits() {
    local needs=${RECIPE[$1.needs]:-}
    [[ ! -v RECIPE[$1.library] ]] || needs+=' dynamic'
    [[ ${RECIPE[$1.toolchain]} =~ ^(gcc|clang)$ ]] &&
        [[ $2 != musl-* || $needs != *glibc* ]] &&
        [[ $2 != *-static || $needs != *dynamic* ]]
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
    local key value separator id model=''
    (($# > 2)) || die "$1: an indented line needs a row above it"
    read -r key value <<<"$2"
    case $key in
    stack | stacks) value="$key $value" key=stack separator=$'\n' ;;
    like) key=stack separator=$'\n' model=$value ;;
    about | flags | no-gdb | library | objcopy | path | filter | hide-note | needs) separator=' ' ;;
    *) die "$1: unknown key $key" ;;
    esac
    for id in "${@:3}"; do
        if [[ $model ]]; then
            value=${RECIPE[${id%/*}/$model.stack]:-}
            [[ $value ]] || die "$1: no row above is ${id%/*}/$model"
        fi
        RECIPE[$id.$key]+=${RECIPE[$id.$key]:+$separator}$value
    done
}
