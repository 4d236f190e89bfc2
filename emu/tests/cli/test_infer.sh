# shellcheck shell=bash
# Rules from machine code, against hand-written CFI, compilers' CFI and single-stepping.

# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

need_amd64() {
    [[ $(uname -m) == x86_64 ]] || skip "this needs an x86-64 machine"
}

# rule_at FILE SYMBOL [OFFSET]: "SOURCE: RULE"
rule_at() {
    local address
    address=$(nm "$1" | awk -v name="$2" '$3 == name { print "0x" $1 }')
    corewind table "$1" --at $((address + ${3:-0})) --json | jq -r '.files[0].table[0] | "\(.source): \(.rule)"'
}

# expect_inferred FILE PERCENT: at least that share gets a rule, and none contradicts the CFI.
expect_inferred() {
    run corewind infer --json "$1"
    expect_json '.files[0].examples' '[]'
    expect_json ".files[0] | .described > 40 and .inferred * 100 >= .described * $2" true
    expect_status 0
}

test_hard_shapes_get_the_rules_written_for_them_with_or_without_symbols() {
    need_amd64
    build named.so shapes_amd64.s -shared -nostdlib -Wl,-Bsymbolic
    expect_inferred named.so 100
    sed '/\.globl/d' "$PROGRAMS/shapes_amd64.s" >local.s
    build bare.so ./local.s -shared -nostdlib -s
    expect_inferred bare.so 100
}

test_a_cold_part_does_not_take_its_neighbours_frame() {
    need_amd64
    build cold.so cold_amd64.s -shared -nostdlib -s
    run corewind infer --json cold.so
    expect_json '.files[0] | [.contradicted, .inferred >= 23]' '[0,true]'
}

test_wrong_cfi_is_reported_as_a_contradiction() {
    need_amd64
    sed 's/cfi_def_cfa %r11, 0x8008/cfi_def_cfa %r11, 0x8010/' "$PROGRAMS/shapes_amd64.s" >wrong.s
    build wrong.so ./wrong.s -shared -nostdlib -Wl,-Bsymbolic
    run corewind infer wrong.so
    expect_status 1
    expect_in "$STDOUT" "but CFI has cfa=r11+32784" "; 5 contradict the CFI"
}

test_so_is_a_cfa_that_wraps_around_the_address_space() {
    need_amd64
    cat >far.s <<'END'
    .type far, @function
far:
    .cfi_startproc
    movabs $0x7fffffffffffffff, %rax
    .cfi_def_cfa %rax, 8
    ret
    .cfi_endproc
    .size far, . - far
END
    build far.so ./far.s -shared -nostdlib
    run corewind infer far.so
    expect_status 1
    expect_in "$STDOUT" "but CFI has cfa=rax+8" "; 1 contradict the CFI"
}

test_code_that_is_not_understood_gets_no_rule() {
    need_amd64
    build riddles.so riddles_amd64.s -shared -nostdlib
    expect_equal "none: no rule" "$(rule_at riddles.so disagrees 7)"
    expect_equal "inferred: cfa=rsp+8 ra=[cfa-8]" "$(rule_at riddles.so loses_stack)"
    expect_equal "none: no rule" "$(rule_at riddles.so loses_stack 3)"
    expect_equal "none: no rule" "$(rule_at riddles.so uses_foreign_frame)"
    expect_equal "none: no rule" "$(rule_at riddles.so in_popping_loop)"
    expect_equal "none: no rule" "$(rule_at riddles.so in_popping_loop 4)"
    expect_equal "none: no rule" "$(rule_at riddles.so in_popping_loop -5)"
}

test_a_target_of_a_jump_with_no_frame_is_not_taken_for_a_landing_pad() {
    need_amd64
    build riddles.so riddles_amd64.s -shared -nostdlib
    expect_equal "inferred: cfa=rsp+24 ra=[cfa-8]" "$(rule_at riddles.so frameless_goto 8)"
    expect_equal "none: no rule" "$(rule_at riddles.so target_with_no_frame)"
}

