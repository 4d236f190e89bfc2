#!/usr/bin/env bash
# Trimming: what is kept, what is gone, and that a refusal changes nothing. test_secrets.sh has more.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

core_of() {
    plain_blob "$(jq -r '."coredump-ref"' "$1")"
}

# module_ref CASE SUFFIX
module_ref() {
    jq -er --arg name "$2" '.modules[] | select(."local-path" | endswith($name)) | .ref' "$1"
}

# expect_sound_trim CASE NAMES: it passes, shows the names, and a second trim changes nothing.
expect_sound_trim() {
    corewind test "$1"
    run corewind unwind --json "$1"
    expect_names "$2"
    cp "$1" "$STATE/once"
    corewind trim "$1"
    expect_same_file "$STATE/once" "$1"
}

# words_of FILE: each distinct aligned word, in hex.
words_of() {
    od -An -v -w8 -tx8 "$1" | tr -d ' ' | sort -u
}

test_addresses_and_small_integers_stay_and_other_words_go() {
    cat >words.c <<'END'
#include <stdlib.h>
#include <sys/mman.h>
#include "ready.h"
int main(int argc, char **argv) {
    char *reserved = mmap(0, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *vast = mmap(0, 1L << 40, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    fprintf(stderr, "gone %016lx\n", (long)vast + 4099);
    char *volatile into_vast = vast + 4099;
    volatile long kept[] = {65534 + argc, -65534 - argc, (long)malloc(9) + 3, (long)main + 1};
    volatile long gone[] = {65535 + argc, -65535 - argc, (long)reserved + 4099, (long)main + (1L << 62)};
    for (int i = 0; i < 4; i++)
        fprintf(stderr, "kept %016lx\ngone %016lx\n", kept[i], gone[i]);
    announce_and_wait();
}
END
    build words ./words.c
    start ./words 2>listed
    corewind new --no-trim -o case.json --pid "$pid"
    core_of case.json >whole
    corewind trim case.json
    core_of case.json >trimmed
    expect_equal 9 "$(words_of whole | grep -cxFf <(cut -c6- listed))"
    expect_equal "$(sed -n 's/^kept //p' listed | sort)" \
        "$(words_of trimmed | grep -xFf <(cut -c6- listed))"
}

# Its unwind data has the return address in r12, where there is only garbage.
test_a_register_that_the_walk_used_stays_and_another_goes() {
    cat >used.s <<'END'
    .globl _start
_start:
    .cfi_startproc
    .cfi_undefined rip
    call inner
    .cfi_endproc
inner:
    .cfi_startproc
    .cfi_register rip, r12
    movabs $0x4444444444444444, %r12
    movabs $0x5555555555555555, %r13
    ud2
    .cfi_endproc
END
    need x86_64-linux-gnu-gcc
    x86_64-linux-gnu-gcc -nostdlib -static -o used used.s
    sysroot=/ core_by_qemu dump x86_64 ./used
    expect_in dump DDDDDDDD UUUUUUUU
    corewind new --allow-incomplete -o case.json --core dump
    expect_in case.json bad_return_address
    core_of case.json >trimmed
    expect_in trimmed DDDDDDDD
    expect_not_in trimmed UUUUUUUU
}

# expect_refusal FILTER TEXT: trim and export refuse the case as that jq filter leaves it.
expect_refusal() {
    build chain chain.c
    start ./chain
    corewind new --no-trim -o case.json --pid "$pid"
    edit_json case.json "$1"
    cp case.json before.json
    local blobs=(coredumps/store/*)
    run corewind trim case.json
    expect_error case.json "$2" --no-trim
    run corewind export case.json -o bug.tar
    expect_error case.json "$2" --no-trim
    [[ ! -e bug.tar ]] || fail "a bundle was written"
    expect_same_file before.json case.json
    expect_equal "${blobs[*]}" "$(echo coredumps/store/*)"
    corewind export --no-trim case.json -o bug.tar
}

test_a_skipped_case_is_refused() {
    expect_refusal '.skip = "not yet"' "not yet"
}

test_a_case_of_a_runtime_that_is_not_unwound_is_refused() {
    expect_refusal '.runtimes = ["dotnet"]' dotnet
}

test_a_case_whose_runtime_frames_are_not_found_is_refused() {
    expect_refusal '.threads[0].frames[1] = "f+1 in a.py:2"' "frames are not found"
}

test_export_leaves_the_case_and_the_store_as_they_were() {
    build chain chain.c
    start ./chain
    corewind new --no-trim -o project/case.json --pid "$pid"
    cp -r project before
    corewind export project/case.json -o bug.tar
    diff -r before project
    corewind trim project/case.json
    tar -xOf bug.tar --wildcards '*.json' >exported.json
    expect_same_file project/case.json exported.json
}

test_trim_and_no_trim_exclude_each_other() {
    run corewind new --trim --no-trim --core core
    expect_error --trim --no-trim
    run corewind export --trim --no-trim case.json -o bug.tar
    expect_error --trim --no-trim
}

test_two_cases_share_one_trimmed_libc() {
    local name
    for name in chain threads; do
        build "$name" "$name.c"
        start "./$name"
        corewind new -o "$name.json" --pid "$pid"
    done
    module_ref chain.json libc.so.6
    expect_equal "$(module_ref chain.json libc.so.6)" "$(module_ref threads.json libc.so.6)"
}

test_gdb_and_readelf_open_the_trimmed_files() {
    need gdb
    build chain chain.c
    start ./chain
    corewind new -o case.json --pid "$pid"
    core_of case.json >core
    plain_blob "$(module_ref case.json /chain)" >module
    run readelf -hlSnsW core module
    expect_status 0
    expect_stderr ""
    run gdb -nx -batch -ex "info address outer" -ex "info threads" module core
    expect_in "$STDOUT" 'Symbol "outer" is at' "LWP $pid"
}

test_the_sizes_are_those_of_the_plain_cores() {
    build chain chain.c
    start ./chain
    core_by_gcore dump
    run corewind new --json -o case.json --core dump
    local size
    size=$(core_of case.json | wc -c)
    expect_json '[.core_before, .core_after]' "[$(wc -c <dump),$size]"
    expect_json '.modules_after < .modules_before / 2' true
    run corewind trim case.json
    expect_in "$STDOUT" "$size -> "
}

test_dropped_unwind_data_is_a_named_error() {
    build chain chain.c
    start ./chain
    corewind new -o case.json --pid "$pid"
    core_by_gcore dump
    plain_blob "$(module_ref case.json /chain)" >module
    # Takes .eh_frame out of the trailer's list, and leaves its bytes in the file.
    python3 - "$(readelf -SW module | sed -n 's/.* \.eh_frame  *[A-Z_0-9]*  *[^ ]* \([^ ]*\).*/\1/p')" <<'END'
import struct, sys
data, cut = bytearray(open("module", "rb").read()), int(sys.argv[1], 16)
ranges, functions = struct.unpack_from("<QQ", data, len(data) - 24)
for i in range(ranges):
    at = len(data) - 24 - 16 * (ranges + functions - i)
    start, end = struct.unpack_from("<QQ", data, at)
    if start <= cut < end:
        struct.pack_into("<QQ", data, at, start, cut)
open("module", "wb").write(data)
END
    run corewind unwind --json --exe module dump
    expect_json '.threads[0].end' missing_data
}

test_a_module_without_section_headers_is_trimmed() {
    build chain chain.c -rdynamic
    drop_section_headers chain
    start ./chain
    corewind new -o case.json --pid "$pid"
    expect_sound_trim case.json "inner outer main"
}

test_a_debug_file_with_the_unwind_data_is_trimmed() {
    build chain chain.c -g -fno-asynchronous-unwind-tables -fno-unwind-tables
    objcopy --only-keep-debug chain chain.debug
    objcopy --strip-all --add-gnu-debuglink=chain.debug chain
    start ./chain
    corewind new -o case.json --pid "$pid"
    rm chain chain.debug
    expect_sound_trim case.json "inner outer main"
}

test_a_module_that_is_only_in_memory_is_trimmed() {
    build chain chain.c -rdynamic
    start ./chain
    rm chain
    corewind new -o case.json --pid "$pid"
    expect_sound_trim case.json "inner outer main"
}

run_tests "$@"
