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
        '.threads = []' '.threads[0].frames = []' 'del(.threads[0].frames)' \
        '.threads += [{lwp: 7, frames: []}]' '.threads += .threads'; do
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

# run_changed JQ_ARGUMENT...: tests a changed copy of the case, as case.json.
run_changed() {
    jq "$@" "$ROOT/$CHAIN" >case.json
    run corewind test --store "$ROOT/coredumps/store" case.json
}

# The frames are spelled as in otel's cases.
test_a_case_with_frames_of_a_runtime_that_only_otel_unwinds_is_skipped() {
    local frame
    for frame in 'foo.bar+11 in hello.dll:0' 'lists:map/2+0 in lists.erl:3' 'f+1 in a.lua:2'; do
        # shellcheck disable=SC2016 # It is jq's variable.
        run_changed --arg frame "$frame" '.threads[0].frames[:0] = ["stub+0 in :0", $frame]'
        expect_status 0
        expect_in "$STDOUT" runtime "$frame"
        expect_last_line "0 passed, 0 failed, 1 skipped"
    done
}

test_a_case_that_lists_a_runtime_that_only_otel_unwinds_is_skipped() {
    local name
    for name in hotspot v8 dotnet beam luajit; do
        run_changed ".runtimes = [\"python\", \"$name\"]"
        expect_last_line "0 passed, 0 failed, 1 skipped"
    done
}

test_expected_runtime_frames_that_are_absent_fail_the_case() {
    local frames
    for frames in '"f+1 in a.py:2"' '"main.f+0 in a.go:2"' '"<module>+0 in <string>:1"' \
        '"f+1 in /bin/script:2"' '"f+0 in :0"' '"f+1 in a.pyy:2"' \
        '"f+0 in a.rb:2"' '"void Main.run()+3 in Main.java:12"' '"render+1 in template.js:2", "f+1 in a.py:2"'; do
        run_changed ".threads[0].frames[:0] = [$frames]"
        expect_status 1
    done
}

