#!/usr/bin/env bash
# libcorewind as a program outside the checkout gets it: installed, with its examples.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

readonly EXAMPLES=prefix/share/doc/corewind/examples
readonly FLAGS=(-g -Wall -Wextra -Wconversion -pedantic -Werror ${COREWIND_SANITIZE:+"-fsanitize=$COREWIND_SANITIZE"})

install_here() {
    need cmake pkg-config
    cmake --install "$(dirname "$COREWIND")" --prefix "$PWD/prefix" >/dev/null
    PKG_CONFIG_PATH=$(dirname "$(find "$PWD/prefix" -name corewind.pc)")
    export PKG_CONFIG_PATH
    libraries=$(pkg-config --variable=libdir corewind)
}

# link_with_pkg_config OUTPUT COMPILER ARGUMENT...
link_with_pkg_config() {
    local package
    need "$2"
    read -ra package < <(pkg-config --cflags --libs corewind)
    "${@:2}" "${FLAGS[@]}" -o "$1" "${package[@]}" "-Wl,-rpath,$libraries"
}

build_example() {
    install_here
    link_with_pkg_config "$1" gcc -std=c99 "$EXAMPLES/$1.c"
}

# A program that waits two inlined calls deep.
start_shop() {
    build shop waits_inlined.cc -g
    start ./shop
}

line_of() {
    grep -n "// line: $1\$" "$PROGRAMS/waits_inlined.cc" | cut -d: -f1
}

expect_shop() {
    expect_status 0
    expect_stderr ""
    expect_equal "wait $(line_of pause) knock $(line_of wait) open $(line_of knock)" \
        "$(sed -nE 's/^ *shop::.*\b(wait|knock|open)\b.* at .*waits_inlined.cc:([0-9]+)$/\1 \2/p' "$STDOUT" | xargs)"
    expect_in "$STDOUT" "thread $pid" "  main" "  _start"
}

test_the_example_names_the_calls_of_a_process_and_of_its_core() {
    build_example stacks
    start_shop
    run ./stacks --pid "$pid"
    expect_shop
    wait_until is_in_state "$pid" S
    core_by_gcore core
    run ./stacks core
    expect_shop
}

test_a_cmake_project_links_it() {
    install_here
    printf '%s\n' "cmake_minimum_required(VERSION 3.22)" "project(user C)" "find_package(corewind 0.1 REQUIRED)" \
        "add_executable(stacks $EXAMPLES/stacks.c)" "target_link_libraries(stacks corewind::library)" >CMakeLists.txt
    cmake -B build -DCMAKE_PREFIX_PATH="$PWD/prefix" -DCMAKE_C_COMPILER=gcc -DCMAKE_C_FLAGS="${FLAGS[*]}" >log
    cmake --build build >log
    start_shop
    run build/stacks --pid "$pid"
    expect_shop
}

test_the_example_profiler_unwinds_the_samples_of_perf() {
    need_kernel
    build_example profile
    build busy busy.c
    run ./profile ./busy 800 3
    expect_status 0
    expect_stderr ""
    grep ';spin' "$STDOUT" | sed -E 's/^_start;.*;main;/_start main;/; s/;spin.*//' | sort | uniq -c >stacks
    expect_equal "_start main;work;descend;descend;descend" "$(cut -c 9- stacks)"
    (($(cut -c -8 stacks) >= 5)) || fail "too few samples"
}

test_threads_with_handles_of_their_own_give_the_stacks_of_the_corpus() {
    install_here
    link_with_pkg_config replays gcc -pthread "$PROGRAMS/replays.c"
    local cases=("$ROOT"/testdata/*/*.json)
    run ./replays "${cases[@]}"
    expect_status 0
    expect_stderr ""
    jq -r '.threads[].frames[]' "${cases[@]}" >expected
    expect_same_file expected "$STDOUT"
}

test_a_missing_module_gets_a_note_that_names_no_flag() {
    build_example stacks
    start_shop
    core_by_gcore core
    rm shop
    run ./stacks core
    expect_in "$STDERR" "module $PWD/shop is missing; name the right one with the option executable"
    expect_not_in "$STDERR" --
}

# The limits are those around which the library, then libdw, and then glibc's debug file just fit.
test_lines_under_a_limit_on_memory_give_an_error_or_all_is_well() {
    local limit outcomes=
    build_example stacks
    start_shop
    core_by_gcore core
    for limit in {100..200..4}; do
        run bash -c "ulimit -v $((limit * 1024)) && exec ./stacks core"
        outcomes+="$status $(<"$STDERR")"$'\n'
    done
    expect_equal $'0 \n2 stacks: out of memory' "$(printf %s "$outcomes" | sort -u)"
}
[[ -z ${COREWIND_SANITIZE:-} ]] || unset -f test_lines_under_a_limit_on_memory_give_an_error_or_all_is_well

test_the_header_is_also_cpp() {
    install_here
    printf '%s\n' '#include <corewind.h>' '#include <cstdio>' \
        'int main() { std::printf("corewind %s", corewind_version()); }' >version.cc
    link_with_pkg_config version g++ -std=c++11 version.cc
    expect_equal "$(corewind --version)" "$(./version)"
}

test_it_exports_just_what_the_header_declares_with_a_version() {
    need nm
    install_here
    expect_equal "$(grep -oE '\bcorewind_[a-z_]+\(' prefix/include/corewind.h | sed 's/($/@@COREWIND_1/' | sort)" \
        "$(nm --dynamic --defined-only "$libraries/libcorewind.so" | awk '$2 != "A" { print $3 }' | sort)"
}

test_it_has_no_way_to_print_or_to_catch_a_signal() {
    need nm
    install_here
    nm --dynamic --undefined-only "$libraries/libcorewind.so" | sed 's/.* //; s/@.*//' >imports
    expect_in imports pread
    expect_equal "" "$(grep -xE 'std(out|err)|(__)?f?printf(_chk)?|f?puts|perror|exit|sigaction' imports || true)"
}

run_tests "$@"
