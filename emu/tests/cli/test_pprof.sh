#!/usr/bin/env bash
# Profiles with lines and threads, and in pprof's format as `go tool pprof` reads it.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# record_shop [PERF_OPTION]...: leaves ./recording. Its program is built once for all tests.
record_shop() {
    need perf jq
    [[ -e $SCRATCH/shop ]] || build "$SCRATCH/shop" inlined.cc -g
    [[ -e shop ]] || cp "$SCRATCH/shop" .
    HOME=$STATE perf record -q -N --no-bpf-event --call-graph dwarf -o recording "$@" ./shop ||
        skip "perf may not record stacks here"
}

pprof() {
    need go
    HOME=$STATE go tool pprof -symbolize=none "$@"
}

# traces FILE SAMPLE_TYPE: its stacks as folded ones, with no marks of kernel frames.
traces() {
    pprof -raw "$1" | python3 "$PROGRAMS/fold_pprof.py" "$2" | sort
}

# folded OPTION...: the same from corewind's own folded stacks.
folded() {
    corewind samples recording "$@" 2>/dev/null | sed -E 's/_\[k\]//g' | sort
}

test_inlined_calls_are_frames_of_folded_stacks_only_on_request() {
    record_shop -e cpu-clock
    run corewind samples recording --lines
    expect_in "$STDOUT" ";shop::open();shop::tally(unsigned long) "
    run corewind samples recording
    expect_in "$STDOUT" ";shop::open() "
    expect_not_in "$STDOUT" tally
    run corewind samples recording --format svg
    grep -qE "<title>shop::tally\(unsigned long\) \([0-9]+ samples, [0-9.]+%, inlined, (most )?at $PROGRAMS/inlined.cc:" \
        "$STDOUT" || fail "no box has the inlined call"
    grep -qE "<title>shop::open\(\) \(.*, most at $PROGRAMS/inlined.cc:$(grep -n 'line: call' \
        "$PROGRAMS/inlined.cc" | cut -d: -f1)\)" "$STDOUT" || fail "no box has the line of the call"
    run corewind samples recording --format svg --no-lines
    expect_not_in "$STDOUT" tally
}

test_json_has_threads_modules_and_lines() {
    record_shop -e cpu-clock
    run corewind samples recording --json --lines
    expect_equal "$(perf script -i recording -G -F comm,tid | awk '{ print $1, $2 }' | sort | uniq -c)" \
        "$(jq -r '.samples[] | "\(.thread) \(.tid)"' "$STDOUT" | sort | uniq -c)"
    # shellcheck disable=SC2016 # For jq.
    expect_json '.modules as $modules | [.samples[] | select(.names[0] == "shop::open()") |
        $modules[.modules[0]]] | unique' "[{\"path\":\"$PWD/shop\",\"build_id\":\"$(build_id shop)\"}]"
    expect_json 'any(.samples[]; .lines[0] // [] | map(.function) == ["shop::tally(unsigned long)", "shop::open()"])' true
}

test_threads_are_kept_apart_on_request() {
    record_shop -e cpu-clock
    run corewind samples recording --threads
    expect_equal "$(perf script -i recording -G -F comm,tid | awk '{ print "[" $1, $2 "]" }' | sort -u)" \
        "$(sed -E 's/^[^;]*;(\[[^]]*\]).*/\1/' "$STDOUT" | sort -u)"
    expect_in "$STDOUT" "shop;[clerk "
    run corewind samples recording
    expect_not_in "$STDOUT" clerk
}

test_a_stripped_function_is_one_box() {
    local start
    build whole inlined.cc
    start=$(nm whole | sed -nE 's/^0*(\w+) T _ZN4shop4openEv$/\1/p')
    strip -o shop whole
    record_shop -e cpu-clock
    corewind samples recording >stripped
    cp whole named && mkdir names && mv named names
    corewind samples recording --module-dir names >named
    expect_equal "$(awk '/;shop::open\(\) [0-9]+$/ { sum += $NF } END { print sum }' named)" \
        "$(awk "/;shop\\+0x$start [0-9]+\$/ { sum += \$NF } END { print sum }" stripped)"
    run corewind samples recording --no-names
    expect_not_in "$STDOUT" "shop+0x$start;main"
    (($(grep -oE 'shop\+0x\w+ ' "$STDOUT" | sort -u | wc -l) > $(grep -oE 'shop\+0x\w+ ' stripped | sort -u | wc -l))) ||
        fail "--no-names has merged frames"
}

