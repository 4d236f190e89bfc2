#!/usr/bin/env bash
# Telling a mapped file from others of its path: namesakes, and rebuilds that have no build id.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# build_once OUTPUT SOURCE [FLAG]...: as build, but the tests share the work.
build_once() {
    local built
    built=$SCRATCH/built-$(cksum <<<"${*:2}" | tr ' ' -)
    [[ -e $built ]] || build "$built" "${@:2}"
    cp "$built" "$1"
}

# build_twin OUTPUT [FLAG]...
build_twin() {
    build_once "$1" twin.c -shared -fPIC -Wl,--build-id=none "${@:2}"
}

# build_twins [FLAG]...: first.so and second.so, and the program that loads them.
build_twins() {
    build_twin first.so "$@"
    build_twin second.so -DSECOND "$@"
    build_once host loads_twins.c
}

# is_later_than FILE: a file that changed now would have a later time, by more than a clock tick.
is_later_than() {
    touch "$STATE/now"
    (($(date -r "$STATE/now" +%s%N) > $(date -r "$1" +%s%N) + 20000000))
}

# start_twin [HOW]: a process waits in the first build, which it has loaded as twin.so.
start_twin() {
    build_twins -Wl,-z,separate-code
    cmp -n 4096 first.so second.so # So the headers are no help.
    cp first.so twin.so
    start ./host "${1:-path}" "$PWD/twin.so"
    touch started
    wait_until is_later_than started
}

# dump_twin FILTER [HOW]: the same as a core. See core(5) for the filter.
dump_twin() {
    start_twin "${2:-path}"
    echo "$1" >"/proc/$pid/coredump_filter"
    core_by_kernel dump
    wait_until is_later_than dump
}

replace_by_rename() { cp second.so new.so && mv new.so twin.so; }
rewrite_in_place() { dd if=second.so of=twin.so conv=notrunc status=none; }

# As tar, dpkg and rsync do.
replace_with_an_old_time() { touch -d 2001-01-01 second.so && cp -p second.so twin.so; }

# Runs a command without what it takes to follow the links in /proc/PID/map_files.
UNPRIVILEGED=(env)
((EUID != 0)) || UNPRIVILEGED=(setpriv --bounding-set "-sys_admin,-checkpoint_restore")