test_python_frames_are_compared_though_no_file_has_a_suffix() {
    local case
    case=$(grep -l '"python"' "$ROOT"/testdata/amd64/*.json | sed -n 1p)
    jq 'del(.runtimes) | .threads[].frames[] |= sub(" in .*:"; " in <string>:")' "$case" >case.json
    run corewind test --json --store "$ROOT/coredumps/store" case.json
    expect_status 1
    expect_json '[.cases[].differences[].actual[] | test(" in ")] | any' true
}

# run_as_otels CASE FILTER: without our own keys.
run_as_otels() {
    jq "del(.runtimes, .description, .\"checked-by\") | $2" "$ROOT/testdata/amd64/$1.json" >case.json
    run corewind test --store "$ROOT/coredumps/store" case.json
}

test_a_case_of_otels_is_held_to_its_conventions() {
    local shim='"<interpreter trampoline>+0 in <shim>:1"'
    run_as_otels python-3.12 ".threads[].frames |= map(., (select(startswith(\"run+\")) | $shim))"
    expect_last_line "1 passed, 0 failed, 0 skipped"
    run_as_otels ruby '.threads[].frames |= map(select(startswith("?") | not) | sub("^(block.* in )?[A-Z][^ ]*[#.]"; ""))'
    expect_last_line "1 passed, 0 failed, 0 skipped"
    run_as_otels perl '.threads[].frames |= map(select(startswith("(eval)") | not))'
    expect_last_line "1 passed, 0 failed, 0 skipped"
    run_as_otels perl '.threads[].frames |= map(sub("tying"; "other"))'
    expect_last_line "0 passed, 1 failed, 0 skipped"
}

test_a_case_of_otels_that_leaves_frames_out_is_skipped() {
    run_as_otels ruby '.threads[0].frames += ["(garbage collection)+0 in <gc>:0"]'
    expect_in "$STDOUT" "otel has left out Ruby's frames during a garbage collection"
    run_as_otels ruby '.interpreters = {}'
    expect_in "$STDOUT" '"interpreters"'
    expect_last_line "0 passed, 0 failed, 1 skipped"
}

test_an_unknown_runtime_is_an_error() {
    local name
    for name in Python pyhton Java jit ""; do
        run_changed ".runtimes = [\"ruby\", \"$name\"]"
        expect_error case.json "no runtime is named \"$name\""
    done
}

test_an_unknown_error_name_is_an_error() {
    local name
    for name in read_faild Read_failed native unreachable_x complete ""; do
        run_changed ".modules = [] |
            .threads[0].frames |= [.[0], \"<unwinding aborted due to error $name>\"]"
        expect_error case.json "threads[0]: frames[1]" "no error is named \"$name\""
    done
}

test_a_misspelt_or_misplaced_list_is_an_error_but_other_keys_are_free() {
    local key
    for key in fault_addresses faultAddresses fault-adresses fault_address runtime Modules; do
        run_changed ".\"$key\" = [\"4096\"]"
        expect_error case.json "\"$key\" would be ignored"
    done
    run_changed '.threads[0]."fault-addresses" = ["4096"]'
    expect_error case.json 'threads[0]' "would be ignored"
    run_changed '.runtime = "glibc" | .models = [1] | .interpreters = {}'
    expect_status 0
}

test_a_search_follows_links_and_enters_each_directory_once() {
    copy_two_cases
    mkdir more
    jq '.threads[0].frames[1] = "chain+0x1"' "$CHAIN" >more/wrong.JSON
    cp "$CHAIN" testdata/amd64.json
    ln -s ../more testdata/b
    ln -s ../more testdata/c
    ln -s arm64 testdata/alias
    ln -s ../testdata more/loop
    ln -s nowhere testdata/.#lock.json
    run corewind test --json
    expect_status 1
    expect_json '.cases[] | .path + " " + .result' "\
testdata/amd64/chain.json passed
testdata/amd64.json passed
testdata/arm64/chain.json passed
testdata/b/wrong.JSON failed"
}

test_a_case_behind_a_link_finds_the_store_at_either_end() {
    mkdir project outside
    (cd project && copy_two_cases)
    cp "project/$CHAIN" outside/copy.json
    ln -s ../../outside project/testdata/linked
    run env -C project "$COREWIND" test
    expect_last_line "3 passed, 0 failed, 0 skipped"

    mkdir links
    ln -s ../project/testdata/arm64 links/directory
    ln -s "../project/$CHAIN" links/file.json
    run corewind test links
    expect_last_line "2 passed, 0 failed, 0 skipped"

    run env -C project "$COREWIND" test ../outside
    expect_error "there is no coredumps/store"
}

test_what_a_search_cannot_follow_or_read_is_an_error() {
    local name
    copy_two_cases
    for name in case.json folder; do
        ln -s gone "testdata/$name"
        run corewind test --filter chain
        expect_error "testdata/$name" "cannot follow the link"
        rm "testdata/$name"
    done
    mkfifo testdata/pipe.json
    run corewind test
    expect_error testdata/pipe.json "a pipe"
}

test_each_filter_has_to_match_a_case() {
    copy_two_cases
    run corewind test --filter chain --filter chian
    expect_error "--filter 'chian'"
}

test_an_object_that_unwinds_none_of_the_cases_is_an_error() {
    local object=${COREWIND%/*}/bpf/unwinder.arm64.bpf.o
    [[ -f $object ]] || skip "corewind is not in its build directory, where the BPF objects are"
    run corewind test --engine vm --object "$object" "$ROOT/$CHAIN"
    expect_error "$object" "no case was run"
    run corewind test --engine vm --object "$object" "$ROOT"/testdata/*/chain.json
    expect_status 0
    expect_last_line "1 passed, 0 failed, 1 skipped"
}

# expect_status_with_error NAME STATUS: the case expects that error after its first frame.
expect_status_with_error() {
    edit_json "$CHAIN" ".threads[0].frames |= [.[0], \"<unwinding aborted due to error $1>\"]"
    run corewind test "$CHAIN"
    expect_status "$2"
}

test_an_error_name_of_otel_matches_any_error_but_ours_only_itself() {
    copy_two_cases
    expect_status_with_error native_no_pid_page_mapping 1
    edit_json "$CHAIN" '.modules = null'
    expect_status_with_error native_no_pid_page_mapping 0
    expect_status_with_error stack_length_exceeded 0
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
    { printf '\xfe\xff' && iconv -t UTF-16BE "$CHAIN"; } >testdata/utf-16-big-endian.json
    jq -cjS . "$CHAIN" >testdata/one-sorted-line.json
    jq --tab . "$CHAIN" >testdata/tabs.json
    sed -E 's/0x[0-9a-f]+"|"[0-9a-f]{64}"/\U&/' "$CHAIN" >testdata/upper-case.json
    expect_in testdata/upper-case.json +0X
    run corewind test
    expect_status 0
    expect_last_line "9 passed, 0 failed, 0 skipped"
}

run_tests "$@"
