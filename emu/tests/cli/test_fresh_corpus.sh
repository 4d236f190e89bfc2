#!/usr/bin/env bash
# Programs of the corpus, built by this machine's compilers against its C library, show the stacks
# that their recipes give. The committed cases cannot notice a new compiler or C library; these do.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
# shellcheck source=scripts/lib/recipes.sh
source "$ROOT/scripts/lib/recipes.sh"
# shellcheck source=scripts/lib/toolchains.sh
source "$ROOT/scripts/lib/toolchains.sh"

recipes_read "$ROOT/coredumps/recipes"

NAMES=(callback abort blocked signal-nested signal-altstack null-call large-frames stack-loop)

case $(uname -m) in
x86_64) ARCH=amd64 ;;
*) ARCH=arm64 ;;
esac

# dump_at SIGNAL PROGRAM: gdb writes the core, so the machine's core_pattern does not matter.
dump_at() {
    (ulimit -S -s 256 && gdb -nx -batch --readnever -iex 'set auto-load off' \
        -ex 'set disable-randomization off' -ex 'handle all nostop pass' -ex "handle SIG$1 stop" \
        -ex run -ex "gcore $2.core" "./$2") >gdb.log 2>&1 || fail "$(<gdb.log)"
}

# check_recipes COMPILER
check_recipes() {
    local name id flags
    need "$1" gdb python3
    for name in "${NAMES[@]}"; do
        id=$ARCH/$name
        read -ra flags <<<"${RECIPE[$id.flags]}"
        "$1" "${LIBC_FLAGS[@]}" "${flags[@]}" -o "$name" \
            "$ROOT/coredumps/programs/${RECIPE[$id.program]}"
        dump_at "${RECIPE[$id.stop]}" "$name"
        run corewind unwind --json "$name.core"
        python3 "$ROOT/scripts/lib/check-names.py" "$STDOUT" <<<"${RECIPE[$id.stack]}"
        rm "$name.core"
    done
}

test_programs_built_by_gcc_match_their_recipes() {
    check_recipes gcc
}

test_programs_built_by_clang_match_their_recipes() {
    check_recipes clang
}

run_tests "$@"
