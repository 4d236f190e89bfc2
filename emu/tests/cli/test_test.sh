#!/usr/bin/env bash
# corewind test, on copies of the committed cases.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

CHAIN=testdata/amd64/chain.json
LWP=$(jq '.threads[0].lwp' "$ROOT/$CHAIN")

# Leaves just the cases of chain.c, for both architectures.
copy_two_cases() {
    copy_corpus
    find testdata -type f ! -name chain.json -delete
}

test_every_case_is_run_in_the_order_of_its_path_whatever_the_jobs() {
    local jobs paths
    copy_corpus
    paths=$(find testdata -name '*.json' | sort)
    for jobs in 1 2 16; do
        run corewind test --jobs "$jobs"
        expect_status 0
        expect_equal "$paths" "$(head -n -1 "$STDOUT" | awk '{ print $2 }')"
    done
}

test_cases_of_both_architectures_pass_from_any_directory() {
    run corewind test "$ROOT"/testdata/{amd64/chain,arm64/pointer-auth}.json
    expect_status 0
    expect_last_line "2 passed, 0 failed, 0 skipped"
}

test_a_changed_frame_fails_with_a_diff_that_names_the_functions() {
    local frames
    copy_two_cases
    mapfile -t frames < <(jq -r '.threads[0].frames[]' "$CHAIN")
    edit_json "$CHAIN" '.threads[0].frames |= (.[2] = .[0])'
    run corewind test "$CHAIN"
    expect_status 1
    expect_stdout "\
FAIL $CHAIN  thread $LWP, frame 2
        0  ${frames[0]}   inner
        1  ${frames[1]}   middle
     -  2  ${frames[0]}   inner
     +  2  ${frames[2]}   outer
        3  ${frames[3]}   main
        4  ${frames[4]}   _start
     see: corewind unwind --explain --lwp $LWP $CHAIN
0 passed, 1 failed, 0 skipped"
}

test_the_command_that_a_failure_suggests_works_as_printed() {
    copy_two_cases
    mv coredumps/store "my blobs"
    jq '.threads[0].frames[1] = "chain+0x1"' "$CHAIN" >"it's.json"
    run corewind test "it's.json" --store "my blobs"
    expect_status 1
    run eval "$(sed -n 's/^ *see: //p' "$STDOUT")"
    expect_status 0
    expect_in "$STDOUT" "$(jq -r '.threads[0].frames[1]' "$CHAIN")"
}

test_a_frame_or_a_thread_too_many_or_too_few_fails() {
    local change
    copy_two_cases
    for change in '.threads[0].frames |= .[:-1]' '.threads[0].frames += ["chain+0x1"]' \
        '.threads = []' '.threads += [{lwp: 7, frames: []}]' '.threads += .threads'; do
        jq "$change" "$CHAIN" >changed.json
        run corewind test changed.json
        expect_status 1
    done
}

test_filters_choose_cases_by_name_or_by_path() {
    copy_corpus
    run corewind test --json --filter chain
    expect_json '.cases[].path' $'testdata/amd64/chain.json\ntestdata/arm64/chain.json'
    run corewind test --json --filter 'arm64/cha?n' --filter amd64/signal.json
    expect_json '.cases[].path' $'testdata/amd64/signal.json\ntestdata/arm64/chain.json'
}

test_json_has_each_result_and_difference() {
    local frame
    copy_two_cases
    frame=$(jq -r '.threads[0].frames[1]' "$CHAIN")
    jq '.skip = "later"' "$CHAIN" >testdata/skipped.json
    edit_json "$CHAIN" '.threads[0].frames[1] = "chain+0x1"'
    run corewind test --json
    expect_status 1
    expect_json '[.passed, .failed, .skipped, .cases[].result]' '[1,1,1,"failed","passed","skipped"]'
    expect_json '.cases[0].differences[] | [.lwp, .frame, .expected, .actual]' \
        "[$LWP,1,[\"chain+0x1\"],[\"$frame\"]]"
}

