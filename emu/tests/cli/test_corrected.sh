#!/usr/bin/env bash
# Corrections that rest on an audit hold wherever the unwinder runs, and --trust-cfi turns them off.
# Expected stacks are those of the programs' sources.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

declare -rA STACKS=(
    [leaf]="sleeper outer_of_leaf main"
    [caller]="wait_here pusher outer_of_caller main"
    [skipping]="wait_here skipper outer_of_skipper main"
)
readonly BUSY_STACK='["spinner","spin","pusher","outer_of_caller","main"]'

# core_of HOW: ./core, of ./program.
core_of() {
    [[ -e program ]] || build program unsaid_pushes.c
    start ./program "$1"
    core_by_gcore core
    finish "$pid"
}

# expect_true_stack HOW [OPTION]... INPUT
expect_true_stack() {
    run corewind unwind --json "${@:2}"
    expect_status 0
    expect_names "${STACKS[$1]/wait_here/${stop:-wait_here}}"
}

# expect_false_stack HOW [OPTION]... INPUT
expect_false_stack() {
    run corewind unwind --json "${@:2}"
    expect_json '.threads[0].names | any(. // "" | startswith("outer_"))' false
}

test_a_core_is_corrected_on_every_engine_and_through_the_adapter() {
    local how engine
    need_kernel
    for how in "${!STACKS[@]}"; do
        core_of "$how"
        for engine in --engine={native,vm,kernel} --unwinder={corewind,"$COREWIND adapter corewind --level 2"}; do
            expect_true_stack "$how" "$engine" core
            expect_false_stack "$how" "$engine" --trust-cfi core
        done
        expect_false_stack "$how" --unwinder "$COREWIND adapter corewind --trust-cfi" core
    done
}

test_an_arm64_core_and_its_trimmed_case_are_corrected() {
    local how stop=crash_here
    build_for aarch64 program unsaid_pushes.c -static
    for how in "${!STACKS[@]}"; do
        core_by_qemu core.qemu aarch64 ./program "$how" crash
        expect_true_stack "$how" --exe program core.qemu
        expect_false_stack "$how" --exe program --trust-cfi core.qemu
        corewind new --exe program --core core.qemu "$how"
        expect_true_stack "$how" "testdata/arm64/$how.json"
    done
}

# The wrong row reads its caller's return address, which follows an indirect call.
test_a_wrong_row_at_a_call_is_corrected_though_its_stack_is_complete() {
    cat >large.c <<'END'
__attribute__((noipa)) void crash(void) { __builtin_trap(); }
void large(void);
__asm__(".text\n.globl large\n.type large, @function\nlarge: .cfi_startproc\n"
        "push %rbx\n.cfi_adjust_cfa_offset 24\n.rept 300\nclc\n.endr\ncall crash\n"
        "pop %rbx\n.cfi_adjust_cfa_offset -24\nret\n.cfi_endproc\n.size large, . - large");
__attribute__((noipa)) void skipped(void) { large(); }
void (*volatile pointer)(void) = skipped;
int main(void) { pointer(); }
END
    build program ./large.c
    need gdb
    gdb -batch -nx -ex run -ex 'gcore core' ./program >/dev/null 2>&1
    run corewind unwind --json core
    expect_names "crash large skipped main"
    run corewind verify core
    expect_in "$STDOUT" stale_cfa
    corewind new --core core -o case.json
    run corewind unwind --json case.json
    expect_names "crash large skipped main"
}

test_a_running_process_is_corrected() {
    build program unsaid_pushes.c
    start ./program caller
    expect_true_stack caller --pid "$pid"
    expect_false_stack caller --trust-cfi --pid "$pid"
}

test_a_stack_does_not_depend_on_the_threads_before_it() {
    local lwp
    core_of threads
    corewind unwind --json core >all.json
    jq -e '.threads[0].names[:2] == ["skipper", "outer_of_skipper"]' all.json
    for lwp in $(jq '.threads[].lwp' all.json); do
        run corewind unwind --json --lwp "$lwp" core
        expect_json '.threads[0]' "$(jq -c ".threads[] | select(.lwp == $lwp)" all.json)"
    done
}

test_explain_and_table_name_the_correction() {
    local address
    core_of leaf
    run corewind unwind --explain core
    expect_in "$STDOUT" "fix      stale_cfa: "
    run corewind unwind --explain --json core
    expect_json '.threads[0].steps | map(.correction)[:2]' '["stale_cfa",null]'
    expect_json '.threads[0].steps | map(.source)[:2]' '["proven",".eh_frame"]'
    address=$(jq -r '.threads[0].frames[0] | sub(".*\\+"; "")' "$STDOUT")
    run corewind table --at "$address" program
    expect_in "$STDOUT" "  proven  " "sp+32 " "corrected: stale_cfa"
    run corewind table --trust-cfi --at "$address" program
    expect_in "$STDOUT" "sp+16 "
    expect_not_in "$STDOUT" corrected
    run corewind table --check program
    expect_status 0
}

