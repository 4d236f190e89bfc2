#!/usr/bin/env bash
# Go programs, from Debian's compiler and from conda-forge's. Expected frames are those of the
# runtime's own traceback, and of sweep's shadow stack.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
# shellcheck source=scripts/lib/go.sh
source "$ROOT/scripts/lib/go.sh"

# Without a cache that lasts, every test would compile the runtime again.
export GOCACHE=$conda_root/go-build

case $(uname -m) in
x86_64) ARCH=amd64 ;;
*) ARCH=arm64 ;;
esac

readonly PARKED=$ROOT/coredumps/programs/go WORKLOAD=$PROGRAMS/go

# build_go debian|conda OUTPUT DIRECTORY [FLAG]...
build_go() {
    local go=go
    if [[ $1 == conda ]]; then
        go=$(find_new_go)/bin/go || skip "conda-forge's Go is not installed; see docs/go.md"
    fi
    need "$go" gcc
    go_build "$go" "$ARCH" "${@:2}"
}

# expect_traceback PROGRAM COUNT: that many of its goroutines are on threads, with the frames that
# the runtime prints. Leaves the stacks in $STDOUT.
expect_traceback() {
    need python3
    start "$1" 2>traceback
    run corewind unwind --json --pid "$pid"
    expect_status 0
    finish "$pid" QUIT
    python3 "$ROOT/scripts/lib/check-go.py" "$STDOUT" traceback >counts || fail "$(<counts)"
    expect_equal "$2" "$(wc -w <counts)"
}

test_frames_equal_the_traceback_of_debians_go() {
    build_go debian parked "$PARKED" -cgo -buildmode=pie
    expect_traceback ./parked 5
    expect_names 'runtime.sigpanic main.load main.faultsInLeaf runtime.goexit'
    expect_names 'runtime.cgocallback crosscall2 calledBack call_back runtime.asmcgocall'
    expect_names 'runtime.cgocallback crosscall2 calledBack call_back new_thread'
}

test_frames_equal_the_traceback_of_the_newest_go() {
    build_go conda parked "$PARKED" -strip
    expect_traceback ./parked 3
    expect_names 'runtime.sigpanic main.load main.faultsInLeaf runtime.goexit'
    drop_section_headers parked
    expect_traceback ./parked 3
}

# Each goroutine spins in a function that is named after its label. Thirty labels fill several buckets.
samples_have_their_goroutines_labels() {
    need_kernel
    build_go "$1" labelled "$PROGRAMS/go_labels" -strip
    run corewind record --json -F 999 -- ./labelled
    expect_json '[.samples[] | [first(.names[] | strings | select(startswith("main.spin"))), .labels] | select(length == 2) |
        .[1] |= if length > 2 then [length, .key29] else . end] | unique' \
        '[["main.spinBare",null],["main.spinMany",[30,"value29"]],["main.spinOne",{"trace":"größe\\x00\"1"}],["main.spinTwo",{"span":"2","trace":"größe\\x00\"1"}],["main.spinVast",{"corewind.labels":"lost"}]]'
    corewind record --format pprof -F 999 -o labelled.pprof -- ./labelled 2>log
    run go tool pprof -tags labelled.pprof
    expect_in "$STDOUT" "span:" "key29:" value29
}

test_samples_of_debians_go_have_their_labels() { samples_have_their_goroutines_labels debian; }
test_samples_of_the_newest_go_have_their_labels() { samples_have_their_goroutines_labels conda; }

# lld leaves the table's pointers 0 until they are relocated, and no section has its name.
test_the_table_is_found_in_a_stripped_program_from_another_linker() {
    need ld.lld
    build_go debian parked "$PARKED" -cgo -buildmode=pie -strip -ldflags=-extldflags=-fuse-ld=lld
    expect_traceback ./parked 5
}

test_the_check_notices_a_wrong_line_and_a_missing_frame() {
    build_go debian parked "$PARKED" -cgo -buildmode=pie
    expect_traceback ./parked 5
    sed 's/\(main.load+0 in [^"]*\)"/\10"/' "$STDOUT" >line.json
    jq '.threads[].frames |= map(select(startswith("main.faultsInLeaf") | not))' "$STDOUT" >frame.json
    for stacks in line.json frame.json; do
        run python3 "$ROOT/scripts/lib/check-go.py" "$stacks" traceback
        expect_status 1
        expect_in "$STDOUT" main.faultsInLeaf
    done
}

