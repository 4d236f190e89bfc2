#!/usr/bin/env bash
# unwind --explain and --fault.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

test_a_fault_on_the_return_address_that_gdb_shows_stops_the_walk() {
    local case=$ROOT/testdata/amd64/chain.json slot value
    need gdb
    # shellcheck disable=SC2016 # It is gdb's variable.
    read -r slot value < <(corewind gdb "$case" -- -batch \
        -ex 'printf "%#lx %#lx\n", $sp, *(long *)$sp' | tail -n 1)
    run corewind unwind --json --explain "$case"
    expect_json '.threads[0].steps[0].reads[] | "\(.address) \(.value)"' "$slot $value"
    run corewind unwind --json --fault "$slot" "$case"
    expect_status 1
    expect_json '.threads[0].end' read_failed
}

run_tests "$@"
