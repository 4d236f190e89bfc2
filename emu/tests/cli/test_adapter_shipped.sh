#!/usr/bin/env bash
# The adapters that corewind ships, the example, and the guide's code and commands.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

CASES=$ROOT/testdata
HOST=amd64
[[ $(uname -m) == x86_64 ]] || HOST=arm64

# expect_passes UNWINDER CASE...: each case is named as ARCH/NAME.
expect_passes() {
    local paths=("${@:2}")
    paths=("${paths[@]/#/$CASES/}")
    run corewind test --jobs 1 --unwinder "$1" "${paths[@]/%/.json}"
    expect_last_line "${#paths[@]} passed, 0 failed, 0 skipped"
    expect_stderr ""
}

# stacks ARGUMENT...: the frames and the end of each thread that `unwind` gives.
stacks() {
    { corewind unwind --json --no-names "$@" 2>/dev/null || (($? == 1)); } |
        jq -ec '[.threads[] | [.frames, .end]]'
}

test_our_unwinder_passes_the_whole_corpus_through_the_protocol() {
    local count
    count=$(find "$CASES" -name '*.json' | wc -l)
    ((count >= 222)) || fail "only $count cases"
    run corewind test --unwinder corewind "$CASES"
    expect_last_line "$count passed, 0 failed, 0 skipped"
}

# `test` lets an adapter's word match any error.
test_our_unwinder_stops_with_the_errors_that_the_corpus_expects() {
    local case count=0
    while read -r case; do
        run corewind unwind --no-names --unwinder corewind "$case"
        expect_equal "$(grep -o '<unwinding aborted[^>]*>' "$case")" \
            "$(grep -o '<unwinding aborted[^>]*>' "$STDOUT")"
        count=$((count + 1))
    done < <(grep -rl '<unwinding aborted' "$CASES")
    ((count >= 20)) || fail "only $count cases"
}

test_a_fault_stops_our_unwinder_at_the_same_frame_through_the_protocol() {
    local case address faults
    for case in "$CASES"/{amd64,arm64}/chain.json; do
        faults=$(corewind unwind --json --explain "$case" | jq -r '.threads[0].steps[].reads[].address')
        for address in ${faults:?}; do
            stacks --fault "$address" --unwinder corewind "$case" >through
            expect_in through read_failed
            expect_equal "$(stacks --fault "$address" "$case")" "$(<through)"
        done
    done
}

test_a_sweep_through_our_adapter_is_right_while_libraries_are_loaded() {
    [[ $HOST == amd64 ]] || need qemu-aarch64
    run corewind sweep --json --unwinder corewind --limit 3000 -- true
    expect_json '[.steps, .right]' '[3000,3000]'
}

# The secrets are objects of the sizes of code objects and their names, and are made among them.
test_a_case_made_through_our_adapter_keeps_no_neighbour_of_what_the_walk_read() {
    need /usr/bin/python3
    start /usr/bin/python3 -c '
import time
kept = [("QZ" + "XJ") * (n % 80 + 2) for n in range(4000)][::2]
exec("def waits():\n print(\"ready\", flush=True)\n time.sleep(600)\nwaits()")'
    corewind new --pid "$pid" --unwinder corewind -o case.json
    expect_in case.json '"waits+2 in <string>:3"'
    plain_blob "$(jq -r '."coredump-ref"' case.json)" >kept.core
    expect_not_in kept.core QZXJ
}

test_frame_pointer_follows_records_and_stops_at_a_broken_one() {
    expect_passes frame-pointer amd64/alloca amd64/smashed-fp arm64/abort arm64/pointer-auth
    run corewind test --unwinder frame-pointer "$CASES/amd64/chain.json" # It has no records.
    expect_last_line "0 passed, 1 failed, 0 skipped"
}

test_libdw_unwinds_both_architectures_and_stops_in_its_own_words() {
    expect_passes libdw amd64/signal amd64/debug-frame amd64/vdso arm64/abort arm64/pointer-auth
    run corewind unwind --json --unwinder libdw "$CASES/amd64/stack-loop.json"
    expect_json '.threads[0] | [(.frames | length), .end]' '[1024,"too_many_frames"]'
    run corewind unwind --json --unwinder libdw "$CASES/amd64/null-call.json"
    expect_json '.threads[0].end' no_dwarf_information_found
}

