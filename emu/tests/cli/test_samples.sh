#!/usr/bin/env bash
# `samples` on what the real perf records, beside `perf script` and libsysprof's reader.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

readonly CHAIN='main;work;descend;descend;spin'

# record OUTPUT [PERF_OPTION]... -- PROGRAM...: perf keeps its copies of modules in $HOME.
record() {
    need perf python3 jq
    export HOME=$STATE
    local perf=(perf record -q --no-bpf-event -e cpu-clock -F 1999 --call-graph dwarf -o)
    "${perf[@]}" "$STATE/probe" true >/dev/null 2>&1 || skip "perf may not record stacks here"
    "${perf[@]}" "$@"
}

build_busy() {
    build busy busy.c -fomit-frame-pointer "$@"
}

# agrees_with_perf RECORDING: sets $by_perf, $guessed and $by_us, which count complete stacks.
agrees_with_perf() {
    local counts
    run corewind samples --json "$1"
    expect_status 0
    counts=$(python3 "$PROGRAMS/compare_with_perf.py" "$1" "$STDOUT")
    read -r _ by_perf guessed by_us <<<"$counts"
    ((by_perf - guessed >= 20)) || fail "too few to compare: $counts"
    ((by_us >= by_perf)) || fail "perf completes more: $counts"
}

# A stack of folded output, on stdout, ends with the chain that busy.c has.
expect_chain() {
    grep -q "^busy;.*_start;.*;$CHAIN [0-9]" "$STDOUT" || fail "no stack ends in $CHAIN"
}

# expect_engines_agree WHERE: on perf.data.
expect_engines_agree() {
    local engine
    corewind samples --json perf.data >native.json
    for engine in vm kernel; do
        run corewind samples --json --engine "$engine" perf.data
        expect_status 0
        cmp native.json "$STDOUT" || fail "$engine differs $1"
    done
}

test_a_c_program_with_a_thread_and_a_child_agrees_with_perf() {
    build_busy -DFAMILY
    record perf.data -- ./busy 50
    agrees_with_perf perf.data
    expect_equal 0 "$guessed"
    expect_json '[.samples[] | select(.names[0] == "spin") | [.pid, .tid]] | unique |
        [length, (map(.[0]) | unique | length)]' '[3,2]'
    expect_json '[.samples[] | select(.names[0] == "spin" and
        [.process, .end] != ["busy", "complete"])]' '[]'
}

# perf 6.1 keeps the mappings from before an exec, and is no judge here.
test_a_program_that_a_shell_starts_has_its_own_name_and_modules() {
    build_busy
    record perf.data -- sh -c './busy 30; exec ./busy 30'
    run corewind samples --json perf.data
    expect_json '[.samples[] | select(.names[0] == "spin") | [.pid, .process, .names[1:5], .end]] |
        unique | [length, (map(.[1:]) | unique[])]' \
        '[2,["busy",["descend","descend","work","main"],"complete"]]'
}

test_perfs_copy_of_the_kernels_names_agrees_with_the_kernel() {
    build exec_again exec_again.c -static -no-pie
    record perf.data -- ./exec_again {1..20}
    PERF_BUILDID_DIR=none corewind samples perf.data >expected
    grep -q load_elf_binary expected || skip "perf may not sample or name the kernel here"
    local id
    id=$(perf buildid-list -i perf.data | awk '$2 == "[kernel.kallsyms]" { print $1 }')
    mkdir -p "kept/.build-id/${id::2}/${id:2}"
    sed 's/ load_elf_binary$/&_of_the_copy/' /proc/kallsyms >"kept/.build-id/${id::2}/${id:2}/kallsyms"
    PERF_BUILDID_DIR=kept corewind samples perf.data >copied
    expect_in copied load_elf_binary_of_the_copy
    expect_equal "$(sort expected)" "$(sed s/_of_the_copy//g copied | sort)"
}

# Each image is at the same address, where the last one's registers would find code.
test_a_sample_between_two_programs_has_no_user_frames() {
    build exec_again exec_again.c -static -no-pie
    record perf.data -- ./exec_again {1..20}
    run corewind samples --json perf.data
    expect_status 0
    grep -q '"load_elf_binary"' "$STDOUT" || skip "perf may not sample or name the kernel here"
    expect_json '[.samples[] | select(.kernel_names | index("load_elf_binary") and index("exit_mmap")) |
        [.end, .frames]] | [length >= 5, unique]' '[true,[["complete",[]]]]'
    # Filling the memory is the work of main's call to mmap.
    expect_json '[.samples[] | select(.kernel_names | index("__mm_populate")) | [.end, .names[1]]] |
        [length >= 20, unique]' '[true,[["complete","main"]]]'
}