test_pprof_reads_the_stacks_that_are_folded() {
    record_shop -e cpu-clock -F 1000
    corewind samples recording --format pprof -o profile
    expect_same_file <(folded --lines) <(traces profile samples)
    expect_same_file <(folded --lines | sed 's/$/000000/') <(traces profile cpu)
    run pprof -raw profile
    expect_in "$STDOUT" "PeriodType: cpu nanoseconds" "Period: 1000000" "samples/count cpu/nanoseconds" \
        "$PWD/shop $(build_id shop) [FN][FL][LN][IN]" "thread:[clerk]" "end:[complete]" "process:[shop]" \
        "shop::tally(unsigned long) $PROGRAMS/inlined.cc:$(grep -n 'line: tally' "$PROGRAMS/inlined.cc" | cut -d: -f1)"

    corewind samples recording --format pprof --no-lines -o profile
    expect_same_file <(folded) <(traces profile samples)
}

# The first page faults are the loader's.
test_pprof_takes_the_program_for_the_main_file() {
    record_shop -e page-faults -c 1
    corewind samples recording --format pprof -o profile
    run pprof -top profile
    expect_in "$STDOUT" "File: shop" "Build ID: $(build_id shop)"
}

test_pprof_has_a_type_for_each_event() {
    record_shop -e cpu-clock -e page-faults
    corewind samples recording --format pprof -o profile
    local event
    for event in cpu-clock page-faults; do
        event=$(perf evlist -i recording | grep "$event")
        expect_same_file <(folded --lines | grep -F ";[$event]") <(traces profile "$event")
    done
}

test_pprof_shows_incomplete_stacks_and_hostile_names() {
    need python3 x86_64-linux-gnu-gcc
    python3 "$PROGRAMS/odd_names.py" odd >recording
    corewind samples recording --format pprof -o profile
    run pprof -raw profile
    expect_in "$STDOUT" "end:[stack_copy_ran_out]" "[incomplete: stack_copy_ran_out]" '\xff' 'a;b c\x0a\x1b[2J'
}

test_record_writes_pprof() {
    need_kernel
    [[ -e $SCRATCH/shop ]] || build "$SCRATCH/shop" inlined.cc -g
    corewind record -F 500 --format pprof -o profile -- "$SCRATCH/shop"
    run pprof -raw profile
    expect_in "$STDOUT" "Period: 2000000" "samples/count cpu/nanoseconds" "thread:[clerk]" "shop::tally"
    expect_same_file <(traces profile samples | awk '{ $NF *= 2; print $0 "000000" }') <(traces profile cpu)

    corewind record --off-cpu 1 --format pprof -o profile -- sleep 0.2
    run pprof -raw profile
    expect_in "$STDOUT" "samples/count wall/microseconds" "event:[off-cpu]"
    grep -qE '^Duration: ([2-9][0-9]{2}\.?|[0-9]\.[0-9]+)$' "$STDOUT" || fail "it lasted at least 200 ms"
}

test_a_recording_of_an_interpreter_gets_a_note() {
    need perf perl /usr/bin/python3
    HOME=$STATE perf record -q -N --no-bpf-event --call-graph dwarf -e cpu-clock -o recording -- \
        sh -c 'perl -e "1 for 1..3e6"; /usr/bin/python3 -c "for i in range(10**6): pass"' ||
        skip "perf may not record stacks here"
    run corewind samples recording
    expect_equal "CPython Perl" "$(sed -n "s/.*: \(.*\)'s frames are left out.*/\1/p" "$STDERR" | sort | xargs)"
}

run_tests "$@"
