#!/usr/bin/env bash
# Libraries that are loaded on first use.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# expect_loaded NAMES COMMAND...: it loads these of the libraries, and no other.
expect_loaded() {
    LD_DEBUG=files run "${@:2}"
    expect_status 0
    expect_equal "$1" "$(grep -oE 'file=lib(archive|bpf|capstone|curl|dw|expat|nettle|zstd|Zydis)\.' "$STDERR" |
        sed 's/file=lib//;s/\.$//' | sort -u | xargs)"
}

# without SONAME COMMAND...: the loader finds a file of that name that is no library.
without() {
    mkdir -p "$STATE/$1"
    : >"$STATE/$1/$1"
    LD_LIBRARY_PATH=$STATE/$1 "${@:2}"
}

test_a_plain_core_needs_only_the_decoder_that_audits_it() {
    local -A decoder=([x86_64]=Zydis)
    build chain chain.c
    start ./chain
    core_by_gcore dump
    expect_loaded "${decoder[$(uname -m)]:-}" corewind unwind --no-names dump
    expect_loaded "" corewind unwind --trust-cfi --no-names dump
}

test_a_case_needs_only_those_of_its_blobs() {
    expect_loaded "nettle zstd" corewind test "$ROOT/testdata/arm64/signal.json"
}

test_one_that_may_not_be_executed_is_no_lack_of_memory() {
    unshare -rm true 2>/dev/null || skip "this user may not make a mount namespace"
    mkdir closed
    # shellcheck disable=SC2016 # The inner shell expands them.
    run unshare -rm sh -c 'mount -t tmpfs -o noexec none closed && cp "$1" closed &&
        LD_LIBRARY_PATH=closed "$2" unwind "$3"' - \
        "$(gcc -print-file-name=libzstd.so.1)" "$COREWIND" "$ROOT/testdata/arm64/signal.json"
    expect_error "libzstd.so.1: failed to map"
}

test_a_missing_one_is_an_error_that_names_its_package() {
    local case=$ROOT/testdata/arm64/signal.json
    run without libzstd.so.1 corewind unwind "$case"
    expect_error libzstd.so.1 "install libzstd1"
    run without libnettle.so.8 corewind test --shard 1/2 "$case"
    expect_error libnettle.so.8 "install libnettle8"
    run without libarchive.so.13 corewind export "$case" -o bundle.tar
    expect_error libarchive.so.13 "install libarchive13"
}

test_a_compressed_bundle_is_not_taken_for_something_else_without_libarchive() {
    corewind export "$ROOT/testdata/arm64/signal.json" -o bundle.tar
    gzip bundle.tar
    run without libarchive.so.13 corewind unwind bundle.tar.gz
    expect_error bundle.tar.gz "install libarchive13"
}

test_cpp_names_need_no_cpp_library() {
    build classes classes.cc
    start ./classes
    run without libstdc++.so.6 corewind unwind --json --pid "$pid"
    expect_status 0
    expect_json '.threads[0].names[1]' "shop::Queue<int>::wait(int, char const*) const"
}

test_a_push_that_cannot_check_its_blobs_could_not_run() {
    run without libzstd.so.1 corewind store push --remote remote "$ROOT/testdata/arm64/signal.json"
    expect_error "install libzstd1"
}

test_a_blob_that_cannot_be_hashed_does_not_pass() {
    run without libnettle.so.8 corewind test "$ROOT/testdata/arm64/signal.json"
    expect_status 2
    cat "$STDOUT" "$STDERR" >said
    expect_in said "install libnettle8"
}

test_a_blob_that_cannot_be_checked_is_not_called_damaged() {
    run without libzstd.so.1 corewind store verify --json "$ROOT/testdata/arm64/signal.json"
    expect_error "install libzstd1"
    expect_not_in "$STDOUT" damaged
}

test_unwind_data_that_cannot_be_unpacked_is_an_error() {
    need objcopy
    build chain chain.c -g -fno-asynchronous-unwind-tables
    objcopy --compress-debug-sections=zstd chain || skip "this objcopy has no zstd"
    start ./chain
    core_by_gcore dump
    run without libzstd.so.1 corewind unwind dump
    expect_error "chain: .debug_frame: " "install libzstd1"
    run without libzstd.so.1 corewind table --stats chain
    expect_error "chain: .debug_frame: " "install libzstd1"
}

test_a_core_is_not_taken_on_trust_without_a_decoder() {
    [[ $(uname -m) == x86_64 ]] || skip "only x86-64's decoder is a library"
    build chain chain.c
    start ./chain
    core_by_gcore dump
    run without "$(zydis_soname)" corewind unwind dump
    expect_error "install libzydis4"
}

test_an_entry_stub_does_not_keep_its_wrong_cfi_without_a_decoder() {
    need x86_64-linux-gnu-gcc
    x86_64-linux-gnu-gcc -nostdlib -static -o program -x assembler - <<<".globl _start
        _start: .cfi_startproc; xor %ebp, %ebp; mov %rsp, %rdi; call main; hlt; .cfi_endproc
        main: jmp main"
    run without "$(zydis_soname)" corewind table program
    expect_error "install libzydis4"
}

# The sanitizers' own library needs libstdc++.
[[ -z ${COREWIND_SANITIZE:-} ]] || unset -f test_cpp_names_need_no_cpp_library

run_tests "$@"