test_python_agrees_with_perf() {
    need python3
    local python
    python=$(python3 -c 'import sys; print(sys.executable)')
    record perf.data --call-graph dwarf,32768 -- "$python" -c 'import json, re
for i in range(20000): re.sub("a+", "b", json.dumps(json.loads("[1, {\"a\": %d}]" % i)))'
    agrees_with_perf perf.data
    expect_equal 0 "$guessed"
}

test_node_agrees_with_perf() {
    need node
    record perf.data --call-graph dwarf,32768 -- node -e '
        for (let i = 0; i < 5e4; i++) JSON.parse(JSON.stringify({i}));
        require("crypto").pbkdf2("a", "b", 2e5, 32, "sha256", () => {})'
    agrees_with_perf perf.data
}

test_the_caller_of_an_assembly_leaf_is_found_where_perf_loses_it() {
    need objdump
    build bare_leaf bare_leaf.c -fno-omit-frame-pointer
    record perf.data -- ./bare_leaf
    agrees_with_perf perf.data
    expect_json '[.samples[].names | select(.[0] == "bare") | .[:3]] | unique' '[["bare","work","main"]]'
    [[ $(uname -m) != x86_64 ]] || ((guessed > 0)) || fail "perf lost no caller"

    # The comparison takes no other address for that caller's.
    local call
    call=$(jq -r 'first(.samples[] | select(.names[0] == "bare")).frames[1]' "$STDOUT")
    sed "s/\"$call\"/\"bare_leaf+$(printf %#x $((${call#*+} - 1)))\"/" "$STDOUT" >moved.json
    run python3 "$PROGRAMS/compare_with_perf.py" perf.data moved.json
    expect_in "$STDERR" "stacks differ"
}

record_epilogues() {
    [[ $(uname -m) == x86_64 ]] || skip "the program is for x86-64"
    build epilogues epilogues_amd64.s
    record perf.data "$@" -- ./epilogues
}

test_a_popped_slot_is_taken_from_its_register_and_one_in_the_red_zone_is_not() {
    record_epilogues
    run corewind samples --json perf.data
    expect_json '[.samples[] | select(.names[0] == "popping") | [.names[1:3], .end]] |
        [length >= 20, unique]' '[true,[[["above_popping","main"],"complete"]]]'
    # `hiding` leaves %rbp alone for two instructions, where a sample may land.
    expect_json '[.samples[] | select(.names[0] // "" | startswith("hiding")) | [.names[:3], .end]] |
        unique - [[["hiding", "above_hiding", "main"], "complete"]]' \
        '[[["hiding","above_hiding"],"read_failed"],[["hiding_part","above_hiding"],"read_failed"]]'
}

# A sample in execve needs no decoder, and would be written out before the error.
test_samples_in_epilogues_are_an_error_without_a_decoder() {
    record_epilogues --all-user
    mkdir broken
    : >"broken/$(zydis_soname)"
    LD_LIBRARY_PATH=broken run corewind samples perf.data
    expect_error "install libzydis4"
}

test_every_engine_gives_the_same_samples_in_epilogues() {
    need_kernel
    record_epilogues
    expect_engines_agree "in epilogues"
}

test_a_compressed_recording_of_two_events_agrees_with_perf() {
    build_busy
    record perf.data -z -e page-faults -- ./busy 50
    agrees_with_perf perf.data
    expect_json '[.samples[].event | sub(":.*"; "")] | unique' '["cpu-clock","page-faults"]'
}

test_the_pipe_form_agrees_with_perf() {
    build_busy
    record - -e page-faults -- ./busy 50 >pipe.data
    agrees_with_perf pipe.data
    expect_json '[.samples[].event | sub(":.*"; "")] | unique' '["cpu-clock","page-faults"]'
    record - -z -- ./busy 50 | corewind samples - >"$STDOUT"
    expect_chain
}

test_a_process_that_ran_already_is_unwound() {
    build_busy
    spawn ./busy 30000
    wait_until grep -q libc "/proc/$pid/maps"
    record perf.data -p "$pid" -- sleep 0.3
    run corewind samples perf.data
    expect_chain
}