test_a_skipped_case_gives_its_reason_and_needs_no_blobs() {
    jq '.skip = "waits for a fix"' "$ROOT/$CHAIN" >case.json
    run corewind test case.json
    expect_status 0
    expect_in "$STDOUT" "waits for a fix"
    expect_last_line "0 passed, 0 failed, 1 skipped"
}

test_a_case_with_frames_of_an_unknown_runtime_is_skipped() {
    jq '.threads[0].frames[0] = "Main.run()+3 in Main.java:12"' "$ROOT/$CHAIN" >case.json
    run corewind test case.json
    expect_status 0
    expect_in "$STDOUT" runtime Main.java
    expect_last_line "0 passed, 0 failed, 1 skipped"
}

test_so_is_one_that_lists_such_a_runtime_or_runs_an_unknown_version() {
    local edit
    for edit in '.runtimes = ["ruby"]' '.threads[0].frames[0] = "main+3 in old.py:12"'; do
        jq "$edit" "$ROOT/$CHAIN" >case.json
        run corewind test --store "$ROOT/coredumps/store" case.json
        expect_last_line "0 passed, 0 failed, 1 skipped"
    done
    edit_json case.json '.runtimes = ["python"]'
    run corewind test --store "$ROOT/coredumps/store" case.json
    expect_last_line "0 passed, 1 failed, 0 skipped"
}

# expect_status_with_error NAME STATUS: the case expects that error after its first frame.
expect_status_with_error() {
    edit_json "$CHAIN" ".threads[0].frames |= [.[0], \"<unwinding aborted due to error $1>\"]"
    run corewind test "$CHAIN"
    expect_status "$2"
}

test_a_foreign_error_name_matches_any_error_but_ours_only_itself() {
    copy_two_cases
    expect_status_with_error native_no_pid_page_mapping 1
    edit_json "$CHAIN" '.modules = null'
    expect_status_with_error native_no_pid_page_mapping 0
    expect_status_with_error missing_module 0
    expect_status_with_error read_failed 1
}

test_a_fault_address_that_is_never_read_fails_the_case() {
    copy_two_cases
    edit_json "$CHAIN" '."fault-addresses" = ["4096"]'
    run corewind test "$CHAIN"
    expect_status 1
    expect_in "$STDOUT" "0x1000 is never read"
}

test_a_broken_case_does_not_stop_the_others() {
    copy_two_cases
    echo '{' >testdata/a-broken.json
    run corewind test
    expect_error testdata/a-broken.json
    expect_last_line "2 passed, 1 failed, 0 skipped"
}

test_the_store_is_the_option_else_the_variable_else_the_nearest() {
    copy_two_cases
    mv coredumps/store blobs
    mkdir empty
    COREWIND_STORE=empty run corewind test --store blobs
    expect_status 0
    COREWIND_STORE=blobs run corewind test
    expect_status 0
    mv blobs modulecache
    run corewind test
    expect_status 0
    COREWIND_STORE=empty run corewind test "$CHAIN"
    expect_error "missing from empty"
}

test_a_case_passes_however_an_editor_saved_it() {
    copy_two_cases
    sed 's/$/\r/' "$CHAIN" >testdata/crlf.json
    { printf '\xef\xbb\xbf' && cat "$CHAIN"; } >testdata/byte-order-mark.json
    iconv -t UTF-16 "$CHAIN" >testdata/utf-16.json
    iconv -t UTF-16BE "$CHAIN" >testdata/utf-16-unmarked.json
    jq -cjS . "$CHAIN" >testdata/one-sorted-line.json
    jq --tab . "$CHAIN" >testdata/tabs.json
    sed -E 's/0x[0-9a-f]+"|"[0-9a-f]{64}"/\U&/' "$CHAIN" >testdata/upper-case.json
    expect_in testdata/upper-case.json +0X
    run corewind test
    expect_status 0
    expect_last_line "9 passed, 0 failed, 0 skipped"
}

run_tests "$@"