# Go's .debug_frame comes from the same frame sizes, by the linker's own decoding of them.
test_table_has_the_frame_sizes_of_debug_frame() {
    local address
    build_go debian parked "$PARKED" -cgo -buildmode=pie
    address=$(nm parked | awk '$3 == "main.größe" { print $1 }')
    readelf -wF parked | sed -n "/pc=$address/,/^\$/p" | awk '/^0/ && $2 ~ /sp\+/ { print $1, $2 }' >rows
    (($(wc -l <rows) >= 3)) || fail "readelf shows no rows"
    while read -r address cfa; do
        run corewind table --at "0x$address" parked
        expect_in "$STDOUT" .gopclntab "cfa=${cfa%+0} "
    done <rows
    run corewind table --check parked
    expect_status 0
}

# C calls setg_gcc, and has its own frame in x29. Go's prologue overwrites that, and keeps it below
# the stack pointer, where the ABI lets a callee destroy it.
test_assembly_gives_its_caller_no_false_frame_pointer() {
    need aarch64-linux-gnu-gcc aarch64-linux-gnu-objdump
    local function address
    ARCH=arm64 build_go debian parked "$PARKED" -cgo
    for function in setg_gcc runtime.call16.abi0; do
        address=$(aarch64-linux-gnu-objdump --disassemble="$function" parked |
            awk '/\tblr?\t/ { print $1; exit }')
        run corewind table --at "0x${address%:}" parked
        expect_in "$STDOUT" x29=undefined
    done
}

test_a_damaged_table_is_passed_over() {
    local offset
    build_go conda parked "$PARKED" -strip
    offset=$(readelf -SW parked | sed -n 's/.* \.gopclntab *PROGBITS *[0-9a-f]* \([0-9a-f]*\) .*/\1/p')
    run corewind table parked
    expect_in "$STDOUT" .gopclntab
    printf '\377\377\377\177' | dd of=parked bs=1 seek=$((0x$offset + 8)) conv=notrunc status=none
    run corewind table parked
    expect_status 0
    expect_not_in "$STDOUT" .gopclntab
}

# In Go 1.19's runtime2.go, m.curg is at 192, and the first two reads give g and g.m.
test_an_unreadable_goroutine_ends_the_stack_at_the_switch_on_every_engine() {
    local case=$ROOT/testdata/amd64/go-overflow.json m
    need_kernel
    run corewind unwind --json --explain "$case"
    m=$(jq -r '.threads[0] | .steps[.names | index("runtime.morestack")].reads[1].value' "$STDOUT")
    jq --arg curg "$(printf '%#x' $((m + 192)))" '."fault-addresses" = [$curg] |
        .threads[0].frames |= .[:(map(startswith("runtime.morestack")) | index(true)) + 1] +
            ["<unwinding aborted due to error runtime_unreadable>"]' "$case" >case.json
    run corewind test --engine all --store "$ROOT/coredumps/store" case.json
    expect_status 0
}

test_a_busy_program_has_complete_stacks() {
    need_kernel
    build_go conda busy "$WORKLOAD" -strip
    run corewind record --json -F 999 -- ./busy
    expect_status 0
    expect_json '.samples | [length >= 200, (map(select(.end != "complete")) | length) <= length / 100]' \
        '[true,true]'
    # shellcheck disable=SC2016 # It is jq's variable.
    expect_json '[.samples[].names | select(.[-1] == "runtime.goexit")] as $stacks |
        ["runtime.systemstack", "runtime.mcall", "runtime.morestack", "runtime.nanotime1"] |
        map(. as $switch | $stacks | any(index($switch)))' '[true,true,true,true]'
}

# Only the places that docs/go.md lists may stop. The whole program is too slow under the
# sanitizers; there its start has to do.
test_sweep_finds_no_wrong_step() {
    need go gcc
    [[ $ARCH == amd64 ]] || skip "through qemu-user it takes minutes; run scripts/sweep-go"
    QUICK=1 run "$ROOT/scripts/sweep-go" debian "$ARCH" --json \
        ${COREWIND_SANITIZE:+--limit 100000}
    expect_json '[.wrong, .right > 90000]' '[0,true]'
    [[ ! ${COREWIND_SANITIZE:-} ]] || return 0
    expect_json '.failures | map("\(.function) \(.unwound.end)") | unique[]' \
        'gogo stack_switch
runtime.(*sigctxt).preparePanic stack_switch
runtime.cgocallback stack_switch
runtime.doSigPreempt stack_switch
runtime.morestack runtime_corrupt'
}

run_tests "$@"
