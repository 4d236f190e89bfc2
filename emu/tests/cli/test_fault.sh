#!/usr/bin/env bash
# unwind --explain, --stats and --fault, and a case's fault-addresses.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# Sets $slot and $value to where gdb finds the first return address of a case, and what it is.
find_return_slot() {
    need gdb
    # shellcheck disable=SC2016 # It is gdb's variable.
    read -r slot value < <(corewind gdb "$1" -- -batch \
        -ex 'printf "%#lx %#lx\n", $sp, *(long *)$sp' | tail -n 1)
}

test_a_fault_on_the_return_address_that_gdb_shows_stops_the_walk() {
    local case=$ROOT/testdata/amd64/chain.json
    find_return_slot "$case"
    run corewind unwind --json --explain "$case"
    expect_json '.threads[0].steps[0].reads[] | "\(.address) \(.value)"' "$slot $value"
    run corewind unwind --json --fault "$slot" "$case"
    expect_status 1
    expect_json '.threads[0].end' read_failed
}

# run_with_faults [ADDRESS]...: tests a case that expects its first read to fail.
run_with_faults() {
    jq '."fault-addresses" = $ARGS.positional |
        .threads[0].frames |= [.[0], "<unwinding aborted due to error read_failed>"]' \
        "$ROOT/testdata/amd64/chain.json" --args "$@" >case.json
    run corewind test --store "$ROOT/coredumps/store" case.json
}

test_a_case_gives_its_fault_addresses_in_hex_or_decimal() {
    find_return_slot "$ROOT/testdata/amd64/chain.json"
    run_with_faults
    expect_status 1
    run_with_faults "$slot"
    expect_last_line "1 passed, 0 failed, 0 skipped"
    run_with_faults "$((slot))"
    expect_last_line "1 passed, 0 failed, 0 skipped"
}

test_one_unread_fault_address_fails_a_case_whose_stack_matches() {
    find_return_slot "$ROOT/testdata/amd64/chain.json"
    run_with_faults "$slot" 4096
    expect_status 1
    expect_in "$STDOUT" "0x1000 is never read"
    expect_not_in "$STDOUT" "$slot is never read"
}

test_stats_count_the_frames_and_stacks_that_the_case_lists() {
    local case=$ROOT/testdata/amd64/threads.json frames
    frames=$(jq '[.threads[].frames[]] | length' "$case")
    run corewind unwind --json --stats "$case"
    expect_json '.counters | [.frames, .complete, .signal_frames, .read_failed]' "[$frames,4,0,0]"
    run corewind unwind --stats "$case"
    expect_in "$STDOUT" " $frames  frames" " 4  complete"
    run corewind unwind --json "$case"
    expect_json 'has("counters")' false
}

test_stats_count_signal_frames_and_errors() {
    run corewind unwind --json --stats "$ROOT/testdata/amd64/signal.json"
    expect_json '.counters | [.signal_frames, .complete]' '[1,1]'
    run corewind unwind --json --stats "$ROOT/testdata/amd64/stack-loop.json"
    expect_json '.counters | [.stack_loop, .complete]' '[1,0]'
}

run_tests "$@"
