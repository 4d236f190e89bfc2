# shellcheck shell=bash
# What the scripts that take a runtime's layout from its headers share. $CC compiles against them, and
# $RUN, if it is set, runs what that gives.

ROOT=$(cd "${BASH_SOURCE[0]%/*}/../.." && pwd)

# begin_layouts USAGE ARGUMENT...
begin_layouts() {
    if (($# == 1)) || [[ $2 == -* ]]; then
        printf '%s\n%s\n' "$1" "\$CC compiles against them, and \$RUN, if it is set, runs what that gives."
        exit 2
    fi
    work=$(mktemp -d)
    trap 'rm -r "$work"' EXIT
    echo "// Written by scripts/${0##*/}."
}

# print_layout RUNTIME FLAG...
print_layout() {
    "${CC:-cc}" -static -O1 -w -I"$ROOT" "${@:2}" -o "$work/layout" "$ROOT/scripts/lib/$1-layout.c"
    ${RUN:+"$RUN"} "$work/layout"
}
