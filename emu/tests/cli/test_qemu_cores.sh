#!/usr/bin/env bash
# Cores from qemu-user, which have no NT_FILE note and on arm64 no ELF header pages.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

expect_both_threads() {
    expect_status 0
    expect_names "abort handler"
    expect_names "interrupted main"
    expect_json '.threads[1].names[0]' spin
}

# expect_unwound ARCH [FLAG]...: as a core, as a case, and trimmed.
expect_unwound() {
    build_for "$1" aborts aborts.c "${@:2}"
    core_by_qemu dump "$1" ./aborts
    run corewind unwind --json --sysroot "$sysroot" dump
    expect_both_threads
    corewind new -o case.json --sysroot "$sysroot" --core dump
    rm aborts
    corewind test case.json
    corewind trim case.json
    run corewind unwind --json case.json
    expect_both_threads
}

test_arm64_pie_is_unwound() { expect_unwound aarch64 -pie; }
test_arm64_fixed_address_program_is_unwound() { expect_unwound aarch64 -no-pie; }
test_arm64_static_program_is_unwound() { expect_unwound aarch64 -static; }
test_arm64_static_pie_is_unwound() { expect_unwound aarch64 -static-pie; }
test_amd64_pie_is_unwound() { expect_unwound x86_64 -pie; }
test_amd64_static_program_is_unwound() { expect_unwound x86_64 -static; }

# expect_other_build_refused FLAG: the builds differ by a few instructions after the entry point.
expect_other_build_refused() {
    build_for aarch64 aborts aborts.c "$1"
    core_by_qemu dump aarch64 ./aborts
    mv aborts moved
    build_for aarch64 aborts aborts.c "$1" -DOTHER_BUILD
    run corewind unwind --json --sysroot "$sysroot" dump
    expect_status 1
    expect_in "$STDERR" "than the build that the process ran" --exe
    expect_json '.threads[1].end' missing_module
    run corewind unwind --json --sysroot "$sysroot" --exe moved dump
    expect_both_threads
}

test_another_build_of_a_pie_is_refused() { expect_other_build_refused -pie; }
test_another_build_of_a_static_program_is_refused() { expect_other_build_refused -static; }

test_another_library_of_the_same_name_is_refused() {
    build_for aarch64 aborts aborts.c
    core_by_qemu dump aarch64 ./aborts
    mkdir wrong
    cp "$(aarch64-linux-gnu-gcc -print-file-name=libm.so.6)" wrong/libc.so.6
    run corewind unwind --json --sysroot "$sysroot" --module-dir wrong dump
    expect_both_threads
}

run_tests "$@"