test_code_that_two_functions_share_with_different_frames_gets_no_rule() {
    need_amd64
    build riddles.so riddles_amd64.s -shared -nostdlib
    expect_equal "inferred: cfa=rsp+16 ra=[cfa-8]" "$(rule_at riddles.so small_frame 4)"
    expect_equal "inferred: cfa=rsp+48 ra=[cfa-8]" "$(rule_at riddles.so large_frame 4)"
    expect_equal "none: no rule" "$(rule_at riddles.so shared_tail)"
}

# As glibc's __memcpy_chk falls into memcpy. Padding after a call that ends a function never runs.
test_padding_between_unwind_data_has_a_rule_if_it_runs() {
    need_amd64
    cat >padded.s <<'END'
    .cfi_startproc
    cmp %rdx, %rcx
    jb fails
    .cfi_endproc
runs:
    .p2align 4
    .cfi_startproc
    ret
    .cfi_endproc
    .p2align 4
fails:
    .cfi_startproc
    push %rax
    .cfi_adjust_cfa_offset 8
    call *%rdi
    .cfi_endproc
never_runs:
    .p2align 4
    .cfi_startproc
    ret
    .cfi_endproc
END
    build padded.so ./padded.s -shared -nostdlib
    expect_equal "inferred: cfa=rsp+8 ra=[cfa-8]" "$(rule_at padded.so runs)"
    expect_equal "none: no rule" "$(rule_at padded.so never_runs)"
}

test_a_subroutine_may_spoil_a_register_that_its_caller_has_saved() {
    need_amd64
    printf '%s\n' '.type outer, @function' 'outer: push %rbp' 'call 1f' 'back: pop %rbp' ret \
        '1: xor %ebp, %ebp' ret >spoils.s
    build spoils.so ./spoils.s -shared -nostdlib
    expect_equal "inferred: cfa=rsp+16 ra=[cfa-8] rbp=[cfa-16]" "$(rule_at spoils.so back)"
}

# Its landing pads follow calls that throw, and have other registers saved than those calls.
test_the_arm64_cxx_library_agrees_with_its_cfi() {
    need aarch64-linux-gnu-gcc
    expect_inferred "$(aarch64-linux-gnu-gcc -print-file-name=libstdc++.so.6)" 99
}

test_after_clone_the_result_tells_parent_from_child() {
    need_amd64
    build riddles.so riddles_amd64.s -shared -nostdlib
    expect_equal "inferred: cfa=rsp+8 ra=[cfa-8]" "$(rule_at riddles.so like_clone 5)"
    expect_equal "inferred: cfa=rsp+8 ra=[cfa-8] or bottom, if rax is 0" "$(rule_at riddles.so like_clone 9)"
    expect_equal "inferred: bottom of the stack" "$(rule_at riddles.so like_clone 11)"
    expect_equal "inferred: cfa=rsp+8 ra=[cfa-8]" "$(rule_at riddles.so like_clone 14)"
}

# Unwind data may end just before the system call, as glibc's does, or just after it. What follows
# would pass for a function.
test_so_it_does_where_clones_unwind_data_ends_and_there_are_no_symbols() {
    local name
    need_amd64
    build named.so clone3_amd64.s -shared -nostdlib
    strip -o bare.so named.so
    for name in ends_before ends_after; do
        run corewind table bare.so --at "$(nm named.so | awk -v name="$name" '$3 == name { print "0x" $1 }')"
        expect_in "$STDOUT" "or bottom, if rax is 0"
    done
}

test_the_table_has_inferred_rows_only_when_asked() {
    need_amd64
    build riddles.so riddles_amd64.s -shared -nostdlib
    run corewind table riddles.so --stats --json
    expect_json '.files[0].covered_bytes' 0
    run corewind table riddles.so --stats --infer --json
    expect_json '.files[0] | .covered_bytes > 0 and .covered_bytes == .inferred_bytes' true
}

