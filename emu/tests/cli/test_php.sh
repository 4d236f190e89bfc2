#!/usr/bin/env bash
# PHP's frames. Expected ones are PHP's own, or follow from the program's source. Tests run on Debian's
# build and the newest, or on those that $VERSIONS lists.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
# shellcheck source=emu/tests/cli/runtimes.sh
source "$ROOT/emu/tests/cli/runtimes.sh"
# shellcheck source=scripts/lib/interpreters.sh
source "$ROOT/scripts/lib/interpreters.sh"

readonly PARKED=$ROOT/coredumps/programs/parked.php NEWEST=${INTERPRETER_VERSIONS[php]##* }
readonly VERSIONS=${VERSIONS:-debian $NEWEST}

# use_php debian|VERSION: sets $php to the command with no JIT, and $jit to one that lacks the mode.
use_php() {
    use_interpreter php "$1"
    php=("$interpreter" -n)
    jit=("${php[@]}" -d opcache.enable_cli=1 -d opcache.jit_buffer_size=8M -d opcache.memory_consumption=16
        -d opcache.file_update_protection=0)
    "${php[@]}" -r 'exit((int)!extension_loaded("Zend OPcache"));' || jit+=(-d zend_extension=opcache)
}

frames_equal_the_trace() {
    local mode
    use_php "$1"
    expect_trace php "${php[@]}" "$PARKED" wait
    expect_in "$STDOUT" '"Données\\Größe::__get+1 in ' '"usort+0 in :0"'
    expect_trace php "${php[@]}" "$PARKED" wait fiber
    for mode in tracing function; do
        expect_trace php "${jit[@]}" -d opcache.jit=$mode "$PARKED" wait 300 fiber
        expect_in "$STDOUT" '"?+0x'
    done
}

a_trimmed_case_replays_on_all_engines() {
    need_kernel
    use_php "$1"
    expect_trace php "${jit[@]}" -d opcache.jit=function "$PARKED" wait 3
    expect_a_trimmed_case
    expect_in core __callStatic
    expect_not_in core "Its variable"
}

no_sample_has_a_call_that_the_program_does_not_make() {
    use_php "$1"
    expect_only_its_calls busy.php 12 "${php[@]}"
    expect_only_its_calls busy.php 11 "${jit[@]}" -d opcache.jit=tracing
}

on_each "$VERSIONS" frames_equal_the_trace a_trimmed_case_replays_on_all_engines \
    no_sample_has_a_call_that_the_program_does_not_make

test_c_between_two_functions_stands_between_their_frames() {
    use_php "$NEWEST"
    start "${php[@]}" -r 'function f() { echo "ready\n"; sleep(999); } array_map("f", [1]);'
    run corewind unwind --json --pid "$pid"
    expect_json '[.threads[0].names[] | strings | select(test("^(zif_.*|execute_ex|f|array_map|<.*)$"))]' \
        '["zif_sleep","f","execute_ex","zif_array_map","array_map","<eval'\''d code>","execute_ex"]'
}

# The loop has that in a register, and has stored no opcode since the call on line 3.
test_the_leaf_has_the_line_that_it_is_at() {
    need_kernel
    use_php debian
    # shellcheck disable=SC2016 # It is PHP's variable.
    run corewind record --json -F 999 -- "${php[@]}" -r 'function f() {}
        $sum = 0;
        f();
        for ($i = 0; $i < 3e7; $i++) $sum += $i;'
    expect_json '[.samples[].frames[] | select(test("^<eval")) | sub(".*:"; "")] | [length > 50, (map(select(. != "4")) | length) < 3]' \
        '[true,true]'
}

# The loop of the callback has no frame left, and nothing says that it is that one.
# shellcheck disable=SC2016 # They are PHP's variables.
test_code_that_runs_under_a_loop_that_is_returning_is_an_error() {
    local callback
    use_php debian
    for callback in '$a = new A;' '$g = g(); $g->current();'; do
        start "${php[@]}" -r 'function park() { echo "ready\n"; sleep(999); }
            class A { function __DESTRUCT() { park(); } }
            function g() { try { yield; } finally { park(); } }
            array_map(function () { '"$callback"' }, [1]);'
        run corewind unwind --json --pid "$pid"
        expect_json '.threads[] | [.end, any(.frames[]; test(" in "))]' '["runtime_corrupt",false]'
    done
}

test_an_unknown_version_gives_the_native_stack_and_one_note() {
    use_php debian
    expect_unknown_version "$(realpath "$interpreter")" "$(printf 20220829,NTS | od -An -tx1)" \
        "$(printf 20990829,NTS | od -An -tx1)" "PHP's frames are left out: the version API20990829,NTS is not known" \
        ./php8.2 -n -r 'echo "ready\n"; sleep(999);'
}

test_the_offsets_are_those_of_the_headers() {
    use_php "$NEWEST"
    "$ROOT/scripts/php-layouts" "${interpreter%/bin/php}/include/php" | tail -n +2 >newest.inc
    expect_equal "$(<newest.inc)" "$(tail -n "$(wc -l <newest.inc)" "$ROOT/emu/runtime/php/versions.inc")"
}

run_tests "$@"
