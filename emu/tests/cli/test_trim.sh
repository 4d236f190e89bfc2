#!/usr/bin/env bash
# `trim` and `new --trim`: what is kept, what is gone, and that a failure changes nothing.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

export SECRET=prefix-environment-value
readonly ARGUMENT=argument-of-the-program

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

# expect_secrets_gone STACK DUMPER [FLAG]...
expect_secrets_gone() {
    build secrets secrets.c "${@:3}"
    start ./secrets "$1" "$ARGUMENT"
    local from=(--pid "$pid")
    if [[ $2 != pid ]]; then
        "core_by_$2" dump
        from=(--core dump)
    fi
    corewind new -o case.json --allow-incomplete "${from[@]}"
    core_of case.json >whole
    expect_in whole "$ARGUMENT" environment-value heap-only-secret
    corewind trim case.json
    core_of case.json >trimmed
    expect_not_in trimmed argument-of the-program prefix-env ment-value heap-only-secret
    expect_in trimmed local-stays
    expect_sound_trim case.json "inner hold"
}

test_secrets_are_gone_from_a_kernel_core() { expect_secrets_gone main kernel; }
test_secrets_are_gone_from_a_gcore_core_with_threads() { expect_secrets_gone thread gcore; }
test_secrets_are_gone_from_a_live_process_with_threads() { expect_secrets_gone thread pid; }
test_the_heap_around_an_alternate_stack_is_gone() { expect_secrets_gone alternate pid; }
test_the_heap_around_a_coroutine_is_gone() { expect_secrets_gone coroutine pid; }
test_the_heap_below_static_tls_is_gone() { expect_secrets_gone coroutine kernel -static; }

# For each value of a return address's low byte, one argument goes on with just that byte.
test_a_copy_that_runs_into_a_return_address_does_not_damage_it() {
    cat >edge.c <<'END'
#include <string.h>
#include "ready.h"
FRAME void inner(void) {
    void **slot = __builtin_frame_address(0);
    while (*slot != __builtin_return_address(0)) slot++;
    memcpy(slot - 1, "abcdefgh", 8);
    announce_and_wait();
}
int main(void) { inner(); }
END
    build edge ./edge.c -fomit-frame-pointer
    local byte arguments=()
    for byte in {1..255}; do
        printf -v 'arguments[byte]' 'abcdefgh%b' "\\x$(printf %02x "$byte")"
    done
    start ./edge "${arguments[@]}"
    corewind new --trim -o case.json --pid "$pid"
    core_of case.json >trimmed
    expect_not_in trimmed abcdefgh
    expect_sound_trim case.json "inner main"
}

test_a_failed_proof_leaves_the_case_and_the_store_as_they_were() {
    build secrets secrets.c
    start ./secrets argument "$ARGUMENT" "$(printf '%070000d' 0)"
    corewind new -o case.json --allow-incomplete --pid "$pid"
    cp case.json before.json
    local blobs=(coredumps/store/*)
    run corewind trim case.json
    expect_error "trimming would change thread $pid"
    expect_same_file before.json case.json
    expect_equal "${blobs[*]}" "$(echo coredumps/store/*)"
}

test_two_cases_share_one_trimmed_libc() {
    local name
    for name in chain threads; do
        build "$name" "$name.c"
        start "./$name"
        corewind new --trim -o "$name.json" --pid "$pid"
    done
    module_ref chain.json libc.so.6
    expect_equal "$(module_ref chain.json libc.so.6)" "$(module_ref threads.json libc.so.6)"
}

test_gdb_and_readelf_open_the_trimmed_files() {
    need gdb
    build chain chain.c
    start ./chain
    corewind new --trim -o case.json --pid "$pid"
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
    run corewind new --trim --json -o case.json --core dump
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
    corewind new --trim -o case.json --pid "$pid"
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
    corewind new --trim -o case.json --pid "$pid"
    expect_sound_trim case.json "inner outer main"
}

test_a_debug_file_with_the_unwind_data_is_trimmed() {
    build chain chain.c -g -fno-asynchronous-unwind-tables -fno-unwind-tables
    objcopy --only-keep-debug chain chain.debug
    objcopy --strip-all --add-gnu-debuglink=chain.debug chain
    start ./chain
    corewind new --trim -o case.json --pid "$pid"
    rm chain chain.debug
    expect_sound_trim case.json "inner outer main"
}

test_a_module_that_is_only_in_memory_is_trimmed() {
    build chain chain.c -rdynamic
    start ./chain
    rm chain
    corewind new --trim -o case.json --pid "$pid"
    expect_sound_trim case.json "inner outer main"
}

run_tests "$@"