need_map_files() {
    local links=("/proc/$$/map_files"/*)
    [[ -e ${links[0]} ]] || skip "following links in map_files needs CAP_SYS_ADMIN"
}

expect_first_build() {
    run corewind unwind --json "$@"
    expect_status 0
    expect_stderr ""
    expect_names "pause save_file twin_entry"
}

# Memory has the names of a library's exports, and of its other functions only by chance.
expect_read_from_memory() {
    expect_status 0
    expect_json '.threads[0].names | [.[1] // "save_file", .[2]]' '["save_file","twin_entry"]'
}

# expect_refused REASON ARGUMENT...
expect_refused() {
    run corewind unwind --json "${@:2}"
    expect_status 1
    expect_json '.threads[0] | [.names, .end]' '[["pause",null],"missing_module"]'
    expect_in "$STDERR" "twin.so is not used" "$1" --module-dir
}

# Rebuilds

test_a_core_is_not_given_a_later_rebuild() {
    dump_twin 0x33
    expect_first_build dump
    local replace
    for replace in rewrite_in_place replace_by_rename replace_with_an_old_time; do
        "$replace"
        expect_refused "was changed after the process mapped it" dump
    done
}

test_a_compressed_core_has_a_time_too() {
    need zstd
    dump_twin 0x33
    zstd -q dump
    expect_first_build dump.zst
    replace_by_rename
    expect_refused "was changed after the process mapped it" dump.zst
}

test_an_option_that_names_a_file_overrules_its_time() {
    dump_twin 0x33
    cp first.so twin.so
    touch host
    expect_refused "which overrule this doubt" dump
    expect_first_build dump --sysroot /
    expect_first_build dump --module-dir .
    corewind new --core dump --sysroot / -o case.json
    expect_first_build case.json
}

# A small program's unwind data is in every core, and a case must not fall back on it unasked.
test_a_case_leaves_out_a_program_that_was_in_doubt() {
    build program chain.c -Wl,--build-id=none
    start ./program
    core_by_kernel dump
    wait_until is_later_than dump
    touch program
    corewind new --core dump --allow-incomplete --no-trim -o case.json
    expect_in case.json missing_module
    corewind test case.json
    corewind trim case.json
    corewind test case.json
}

test_no_option_overrules_the_code_in_a_core() {
    dump_twin 0x37
    replace_by_rename
    touch dump # As if it were copied after the rebuild.
    run corewind unwind --json dump
    expect_read_from_memory
    expect_in "$STDERR" "has other code than the build that the process ran"
    mkdir wrong
    mv twin.so wrong
    run corewind unwind --json dump --module-dir wrong
    expect_read_from_memory
    expect_in "$STDERR" "wrong/twin.so has other code"
}

test_a_process_that_patched_its_code_can_be_given_its_file() {
    dump_twin 0x33 patch
    expect_refused "unless the process patched itself" dump
    expect_first_build dump --sysroot /
}

test_an_unstripped_copy_can_be_named_for_a_stripped_library() {
    build_twins
    strip -o twin.so first.so
    start ./host path "$PWD/twin.so"
    core_by_gcore dump
    mkdir symbols
    cp first.so symbols/twin.so
    expect_first_build dump --module-dir symbols
}

test_a_core_with_no_header_pages_is_not_given_a_rebuild() {
    dump_twin 0x23
    run corewind unwind --json dump
    expect_names "pause save_file twin_entry"
    expect_in "$STDERR" "twin.so: there is no ELF header page of it"
    replace_by_rename
    expect_refused "was changed after the process mapped it" dump
    build twin.so library.c -shared -fPIC
    expect_refused "than the build that the process ran" dump --sysroot /
}

test_a_process_is_not_given_a_library_that_replaced_its_own() {
    start_twin
    replace_by_rename
    run "${UNPRIVILEGED[@]}" "$COREWIND" unwind --json --pid "$pid"
    expect_read_from_memory
    need_map_files
    expect_first_build --pid "$pid"
}

test_a_process_is_not_given_a_library_that_was_rewritten_in_place() {
    start_twin
    chmod 700 twin.so
    ln twin.so link.so
    expect_first_build --pid "$pid"
    rewrite_in_place
    expect_refused "may have been rewritten while the process ran" --pid "$pid"
    run corewind new --pid "$pid" -o case.json
    expect_status 1
}

# The process's header page then has the new build id.
test_a_library_that_cp_overwrote_under_a_process_is_refused_despite_its_build_id() {
    build_twins -Wl,--build-id
    cp first.so twin.so
    start ./host path "$PWD/twin.so"
    touch started
    wait_until is_later_than started
    replace_with_an_old_time
    expect_refused "was overwritten while the process had it loaded" --pid "$pid"
    core_by_kernel dump
    expect_refused "was overwritten while the process had it loaded" dump
}

test_a_sweep_follows_a_library_that_is_rewritten_and_loaded_again() {
    build small.so reloads.c -shared -fPIC -Wl,--build-id=none -DLIBRARY=200
    build large.so reloads.c -shared -fPIC -Wl,--build-id=none -DLIBRARY=300
    build program reloads.c
    run corewind sweep --from call -- ./program small.so large.so
    expect_status 0
    expect_in "$STDOUT" " right, 0 stopped, 0 wrong"
}

test_an_unchanged_musl_program_gets_no_note() {
    need musl-gcc
    local link
    for link in -pie -static; do
        musl-gcc -O2 "$link" -Wl,--build-id=none -fno-optimize-sibling-calls -o program \
            "$PROGRAMS/library_user.c" "$PROGRAMS/library.c"
        start ./program
        run corewind unwind --json --pid "$pid"
        expect_stderr ""
        expect_names "library_private library_entry main"
        core_by_kernel dump
        run corewind unwind --json dump
        expect_stderr ""
        expect_names "library_private library_entry main"
    done
}

# musl leaves the gap between a library's code and its data mapped as code.
test_a_musl_library_fits_its_mappings_in_a_core_without_first_pages() {
    need musl-gcc
    musl-gcc -O2 -fno-optimize-sibling-calls -shared -fPIC -o library.so "$PROGRAMS/library.c" \
        -Wl,-z,noseparate-code,-z,max-page-size=0x10000
    musl-gcc -O2 -fno-optimize-sibling-calls -o program "$PROGRAMS/library_user.c" "$PWD/library.so"
    start ./program
    echo 0x01 >"/proc/$pid/coredump_filter"
    core_by_kernel dump
    run corewind unwind --json dump
    expect_names "library_private library_entry main"
}

# Namesakes

has_two_waiting() {
    (($(grep -cx ready "$output") == 2)) && is_in_state "$pid" S
}

# start_namesakes HOW [FLAG]...: each of two threads waits in another file of one path.
start_namesakes() {
    build_once host loads_twins.c
    build_twin first.so "${@:2}"
    build_twin second.so -O0 -Dsave_file=other_wait "${@:2}"
    start ./host "$1" first.so second.so
    wait_until has_two_waiting
}

# What nm says of each build's twin_entry, which is exported, and so is known from memory alone.
expect_each_in_its_own_entry() {
    local thread=0 library start size frame
    expect_status 0
    for library in first.so second.so; do
        read -r start size _ < <(nm -S "$library" | grep twin_entry)
        expect_json ".threads[$thread].names[2]" twin_entry
        frame=$(jq -r ".threads[$thread].frames[2]" "$STDOUT")
        ((${frame##*+} - 0x$start >= 0 && ${frame##*+} - 0x$start <= 0x$size)) ||
            fail "$frame is not in the twin_entry of $library"
        thread=$((thread + 1))
    done
}

# expect_core_keeps_namesakes_apart HOW [FLAG]...
expect_core_keeps_namesakes_apart() {
    start_namesakes "$@"
    run "${UNPRIVILEGED[@]}" "$COREWIND" unwind --json --pid "$pid"
    expect_each_in_its_own_entry
    echo 0x3f >"/proc/$pid/coredump_filter"
    core_by_kernel dump
    run corewind unwind --json dump
    expect_each_in_its_own_entry
    corewind new --core dump -o case.json
    run corewind unwind --json case.json
    expect_each_in_its_own_entry
}

test_memfds_of_one_name_are_kept_apart() { expect_core_keeps_namesakes_apart memfd; }

test_deleted_files_of_one_path_are_kept_apart() {
    expect_core_keeps_namesakes_apart deleted -Wl,--build-id
}

test_namesakes_whose_segments_share_a_page_are_kept_apart() {
    need ld.lld
    expect_core_keeps_namesakes_apart memfd -fuse-ld=lld -Wl,--gc-sections
}

expect_both_named() {
    run corewind unwind --json "$@"
    expect_status 0
    expect_json '[.threads[].names[1]]' '["save_file","other_wait"]'
}

test_namesakes_stay_apart_in_a_case_and_for_other_tools() {
    need gdb
    need_map_files
    start_namesakes deleted
    expect_both_named --pid "$pid"
    corewind new --pid "$pid" --no-trim -o case.json
    finish "$pid"
    rm first.so second.so
    expect_both_named case.json
    expect_both_named case.json --unwinder corewind
    corewind verify case.json
    run corewind gdb case.json -- -batch -ex 'thread apply all bt'
    expect_in "$STDOUT" " in save_file " " in other_wait "
    corewind export case.json -o case.tar
    expect_both_named case.tar
}

test_a_module_directory_gives_each_namesake_its_own_file() {
    start_namesakes deleted
    echo 0x33 >"/proc/$pid/coredump_filter"
    core_by_kernel dump
    mkdir -p kept/1 kept/2
    mv first.so kept/1/plugin.so
    mv second.so kept/2/plugin.so
    expect_both_named dump --module-dir kept
}

# Executables

test_a_program_whose_headers_are_not_in_its_first_page_is_known_by_its_build_id() {
    need python3
    build_once program chain.c
    build other chain.c -O1
    python3 "$PROGRAMS/move_headers.py" program
    python3 "$PROGRAMS/move_headers.py" other
    start ./program
    core_by_kernel dump
    run corewind unwind dump
    expect_status 0
    expect_stderr ""
    run corewind unwind dump --exe other
    expect_status 1
    expect_in "$STDERR" "has build id $(build_id other), but the process ran $(build_id program)"
}

test_a_missing_program_is_named_even_if_the_core_has_its_first_and_last_page() {
    build program chain.c -static -Wl,-z,noseparate-code
    start ./program
    core_by_kernel dump
    rm program
    run corewind unwind --json dump
    expect_json '.threads[0].end' missing_module
    expect_in "$STDERR" "$PWD/program is missing" --exe
}

test_a_missing_program_is_named_even_if_the_core_has_all_of_it() {
    build_once program chain.c
    start ./program
    echo 0x37 >"/proc/$pid/coredump_filter"
    core_by_kernel dump
    rm program
    run corewind unwind dump
    expect_status 0
    expect_in "$STDERR" "$PWD/program is missing" --exe
}

test_a_deleted_program_is_read_through_proc_without_privilege() {
    build program library_user.c "$PROGRAMS/library.c"
    start ./program
    rm program
    run "${UNPRIVILEGED[@]}" "$COREWIND" unwind --json --pid "$pid"
    expect_stderr ""
    expect_names "library_private library_entry main"
}

run_tests "$@"
