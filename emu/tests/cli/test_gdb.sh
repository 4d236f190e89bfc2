#!/usr/bin/env bash
# corewind gdb.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

test_gdb_sees_the_callers_in_a_foreign_case() {
    need gdb-multiarch
    run corewind gdb "$ROOT/testdata/arm64/signal.json" -- -batch -ex bt
    expect_in "$STDOUT" "in in_handler" "in interrupted" "in main"
}

test_a_hostile_path_becomes_no_command_whole_or_trimmed() {
    local name=$'a"; shell touch owned\nshell touch owned #' case
    need gdb
    build "$name" chain.c
    start "./$name"
    corewind new --pid "$pid" -o whole.json
    corewind new --pid "$pid" --trim -o trimmed.json
    rm "$name"
    for case in whole trimmed; do
        corewind gdb --extract $case $case.json
        expect_not_in $case/gdbinit "shell touch"
        run gdb -batch -x $case/gdbinit -ex bt
        expect_in "$STDOUT" "in inner" "in outer"
    done
    expect_equal "" "$(find . -name owned)"
}

run_tests "$@"