test_the_file_form_may_come_through_a_pipe() {
    build_busy
    record perf.data -- ./busy 30
    corewind samples perf.data >expected
    run corewind samples - < <(cat perf.data)
    expect_chain
    expect_same_file expected "$STDOUT"
}

# Nobody reads corewind's output until the whole recording has been written to it.
test_a_recorder_is_not_kept_waiting() {
    build_busy
    record - -- ./busy 500 >pipe.data
    corewind samples --json - <pipe.data >expected
    (($(stat -c %s expected) > 2 * 65536)) || fail "the output fits in a pipe"
    { cat pipe.data && touch written; } | corewind samples --json - |
        { wait_until test -e written && cat; } >"$STDOUT"
    expect_json .samples "$(jq -c .samples expected)"
}

test_another_build_is_refused_and_the_right_one_found() {
    local recording
    build_busy
    record table.data -- ./busy 30
    record mmap.data --buildid-mmap -- ./busy 30
    mkdir old
    mv busy old
    build_busy -DFAMILY
    for recording in table.data mmap.data; do
        run corewind samples "$recording"
        expect_in "$STDERR" missing_module "$(build_id old/busy)"
        expect_not_in "$STDOUT" descend
        run corewind samples --module-dir old "$recording"
        expect_chain
    done
}

# A copy starts within a page, and a short one may end in it too.
test_every_engine_gives_the_same_samples() {
    need_kernel
    build_busy
    local size
    for size in 64 8192; do
        record perf.data --call-graph "dwarf,$size" -- ./busy 30
        expect_engines_agree "on copies of $size bytes"
    done
    run corewind samples --engine kernel perf.data
    expect_chain
}

test_a_copy_that_is_too_short_is_its_own_cause() {
    build_busy
    record perf.data -- ./busy 30 2 10000
    run corewind samples perf.data
    expect_status 0
    expect_in "$STDOUT" "busy;[incomplete: stack_copy_ran_out];work;descend;descend;spin "
    expect_in "$STDERR" "--call-graph dwarf,"
}

test_a_recording_that_is_cut_off_or_unfinished_gives_what_it_has() {
    build_busy
    record perf.data -- ./busy 50
    head -c $(($(stat -c %s perf.data) / 2)) perf.data >half.data
    run corewind samples half.data
    expect_status 1
    expect_chain
    expect_in "$STDERR" "half.data: it is cut off"

    dd if=/dev/zero of=half.data bs=1 seek=48 count=8 conv=notrunc status=none
    run corewind samples --json half.data
    expect_status 1
    expect_json '[.cut_off, (.samples | length > 20)]' '[true,true]'
    expect_in "$STDERR" "half.data: perf did not finish it"
}

# The pipe is full, and corewind waits, long before the last sample.
test_a_recording_that_shrinks_while_it_is_read_is_named() {
    build_busy
    record perf.data -- ./busy 500
    # shellcheck disable=SC2016 # For the inner shell.
    run bash -o pipefail -c '"$0" samples --json perf.data | { read -r && : >perf.data && cat; }' \
        "$COREWIND"
    expect_status 2
    expect_in "$STDERR" "the profile ends early" "perf.data: it was cut short while in use"
    expect_in "$STDOUT" '"processes"'
}

test_bad_input_is_named_and_spares_the_output() {
    echo before >out
    record perf.data --call-graph fp -- true
    run corewind samples perf.data -o out
    expect_error "perf.data: " "--call-graph dwarf"
    run corewind samples --format sysprof "$COREWIND" -o out
    expect_error "neither a perf recording nor a sysprof capture"
    run corewind samples - -o out
    expect_error "stdin: it is empty"
    run corewind samples --format sysprof -i out -o out
    expect_error "would replace the input"
    expect_equal before "$(<out)"
    run corewind samples absent
    expect_error "absent: No such file"
    run corewind samples
    expect_error "give one recording"
    run corewind samples --mode clever perf.data
    expect_error "--mode takes" "'clever'"
    run corewind samples --mode none --format svg perf.data
    expect_error "--mode goes with --format sysprof"
}

# make_capture [WORD]...: from pipe.data.
make_capture() {
    [[ $(uname -m) == x86_64 ]] || skip "sysprof's stack frames are those of x86-64"
    python3 "$PROGRAMS/make_capture.py" pipe.data "$@"
}

read_capture() {
    python3 "$PROGRAMS/read_capture.py" 2>/dev/null || skip "libsysprof is not installed"
    python3 "$PROGRAMS/read_capture.py" "$1"
}

