#!/usr/bin/env bash
# Help, and mistakes on the command line.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

test_help_lists_the_commands() {
    run corewind --help
    expect_status 0
    expect_in "$STDOUT" "  unwind " "  new " "  test " "  rebase "
}

test_every_command_has_help() {
    local commands command
    commands=$(corewind --help | sed -n 's/^  \([a-z]\+\) .*/\1/p')
    for command in ${commands:?}; do
        run corewind "$command" --help
        expect_status 0
        expect_in "$STDOUT" "usage: corewind $command "
        expect_stderr ""
        expect_stdout "$(corewind help "$command")"
    done
}

test_no_command_gives_the_usage_on_stderr() {
    run corewind
    expect_status 2
    expect_stdout ""
    expect_in "$STDERR" "usage: corewind COMMAND"
}

test_an_unknown_command_or_option_is_named() {
    run corewind unwound
    expect_error "unknown command 'unwound'"
    run corewind test --fliter x
    expect_error "--fliter" "corewind test --help"
}

test_a_bad_or_absent_value_is_named() {
    run corewind test --jobs many
    expect_error "--jobs" "'many'"
    run corewind unwind --pid
    expect_error "--pid needs a value"
}

test_output_that_cannot_be_written_is_an_error() {
    STDOUT=/dev/full run corewind test "$ROOT/testdata"
    expect_error "cannot write the output" "No space left"
}

run_tests "$@"