test_libunwind_unwinds_the_hosts_architecture_and_skips_the_other() {
    expect_passes libunwind "$HOST"/{abort,callback,lld,blocked}
    run corewind test --unwinder libunwind "$CASES"/{amd64,arm64}/abort.json
    expect_last_line "1 passed, 0 failed, 1 skipped"
}

test_gdb_unwinds_both_architectures_and_reads_no_gdbinit() {
    need gdb gdb-multiarch
    echo "shell touch $PWD/was-read" | tee .gdbinit >.gdbearlyinit
    HOME=$PWD expect_passes gdb amd64/{signal-nested,odd-path,smashed-fp} \
        arm64/{signal-pac,signal-nested,debug-frame,smashed-fp}
    [[ ! -e was-read ]] || fail "gdb read a .gdbinit"
}

test_gdbs_inlined_calls_and_tail_calls_are_no_frames() {
    need gdb
    build "it's \"a\" b" inlined.c -g -foptimize-sibling-calls
    start "./it's \"a\" b"
    core_by_gcore dump
    run gdb -batch -nx -ex bt "it's \"a\" b" dump
    expect_in "$STDOUT" "folded ()" "jumper ()"
    run corewind unwind --json --unwinder gdb dump
    expect_status 0
    expect_names "inner outer main"
    expect_json '.threads[0].names[-1]' _start
}

test_a_peer_that_is_not_installed_is_an_error_that_names_its_package() {
    local case=$CASES/$HOST/abort.json
    touch libdw.so.1 "libunwind-$(uname -m).so.8"
    LD_LIBRARY_PATH=$PWD run corewind unwind --unwinder libdw "$case"
    expect_status 2
    expect_in "$STDERR" "install libdw1"
    LD_LIBRARY_PATH=$PWD run corewind unwind --unwinder libunwind "$case"
    expect_status 2
    expect_in "$STDERR" "install libunwind8"
    PATH=$PWD run corewind unwind --unwinder gdb "$case"
    expect_status 2
    expect_in "$STDERR" "gdb: not found; install the package"
    ln -s /bin/true gdb
    PATH=$PWD run corewind unwind --unwinder gdb "$case"
    expect_status 2
    expect_in "$STDERR" "version 11 or later, with Python"
}

test_the_command_refuses_an_unknown_name_and_messages_that_are_not_due() {
    run corewind adapter lldb
    expect_error "corewind, frame-pointer, gdb, libdw, libunwind"
    run corewind adapter libdw <<<'{"type": "unwind"}'
    expect_error "adapter libdw" "no \`process\` came before it"
    run corewind adapter corewind <<<$'{"type": "process", "arch": "vax"}\n{"type": "unwind"}'
    expect_error '"arch" names no architecture'
    run corewind adapter corewind <<<'hello'
    expect_error "a bad line"
}

test_the_example_wraps_eu_stack() {
    need eu-stack
    expect_passes "$ROOT/examples/eu-stack-adapter" amd64/{callback,filter-00} arm64/abort
}

# guide_blocks LANGUAGE: the lines of the guide's code in that language.
guide_blocks() {
    awk -v fence="\`\`\`$1" '/^```/ { is_inside = $0 == fence; next } is_inside' "$ROOT/docs/adapters.md"
}

test_the_guide_leads_from_a_short_adapter_to_a_job_that_fails_only_on_new_faults() {
    local command statuses=() jobs
    need python3
    [[ $HOST == amd64 ]] || need qemu-aarch64
    guide_blocks python >adapter.py
    chmod +x adapter.py
    (($(wc -l <adapter.py) < 60)) || fail "the adapter is too long"
    mkdir -p corewind/{testdata/amd64,scripts}
    cp "$CASES"/amd64/{alloca,chain}.json corewind/testdata/amd64
    ln -s "$ROOT/coredumps" corewind
    ln -s "$COREWIND" corewind/scripts/run
    echo 'int main(void) { return 0; }' >app.c
    build app ./app.c -static

    while read -r command <&3; do
        run eval "$command"
        statuses+=("$status")
    done 3< <(guide_blocks sh)
    expect_equal "0 1 1 1 0 0" "${statuses[*]}"

    mapfile -t jobs < <(guide_blocks yaml | sed -n 's/^ *- run: corewind/corewind/p')
    run eval "${jobs[0]} && ${jobs[1]}"
    expect_status 0
    sed -i 's/frames.append(/&1 + /' adapter.py
    run eval "${jobs[0]}"
    expect_status 1
    expect_in "$STDOUT" "FAIL corewind/testdata/amd64/alloca.json"
}

run_tests "$@"
