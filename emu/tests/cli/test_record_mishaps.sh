#!/usr/bin/env bash
# What `record` makes of falling behind, and of things that go wrong while it runs.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

readonly ENDS_OF_TOIL='[.samples[] | select(.names[0] == "toil") | .end] | unique'

# record_errands STEP...: starts `record` as $pid, on errands.c as $child, and waits for its first stop.
# The profile goes to $output, if that is set.
record_errands() {
    need_kernel
    build errands errands.c
    spawn "${launcher[@]}" "$COREWIND" record --json -F 999 -o "${output:-$STDOUT}" -- ./errands "$@" \
        >marks 2>"$STDERR"
    wait_until pgrep -P "$pid" -x errands >child
    child=$(<child)
    wait_until is_in_state "$child" T
}
launcher=()

run_to_next_stop() {
    kill -CONT "$child"
    wait_until is_in_state "$child" T
}

run_to_end() {
    kill -CONT "$child"
    status=0
    wait "$pid" || status=$?
}

stop_recorder() {
    kill -STOP "$pid"
    wait_until is_in_state "$pid" T
}

build_libraries() {
    build first.so busy.c -shared -fPIC -fomit-frame-pointer
    build second.so busy.c -shared -fPIC -fomit-frame-pointer -O1 -Dspin=whirl
}

test_nothing_is_lost_while_the_output_is_not_read() {
    mkfifo pipe
    exec 3<>pipe
    # The pipe is filled beforehand, and the first 64 KiB of samples are written within 600 ms.
    head -c 65536 /dev/zero | tr '\0' ' ' >&3
    output=pipe record_errands work work work work work work flood work stop
    exec 4<pipe 3>&-
    kill -CONT "$child"
    cat <&4 >"$STDOUT"
    wait "$pid"
    expect_not_in "$STDERR" lost
    expect_json "$ENDS_OF_TOIL" '["complete"]'
}

has_named_whirl() {
    grep -qs whirl profile || { run_to_next_stop && false; }
}

# The second library takes the first one's place, and the report of that is lost.
test_lost_events_give_no_sample_the_wrong_library() {
    local more=()
    build_libraries
    for _ in {1..300}; do more+=(call stop); done
    : >profile
    output=/dev/fd/3 record_errands ./first.so call stop flood ./second.so mark call stop "${more[@]}" 3>profile
    stop_recorder
    run_to_next_stop
    kill -CONT "$pid"
    wait_until has_named_whirl
    kill -TERM "$pid"
    kill -KILL "$child"
    wait "$pid"
    cp profile "$STDOUT"
    expect_json "[.samples[] | select(.time > $(<marks)) | .frames[] | select(startswith(\"first.so\"))]" '[]'
    expect_json '[.lost > 0, ([.samples[] | select(.names[0] == "whirl") | .end] | unique)]' '[true,["complete"]]'
}

test_a_library_that_is_cut_short_does_not_end_the_profile() {
    build_libraries
    record_errands ./first.so stop mark call stop work
    wait_until grep -q first.so "/proc/$pid/maps"
    wait_until is_in_state "$pid" S # By then it has read the headers too.
    stop_recorder
    run_to_next_stop
    : >first.so
    kill -CONT "$pid"
    run_to_end
    expect_status 0
    expect_in "$STDERR" first.so
    # Whether the library is given up before or after a sample is read decides how that ends.
    expect_json '[.samples[] | select(.time > '"$(<marks)"')] |
        [(map(select(.end | IN("missing_module", "mapping_pending"))) | length > 50),
            (map(select(any(.frames[]; startswith("first.so"))) | .end) - ["missing_module"])]' '[true,[]]'
    expect_json "$ENDS_OF_TOIL" '["complete"]'
}

test_the_profile_is_written_with_no_descriptor_left() {
    need prlimit
    build_libraries
    launcher=(env ASAN_OPTIONS="${ASAN_OPTIONS:-}:detect_leaks=0") # That takes descriptors.
    record_errands work stop ./first.so call work
    wait_until grep -q /errands "/proc/$pid/maps"
    prlimit --pid "$pid" --nofile=3:
    run_to_end
    expect_status 0
    expect_json '[.samples[] | select(.names[0] == "toil")] | length > 50' true
}

test_the_profile_so_far_is_written_when_memory_runs_out() {
    local more=()
    build no_memory.so no_memory.c -shared -fPIC
    launcher=(env LD_PRELOAD="$PWD/no_memory.so" ASAN_OPTIONS="${ASAN_OPTIONS:-}:verify_asan_link_order=0")
    for _ in {1..300}; do more+=(work); done
    : >profile
    output=/dev/fd/3 record_errands stop "${more[@]}" 3>profile
    kill -CONT "$child"
    wait_until grep -q toil profile
    touch no_memory
    status=0
    wait "$pid" || status=$?
    expect_status 2
    expect_in "$STDERR" "the profile ends early" "out of memory"
    cp profile "$STDOUT"
    expect_json "$ENDS_OF_TOIL" '["complete"]'
}

test_a_case_that_cannot_be_written_is_a_note() {
    need_kernel
    build busy_with_bad_cfi busy_with_bad_cfi.c -fomit-frame-pointer -fno-toplevel-reorder
    # shellcheck disable=SC2016 # For the inner shell.
    run bash -o pipefail -c 'ulimit -f 2; "$0" record --trust-cfi --save-failures failures -F 999 \
        -- ./busy_with_bad_cfi 100 | grep -c first_liar' "$COREWIND"
    expect_status 0
    expect_in "$STDERR" "is not saved" "File too large"
}

run_tests "$@"
