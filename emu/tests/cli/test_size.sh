#!/usr/bin/env bash
# Very deep stacks, and very many libraries, threads and rows.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# count_named NAME: how many frames of all threads have it.
count_named() {
    jq --arg name "$1" '[.threads[].names[] | select(. == $name)] | length' "$STDOUT"
}

# expect_depth N OPTION...: for a stack with N frames of recurse.
expect_depth() {
    run corewind unwind --json "${@:2}"
    if (($1 <= 1000)); then
        expect_status 0
        expect_equal "$1" "$(count_named recurse)"
        expect_names "recurse main"
    else
        expect_status 1
        expect_json '.threads[0] | [.end, (.frames | length), .names[-1]]' \
            '["truncated",1024,"recurse"]'
    fi
}

test_1000_frames_are_complete_and_5000_truncated() {
    build large large.c
    local depth
    for depth in 1000 5000; do
        start ./large deep "$depth"
        expect_depth "$depth" --pid "$pid"
    done
}

test_1000_frames_are_complete_and_5000_truncated_on_arm64() {
    build_for aarch64 large large.c
    local depth
    for depth in 1000 5000; do
        ABORT=1 core_by_qemu dump aarch64 ./large deep "$depth"
        expect_depth "$depth" --sysroot "$sysroot" dump
    done
}

# Each is over 1 MiB, the size from which corewind would like to keep a file open.
copy_500_libraries() {
    local i
    for i in {1..500}; do
        cp pass.so "lib$i.so"
    done
    truncate -s 1100K lib*.so
}

# expect_500_libraries OPTION...: as a trimmed case, with 256 descriptors.
expect_500_libraries() {
    ulimit -n 256
    corewind new --trim -o case.json "$@" 2>notes
    run corewind unwind --json case.json
    expect_status 0
    expect_equal 500 "$(count_named pass)"
    expect_json '[.threads[0].frames[] | select(test("^lib[0-9]")) | ltrimstr("lib") |
        split(".")[0] | tonumber] == [range(1; 501)]' true
}

test_a_stack_through_500_libraries_is_complete() {
    build large large.c
    build pass.so pass.c -shared -fPIC
    copy_500_libraries
    start ./large libraries 500
    expect_500_libraries --pid "$pid"
}

test_a_stack_through_500_libraries_is_complete_on_arm64() {
    build_for aarch64 large large.c
    build_for aarch64 pass.so pass.c -shared -fPIC -Wl,-z,max-page-size=4096
    copy_500_libraries
    ABORT=1 core_by_qemu dump aarch64 ./large libraries 500
    expect_500_libraries --sysroot "$sysroot" --core dump
}

test_10000_threads_are_complete() {
    build large large.c
    start ./large threads 10000
    corewind new --trim -o case.json --pid "$pid"
    finish "$pid"
    run corewind unwind --json case.json
    expect_status 0
    expect_json '.threads | length' 10000
    expect_equal 9999 "$(count_named idle)"
}

# 150 functions with a row for each of 20,000 frame sizes. `pass` follows them, so a stack
# goes through the table's last rows.
test_a_module_of_3_million_rows_and_20000_rules_is_unwound() {
    [[ $(uname -m) == x86_64 ]] || skip "the module is x86-64 assembly"
    python3 - >rows.s <<'END'
steps = b"".join(bytes([0x41, 0x0E, n & 127 | 128, n >> 7 & 127 | 128, n >> 14])
                 for n in range(16, 160016, 8))
open("steps", "wb").write(steps)
for i in range(150):
    print(f""".text
f{i}: .fill 20001, 1, 0x90
.section .eh_frame, "a", @progbits
{'' if i else 'cie: .long 20, 0; .byte 1; .asciz "zR"; .byte 1, 0x78, 16, 1, 0x1b, 12, 7, 8, 0x90, 1, 0, 0'}
.long 2f - 1f
1: .long 1b - cie, f{i} - ., 20001; .byte 0; .incbin "steps"; .balign 4, 0
2:""")
print('.section .note.GNU-stack, "", @progbits')
END
    build large large.c
    build lib1.so ./rows.s "$PROGRAMS/pass.c" -shared -fPIC
    run corewind table --stats --json lib1.so
    expect_json '.files[0].rows | . >= 3000000 and . < 3002000' true
    local start
    start=$((16#$(nm lib1.so | awk '$3 == "f149" { print $1 }')))
    run corewind table lib1.so --at "$(printf 0x%x $((start + 20000)))"
    expect_in "$STDOUT" rsp+160008
    start ./large libraries 1
    run corewind unwind --json --pid "$pid"
    expect_status 0
    expect_names "enter_library pass enter_library main"
}

run_tests "$@"