test_a_trimmed_case_keeps_the_code_that_proves_its_correction() {
    local how
    for how in "${!STACKS[@]}"; do
        core_of "$how"
        corewind new --core core "$how"
    done
    rm program core
    for how in "${!STACKS[@]}"; do
        expect_true_stack "$how" testdata/*/"$how.json"
        expect_false_stack "$how" --trust-cfi testdata/*/"$how.json"
    done
    cp -r testdata before
    corewind trim testdata/*/*.json
    diff -r before testdata
}

test_a_case_that_trusts_the_cfi_replays_so_without_the_flag() {
    core_of skipping
    corewind new --trust-cfi --core core -o made.json
    corewind new --core core -o rebased.json
    corewind rebase --trust-cfi rebased.json
    corewind export -o made.tar made.json
    expect_equal "true true" "$(jq '.["trust-cfi"]' made.json rebased.json | xargs)"
    expect_false_stack skipping rebased.json
    run corewind test made.json rebased.json made.tar
    expect_last_line "3 passed, 0 failed, 0 skipped"
    run corewind test --unwinder corewind rebased.json
    expect_last_line "1 passed, 0 failed, 0 skipped"
    edit_json made.json '.["trust-cfi"] = "yes"'
    run corewind test made.json
    expect_status 2
    expect_in "$STDERR" '"trust-cfi" must be true or false'
}

test_verify_says_when_wrong_cfi_has_misled_libdw() {
    core_of skipping
    run corewind verify core
    expect_status 0
    expect_in "$STDOUT" "libdw follows CFI that the code proves wrong (stale_cfa in frame 2)" \
        "0 agree, 0 differ" "wrong CFI misled libdw in 1"
    run corewind verify --json core
    expect_json '.threads[0].verdict' corrected
    run corewind verify --json --trust-cfi core
    expect_json '.threads[0].verdict' agree
    corewind new --core core -o case.json
    expect_equal null "$(jq '.["checked-by"]' case.json)"
}

test_a_sweep_is_corrected_and_saves_what_it_was_told_to_trust() {
    local unwinder
    [[ $(uname -m) == x86_64 ]] || need qemu-aarch64
    build program wrong_cfi.c -nostdlib -static
    for unwinder in --engine={native,vm} --unwinder=corewind; do
        run corewind sweep --json "$unwinder" -- ./program
        expect_json '[.right == .steps, .wrong]' '[true,0]'
        run corewind sweep --json --trust-cfi "$unwinder" -- ./program
        expect_json .wrong 6
    done
    run corewind sweep --trust-cfi --save saved -- ./program
    run corewind test saved
    expect_last_line "0 passed, 1 failed, 0 skipped"
    edit_json saved/*.json 'del(.["trust-cfi"])'
    run corewind test saved
    expect_last_line "1 passed, 0 failed, 0 skipped"
}

test_a_sweep_does_not_take_its_truth_from_a_correction() {
    build program unsaid_pushes.c -static
    run env -i "$COREWIND" sweep --json --from spinner --limit 20 -- ./program busy 10000
    expect_in "$STDERR" "after CFI that only corewind corrects"
    expect_json '[.steps, .right]' '[20,20]'
}

# What the samples in spinner give, up to main.
readonly IN_SPINNER='[.samples[] | select(.names[0] == "spinner") | [.end, .names[:5]]]'

test_recorded_samples_are_corrected() {
    local engine
    need perf
    need_kernel
    build program unsaid_pushes.c
    HOME=$STATE perf record -q --no-bpf-event -e cpu-clock -F 999 --call-graph dwarf ./program busy 100
    for engine in native vm kernel; do
        run corewind samples --json --engine "$engine" perf.data
        expect_json "$IN_SPINNER | [length > 20, unique]" "[true,[[\"complete\",$BUSY_STACK]]]"
    done
    run corewind samples --json --trust-cfi perf.data
    expect_json "$IN_SPINNER | map(select(.[0] == \"complete\")) | length < 3" true
}

# The kernel has remembered pusher's wrong rule by the time that it is audited.
test_a_live_profile_is_corrected_and_counts_no_wrong_stack() {
    need_kernel
    build program unsaid_pushes.c
    run corewind record --json -F 999 -- ./program busy 400
    expect_json "$IN_SPINNER"' | map(select(.[0] != "rule_pending" or .[1] != '"$BUSY_STACK"'[:.[1] | length])) |
        [length > 100, unique]' "[true,[[\"complete\",$BUSY_STACK]]]"
    run corewind record --json -F 999 --trust-cfi -- ./program busy 50
    expect_json "$IN_SPINNER | [length > 10, (map(select(.[0] == \"complete\")) | length < 3)]" '[true,true]'
}

run_tests "$@"
