#!/usr/bin/env bash
# Finding the files that a process ran, and refusing other builds of them.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

WHOLE_STACK="pause library_private library_entry main"

# build_library OUTPUT [FLAG]...
build_library() {
    build "$1" library.c -shared -fPIC "${@:2}"
}

# start_library_user [LIBRARY_FLAG]...
start_library_user() {
    build_library libwait.so "$@"
    build user library_user.c -L. -lwait -Wl,-rpath,"$PWD"
    start ./user
}

# Leaves a core of a program whose library has since moved to elsewhere/.
dump_and_move_library() {
    start_library_user "$@"
    core_by_gcore core
    mkdir elsewhere
    mv libwait.so elsewhere
}

# The library's source makes a program too, with library_user.c.
dump_and_move_program() {
    build program library_user.c "$PROGRAMS/library.c"
    start ./program
    core_by_gcore core
    mv program moved
}

expect_whole_stack() {
    run corewind unwind --json "$@"
    expect_status 0
    expect_stderr ""
    expect_names "$WHOLE_STACK"
}

# The stack stops at the first frame in the module, which gets no name.
expect_module_unused() {
    run corewind unwind --json "$@"
    expect_status 1
    expect_json '.threads[0] | [.names, .end]' '[["pause",null],"missing_module"]'
}

test_a_missing_program_is_named_with_the_flag_that_supplies_it() {
    dump_and_move_program
    expect_module_unused core
    expect_in "$STDERR" "$PWD/program is missing" --exe
    expect_whole_stack core --exe moved
    expect_json '.threads[0].frames[1] | split("+")[0]' program
}

test_a_missing_library_is_named_with_the_flags_that_supply_it() {
    dump_and_move_library
    expect_module_unused core
    expect_in "$STDERR" "$PWD/libwait.so is missing" --sysroot --module-dir
}

test_a_module_directory_is_searched_by_build_id_before_name() {
    dump_and_move_library
    mkdir -p first second/deep
    build_library first/libwait.so -Wl,--build-id=0x0123456789abcdef
    mv elsewhere/libwait.so second/deep/renamed
    expect_whole_stack core --module-dir first --module-dir second
}

test_a_module_without_a_build_id_is_found_by_name() {
    dump_and_move_library -Wl,--build-id=none
    expect_whole_stack core --module-dir elsewhere
    mv elsewhere/libwait.so elsewhere/renamed
    expect_module_unused core --module-dir elsewhere
}

test_a_sysroot_stands_for_the_root_even_in_absolute_links() {
    start_library_user
    core_by_gcore core
    mkdir root
    awk '$6 ~ /^\// { print $6 }' "/proc/$pid/maps" | sort -u | xargs cp --parents -t root
    rm user libwait.so
    expect_whole_stack core --sysroot root
    mv "root$PWD/libwait.so" root/real.so
    ln -s /real.so "root$PWD/libwait.so"
    expect_whole_stack core --sysroot root
}

test_another_build_of_a_library_is_named_and_never_used() {
    dump_and_move_library
    build_library libwait.so -Wl,--build-id=0x0123456789abcdef0123456789abcdef01234567
    expect_module_unused core
    expect_in "$STDERR" "$PWD/libwait.so" 0123456789abcdef0123456789abcdef01234567 \
        "$(build_id elsewhere/libwait.so)" --module-dir
}

test_another_build_is_noticed_without_a_build_id() {
    dump_and_move_library -Wl,--build-id=none
    build_library libwait.so -Wl,--build-id=none -O0
    expect_module_unused core
    expect_in "$STDERR" "$PWD/libwait.so" --module-dir
}

test_a_wrong_exe_is_named_even_though_the_right_one_is_in_place() {
    dump_and_move_program
    mv moved program
    build other chain.c
    expect_module_unused core --exe other
    expect_in "$STDERR" "other has build id $(build_id other)" --exe
}

# A small program's unwind data shares a page with its relocated data, so every core has it.
test_another_build_is_named_even_if_the_core_has_the_unwind_data() {
    build chain chain.c
    start ./chain
    core_by_gcore core
    rm chain
    build chain chain.c -O0
    run corewind unwind --json core
    expect_names "pause -"
    expect_in "$STDERR" "$PWD/chain has build id $(build_id chain)" --exe
}

test_a_missing_program_is_named_if_the_core_has_only_part_of_it() {
    build chain chain.c
    start ./chain
    core_by_kernel core
    rm chain
    run corewind unwind core
    expect_in "$STDERR" "$PWD/chain is missing" --exe
}

# expect_deleted_library_read ARGUMENT...: .symtab is not loaded, so only exported names remain.
expect_deleted_library_read() {
    run corewind unwind --json "$@"
    expect_status 0
    expect_names "library_entry main"
    expect_json '.threads[0].frames[1] | split("+")[0]' libwait.so
}

test_a_deleted_library_is_read_from_a_gcore() {
    start_library_user
    rm libwait.so
    core_by_gcore core
    expect_deleted_library_read core
    expect_stderr ""
}

test_a_deleted_library_is_read_from_a_kernel_core_that_has_mapped_files() {
    start_library_user
    rm libwait.so
    echo 0x37 >"/proc/$pid/coredump_filter" # See core(5).
    core_by_kernel core
    expect_deleted_library_read core
    expect_stderr ""
}

test_a_deleted_library_that_the_kernel_left_out_can_be_supplied() {
    start_library_user
    mkdir kept
    cp libwait.so kept
    rm libwait.so
    echo 0x33 >"/proc/$pid/coredump_filter"
    core_by_kernel core
    expect_module_unused core
    expect_in "$STDERR" "libwait.so (deleted) is missing" --module-dir
    expect_whole_stack core --module-dir kept
}

test_a_deleted_library_is_read_from_the_process_and_kept_in_its_case() {
    start_library_user
    rm libwait.so
    expect_deleted_library_read --pid "$pid"
    expect_stderr ""
    corewind new --pid "$pid" -o case.json
    expect_deleted_library_read case.json
}

test_a_library_upgraded_under_a_process_is_read_from_the_process() {
    start_library_user
    rm libwait.so
    build_library libwait.so -O0 -Dlibrary_entry=upgraded_entry
    expect_deleted_library_read --pid "$pid"
}

test_paths_with_spaces_newlines_and_stray_bytes_survive_in_a_case() {
    local name=$'a b\nc\xff'
    build "$name" library_user.c "$PROGRAMS/library.c"
    start "./$name"
    corewind new --pid "$pid" -o case.json
    rm "$name"
    expect_whole_stack case.json
    run corewind test case.json
    expect_status 0
}

test_a_module_option_that_names_nothing_is_an_error() {
    local option
    for option in --exe --sysroot --module-dir; do
        run corewind unwind "$ROOT/testdata/amd64/chain.json" "$option" nowhere
        expect_error "$option" nowhere
    done
}

run_tests "$@"
