#!/usr/bin/env bash
# Installing, packaging, and using corewind from another CMake project.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

BUILD=$(dirname "$COREWIND")

install_here() {
    need cmake
    cmake --install "$BUILD" --prefix "$PWD/prefix" >/dev/null
}

# One case, in a project of its own.
import_case() {
    corewind export "$ROOT/testdata/arm64/signal.json" -o signal.tar
    corewind import signal.tar
}

# expect_ctest_passes LINE...: in a project with these lines and that case.
expect_ctest_passes() {
    printf '%s\n' "cmake_minimum_required(VERSION 3.22)" "project(user NONE)" "enable_testing()" \
        "$@" "corewind_add_tests(testdata)" >CMakeLists.txt
    cmake -B build -DCMAKE_PREFIX_PATH="$PWD/prefix"
    # It stands in for a build of corewind, which would take minutes.
    [[ ! -d build/_deps ]] || ln -s "$COREWIND" build/_deps/corewind-build/corewind
    run ctest --test-dir build --verbose
    expect_in "$STDOUT" corewind/arm64/signal "1 passed, 0 failed" "0 tests failed out of 1"
}

commands() {
    corewind --help | awk '/^  [a-z]/ { print $1 }'
}

options_of() {
    corewind "$1" --help | grep '^ .*--[a-z].*  ' | grep -oE -- '^.{6}--[a-z-]+' | cut -c 7-
}

test_the_installed_program_replays_a_case_outside_the_checkout() {
    install_here
    import_case
    run prefix/bin/corewind test
    expect_last_line "1 passed, 0 failed, 0 skipped"
}

test_the_example_adapter_is_installed_with_the_docs() {
    install_here
    run prefix/share/doc/corewind/examples/eu-stack-adapter <<<'{"type": "hello", "protocol": 1}'
    expect_json .name eu-stack
}

test_find_package_gives_the_function_and_the_installed_program() {
    install_here
    import_case
    expect_ctest_passes "find_package(corewind 0.1 REQUIRED)"
    expect_in "$STDOUT" "$PWD/prefix/bin/corewind"
}

test_so_does_fetchcontent_without_any_test_dependency() {
    need cmake git
    import_case
    mkdir upstream
    cp -r "$ROOT"/{CMakeLists.txt,bpf,cmake,emu} upstream
    rm -r upstream/emu/tests
    git -C upstream init -q -b main
    git -C upstream add .
    git -C upstream -c user.name=test -c user.email=test@example.invalid commit -qm all
    expect_ctest_passes "include(FetchContent)" \
        "FetchContent_Declare(corewind GIT_REPOSITORY file://$PWD/upstream GIT_TAG main)" \
        "FetchContent_MakeAvailable(corewind)"
    expect_not_in build/CMakeCache.txt CMOCKA
}

test_the_manual_page_has_every_command_and_option() {
    need groff
    local command options
    install_here
    run groff -man -Tascii -P-cbou -ww -rLL=200n prefix/share/man/man1/corewind.1
    expect_stderr ""
    for command in $(commands); do
        mapfile -t options < <(options_of "$command")
        sed -n "/^   $command\$/,/--help\$/p" "$STDOUT" >section
        expect_in section "corewind $command " --help "${options[@]}"
    done
}

# completions WORD...: of the last.
completions() {
    local COMP_WORDS=("$COREWIND" "$@") COMP_CWORD=$# COMPREPLY
    _corewind "$COREWIND" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    printf '%s\n' "${COMPREPLY[@]}"
}

test_completion_offers_every_command_and_option() {
    local command
    install_here
    # shellcheck source=packaging/completion.bash
    source prefix/share/bash-completion/completions/corewind
    expect_equal "$(commands)" "$(completions "")"
    for command in $(commands); do
        expect_equal "$(options_of "$command")" "$(completions "$command" --)"
    done
    expect_equal --lwp "$(completions unwind core --lw)"
    expect_equal $'push\npull' "$(completions store pu)"
    expect_equal "" "$(completions record -- sort --)"
    expect_equal "native vm kernel" "$(completions unwind --engine "" | xargs)"
    expect_equal "native vm kernel all" "$(completions test --engine "" | xargs)"
    expect_equal "folded svg json pprof" "$(completions record --format "" | xargs)"
    expect_equal "svg sysprof" "$(completions samples --format s | xargs)"
    expect_equal "none passthru naive" "$(completions samples -m "" | xargs)"
    expect_equal "" "$(completions unwind --exe "")"
}

test_the_package_depends_on_what_is_linked_and_on_what_is_loaded_later() {
    need cpack dpkg-deb dpkg-shlibdeps file
    cpack --config "$BUILD/CPackConfig.cmake" -B "$PWD" >log
    dpkg-deb --field corewind_*.deb Depends >depends
    expect_in depends libc6 libelf1 libjansson4 libzstd1 libnettle \
        libbpf1 libarchive13 libcurl4 libexpat1 libdw1 libcapstone libzydis4
    expect_not_in depends -dev
    dpkg-deb --extract corewind_*.deb tree
    expect_equal "corewind.h corewind.pc libcorewind.so libcorewind.so.1" \
        "$(find tree -regex '.*corewind\.\(h\|pc\|so\|so\.1\)' -printf '%f\n' | sort | xargs)"
    expect_equal "$(corewind --version)" "$(tree/usr/bin/corewind --version)"
    expect_equal "corewind $(dpkg-deb --field corewind_*.deb Version)" "$(corewind --version)"
}

run_tests "$@"