record_busy_to_pipe() {
    build_busy
    record - -- ./busy 40 >pipe.data
}

test_a_capture_gives_the_stacks_of_its_recording_in_every_order() {
    local words stacks='.samples[] | select(.end == "complete" and .frames != []) | [.process, .time, .frames]'
    record_busy_to_pipe
    agrees_with_perf pipe.data
    jq -c "$stacks" "$STDOUT" >expected
    for words in little big dwarf "big dwarf"; do
        # shellcheck disable=SC2086 # They are separate words.
        make_capture $words >capture
        run corewind samples --json capture
        expect_status 0
        expect_json "$stacks" "$(<expected)"
    done
}

# chains_in LISTING: of each call chain, the frames in ./busy, as addr2line names them.
chains_in() {
    local start end offset words word
    read -r start end offset < <(awk '/^map .* 0x1000 .*busy$/ { print $4, $5, $6 }' "$1")
    grep '^sample' "$1" | cut -d' ' -f5- | sort -u | while read -ra words; do
        for word in "${words[@]}"; do
            ((word < start || word >= end)) || printf '%x\n' $((word - start + offset))
        done | addr2line -fe busy | sed -n 'p;n' | paste -sd' '
    done
}

test_the_filter_writes_call_chains_that_libsysprof_reads() {
    local order count
    record_busy_to_pipe
    for order in little big; do
        make_capture $order >capture
        count=$(corewind samples --json capture | jq '.samples | length')
        run corewind samples --format sysprof -i capture -o $order.syscap
        expect_status 0
        expect_in "$STDERR" "busy (pid"
        cmp -n $((256 + 104)) capture $order.syscap
        read_capture $order.syscap >$order
        expect_equal "$count" "$(grep -c '^sample' $order)"
    done
    expect_in little "mark 1 1 hello"
    # libsysprof 3.46 leaves a sample's thread id unswapped.
    expect_same_file <(cut -d' ' -f1-3,5- little) <(cut -d' ' -f1-3,5- big)
    chains_in little >chains
    expect_in chains "spin descend descend work main _start"
}

test_a_perf_recording_becomes_a_capture_that_libsysprof_reads() {
    build_busy -DFAMILY
    record perf.data -- ./busy 20
    corewind samples --format sysprof perf.data >capture
    read_capture capture >listing
    expect_equal "$(perf script -i perf.data -G -F tid | tr -d ' ')" \
        "$(awk '$1 == "sample" { print $4 }' listing)"
    expect_equal "1 2" "$(grep -c '^fork' listing) $(grep -c '^exit' listing)"
    grep -q '^process .* busy$' listing || fail "the process has no name"
    chains_in listing >chains
    expect_in chains "spin descend descend work main _start"
}

test_the_other_modes_copy_or_drop_every_frame() {
    record_busy_to_pipe
    make_capture big >capture
    run corewind samples --mode passthru <capture
    expect_status 0
    expect_same_file capture "$STDOUT"
    run corewind samples -m none -i capture
    expect_same_file <(head -c 256 capture) "$STDOUT"
    STDOUT=/dev/full run corewind samples --mode passthru capture
    expect_error "corewind: stdout: cannot write"
}

test_the_filter_answers_each_frame_between_fifos_and_outlasts_ctrl_c() {
    local filter
    record_busy_to_pipe
    make_capture >capture
    corewind samples --format sysprof capture >expected
    mkfifo in out
    spawn env --default-signal=INT "$COREWIND" samples --format sysprof -i in -o out
    filter=$pid
    spawn cat out >actual
    exec 3>in
    cat capture >&3
    wait_until cmp -s expected actual
    kill -INT "$filter"
    exec 3>&-
    wait "$filter"
}

test_mappings_that_a_capture_lacks_come_from_the_live_process() {
    build_busy
    spawn ./busy 30000
    wait_until grep -q libc "/proc/$pid/maps"
    record - -p "$pid" -- sleep 0.3 >pipe.data
    make_capture no-maps >capture
    run corewind samples capture
    expect_chain
    finish "$pid"
    run corewind samples capture
    expect_status 0
    expect_not_in "$STDOUT" descend
}

test_32_bit_samples_are_counted_and_skipped() {
    local count
    record_busy_to_pipe
    count=$(make_capture | corewind samples --json - | jq '.samples | length')
    make_capture 32-bit >capture
    run corewind samples --json capture
    expect_json '[(.samples | length), .skipped_32_bit]' "[0,$count]"
}

run_tests "$@"
