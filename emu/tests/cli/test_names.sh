#!/usr/bin/env bash
# Function names, and separate debug files.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# start_split_program LINKER_FLAG [OBJCOPY_FLAG]...: the program's own functions have names and
# unwind data only in hidden/chain.debug.
start_split_program() {
    need objcopy strip
    mkdir hidden
    build chain chain.c -g -fno-asynchronous-unwind-tables -fno-unwind-tables "$1"
    objcopy --only-keep-debug "${@:2}" chain hidden/chain.debug
    strip chain
    [[ $1 != *=none ]] || objcopy --add-gnu-debuglink=hidden/chain.debug chain
    start ./chain
}

start_with_build_id() {
    start_split_program -Wl,--build-id "$@"
}

start_with_debug_link() {
    start_split_program -Wl,--build-id=none "$@"
}

# expect_debug_file_used [OPTION]...
expect_debug_file_used() {
    run corewind unwind --json --pid "$pid" "$@"
    expect_status 0
    expect_names "pause inner outer main"
}

expect_no_debug_file_used() {
    run corewind unwind --json --pid "$pid" "$@"
    expect_json '.threads[0].names[1]' null
}

test_cpp_names_are_demangled() {
    build classes classes.cc
    start ./classes
    run corewind unwind --json --pid "$pid"
    expect_status 0
    expect_json '.threads[0].names[1]' "shop::Queue<int>::wait(int, char const*) const"
}

test_rust_names_are_demangled_without_their_hash() {
    # shellcheck disable=SC2016 # Rust spells its brackets so.
    local symbols=(
        '_ZN3job12Job$LT$T$GT$3run17h0123456789abcdefE.llvm.42' 'job::Job<T>::run'
        _RNvMCs1234_3jobINtB2_3JobmE5start '<job::Job<u32>>::start'
    )
    build chain chain.c
    objcopy --redefine-sym "inner=${symbols[0]}" --redefine-sym "outer=${symbols[2]}" chain
    start ./chain
    run corewind unwind --json --pid "$pid"
    expect_names "pause ${symbols[1]} ${symbols[3]} main"
}

# add_mini_debug FILE: strips ./chain, and gives it FILE as its .gnu_debugdata.
add_mini_debug() {
    objcopy --strip-all --add-section ".gnu_debugdata=$1" chain
}

test_names_are_read_from_gnu_debugdata_and_kept_by_a_case() {
    need xz
    build chain chain.c
    objcopy --only-keep-debug chain mini
    xz mini
    add_mini_debug mini.xz
    start ./chain
    expect_debug_file_used
    corewind new --pid "$pid" -o case.json
    run corewind unwind --json case.json
    expect_names "inner outer main"
}

test_damaged_gnu_debugdata_gets_a_note() {
    need xz
    build chain chain.c
    xz <chain >whole.xz
    head -c 500 whole.xz >cut.xz
    add_mini_debug cut.xz
    start ./chain
    expect_no_debug_file_used
    expect_stderr "corewind: /proc/$pid/root$PWD/chain: .gnu_debugdata: the compressed data is damaged"
}

test_a_runtime_that_is_not_unwound_gets_one_note() {
    need tclsh
    start tclsh <(echo 'puts ready; flush stdout; after 999999')
    run corewind unwind --pid "$pid"
    expect_status 0
    expect_equal 1 "$(wc -l <"$STDERR")"
    expect_in "$STDERR" "Tcl's frames are left out"
}

test_a_stripped_program_has_the_names_that_it_exports() {
    build chain chain.c -s -Wl,--export-dynamic-symbol=outer
    start ./chain
    run corewind unwind --json --pid "$pid"
    expect_status 0
    expect_names "pause - outer -"
}

test_no_names_gives_bare_frames() {
    run corewind unwind "$ROOT/testdata/amd64/chain.json"
    expect_in "$STDOUT" _start
    run corewind unwind --no-names "$ROOT/testdata/amd64/chain.json"
    expect_status 0
    expect_stdout "$(jq -r '.threads[] | "thread \(.lwp)",
        (.frames | to_entries[] | "     \(.key)  \(.value)")' "$ROOT/testdata/amd64/chain.json")"
}

test_a_debug_file_is_found_by_build_id_in_a_module_directory() {
    start_with_build_id
    expect_no_debug_file_used
    mv hidden/chain.debug hidden/any-name
    expect_debug_file_used --module-dir hidden
}

test_a_debug_file_is_found_by_build_id_under_the_sysroot() {
    local id
    start_with_build_id
    id=$(build_id chain)
    install -D hidden/chain.debug "root/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug"
    awk '$6 ~ /^\// { print $6 }' "/proc/$pid/maps" | sort -u | xargs cp --parents -t root
    expect_debug_file_used --sysroot root
}

test_a_debug_link_is_followed_to_each_place_that_gdb_searches() {
    start_with_debug_link
    expect_no_debug_file_used
    expect_debug_file_used --module-dir hidden
    mv hidden .debug
    expect_debug_file_used
    mv .debug/chain.debug .
    expect_debug_file_used
}

test_a_linked_file_with_another_checksum_is_not_used() {
    start_with_debug_link
    echo >>hidden/chain.debug
    expect_no_debug_file_used --module-dir hidden
}

test_a_compressed_debug_file_is_read() {
    start_with_build_id --compress-debug-sections=zlib-gabi
    readelf -SW hidden/chain.debug 2>/dev/null | grep -E '\.debug_frame .* C '
    expect_debug_file_used --module-dir hidden
}

test_a_debug_file_compressed_the_old_gnu_way_is_read() {
    start_with_debug_link --compress-debug-sections=zlib-gnu
    readelf -SW hidden/chain.debug 2>/dev/null | grep -F .zdebug_frame
    expect_debug_file_used --module-dir hidden
}

expect_case_to_outlive_the_files() {
    corewind new --pid "$pid" --module-dir hidden -o case.json
    finish "$pid"
    rm -r chain hidden
    run corewind test case.json
    expect_status 0
    run corewind unwind --json case.json
    expect_status 0
    expect_names "pause inner outer main"
}

test_a_case_keeps_a_debug_file_found_by_build_id() {
    start_with_build_id --compress-debug-sections
    expect_case_to_outlive_the_files
}

test_a_case_keeps_a_debug_file_found_by_debug_link() {
    start_with_debug_link
    expect_case_to_outlive_the_files
}

run_tests "$@"