# The sources of corewind's own decoder are varied enough, with switches and large frames.
test_stripped_code_from_gcc_agrees_with_its_cfi_at_every_level() {
    local compiler flags
    for compiler in x86_64-linux-gnu-gcc aarch64-linux-gnu-gcc; do
        need "$compiler"
        for flags in -O0 -Os "-O2 -fstack-clash-protection -fstack-protector-all"; do
            # shellcheck disable=SC2086 # The flags are words.
            "$compiler" $flags -shared -fPIC -s -D_GNU_SOURCE -I"$ROOT" -I"$ROOT/emu" \
                "$ROOT"/emu/code/machine.c "$ROOT"/emu/base/{vector,alloc,text,reader,error}.c \
                "$PROGRAMS/varied.c" -o library.so
            expect_inferred library.so 99
        done
    done
}

test_both_math_libraries_agree_with_their_cfi() {
    local compiler
    for compiler in x86_64-linux-gnu-gcc aarch64-linux-gnu-gcc; do
        need "$compiler"
        expect_inferred "$("$compiler" -print-file-name=libm.so.6)" 99
    done
}

# expect_every_step_right SWEEP-ARGUMENT...
expect_every_step_right() {
    run corewind sweep --json "$@"
    expect_json '[.failures[] | "\(.verdict) in \(.module) \(.function)"]' '[]'
    expect_json '.steps > 20000 and .right == .steps' true
}

test_stripped_static_musl_is_right_from_first_instruction_to_exit() {
    need_amd64
    need musl-gcc
    musl-gcc -O2 -static -s -fno-asynchronous-unwind-tables "$PROGRAMS/varied.c" -o varied
    expect_every_step_right -- ./varied
}

test_dynamic_musl_is_right_through_the_loaders_hand_over() {
    need_amd64
    need musl-gcc
    echo 'int main(void) { return 0; }' >empty.c
    musl-gcc -O2 -s empty.c -o empty
    expect_every_step_right -- ./empty
}

test_glibcs_loader_crt_code_and_llds_plt_are_right_at_every_step() {
    need_amd64
    need ld.lld
    echo 'int puts(const char *); int main(void) { return puts("") < 0; }' >hello.c
    build hello ./hello.c -s -fuse-ld=lld -Wl,-z,lazy
    expect_every_step_right -- ./hello
}

# The header has pushed r11 and then the link map.
test_molds_plt_header_is_reached_through_an_unbound_slot() {
    need_amd64
    need mold
    echo 'int puts(const char *); int main(void) { return puts("") < 0; }' >hello.c
    build hello ./hello.c -fuse-ld=mold -Wl,-z,lazy
    local jump
    jump=$(objdump -d -j .plt hello | awk '/jmp/ { print "0x" $1; exit }' | tr -d :)
    run corewind table hello --at "$jump"
    expect_in "$STDOUT" "inferred      cfa=rsp+24 ra=[cfa-8]"
}

test_a_caller_is_right_after_its_callee_has_popped_the_arguments() {
    need_amd64
    need clang
    local frames
    for frames in -fomit-frame-pointer -fno-omit-frame-pointer; do
        clang -O2 "$frames" -fno-asynchronous-unwind-tables -static -nostdlib -o program \
            "$PROGRAMS/pops_arguments.c"
        run corewind sweep --json -- ./program
        expect_json '[.wrong, .unknown, .right > 20]' '[0,0,true]'
        expect_json '[.failures[].function] - ["with_one", "with_many"]' '[]'
    done
}

test_a_tail_call_shows_that_a_callee_behind_a_pointer_has_popped_its_arguments() {
    need_amd64
    cat >program.c <<'END'
void pops(void), leaves(void);
__attribute__((noipa)) void leaf(void) {}
void (*volatile first)(void) = pops, (*volatile last)(void) = leaf;
__asm__(".text\npops: .cfi_startproc\nret $16\n.cfi_endproc\n"
        ".type leaves, @function\nleaves: sub $40, %rsp\ncall *first(%rip)\nsub $16, %rsp\n"
        "call leaf\nadd $40, %rsp\njmp *last(%rip)\n.size leaves, . - leaves");
__attribute__((noipa)) void skipped(void) { leaves(); }
int main(void) { skipped(); }
END
    gcc -O1 -o program program.c
    run corewind sweep --json --from main --limit 20 -- ./program
    expect_json '[.wrong, .unknown, (.failures | map(.function) | unique)]' '[0,0,["leaves"]]'
}

run_tests "$@"
