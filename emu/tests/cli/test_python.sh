#!/usr/bin/env bash
# CPython's frames. Expected ones are the interpreter's own, or follow from the program's source.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
# shellcheck source=scripts/lib/python.sh
source "$ROOT/scripts/lib/python.sh"
# shellcheck source=emu/tests/cli/runtimes.sh
source "$ROOT/emu/tests/cli/runtimes.sh"

readonly DEBIAN=/usr/bin/python3 TRACEBACKS=$ROOT/coredumps/programs/tracebacks.py
readonly FREE_THREADED=${FREE_THREADED:-${FREE_THREADED_PYTHONS[-1]}}
readonly CASE=$ROOT/testdata/amd64/python-3.13.json

# use_python debian|VERSION: sets $prefix, $python, and $version to its X.Y or X.Yt.
use_python() {
    prefix=/usr
    [[ $1 == debian ]] || prefix=$(find_python "$1") ||
        skip "CPython $1 is not installed; see scripts/lib/python.sh"
    python=$prefix/bin/python3
    need "$python"
    version=$("$python" -c 'import sys; print("%d.%d" % sys.version_info[:2] + sys.abiflags)')
}

# expect_tracebacks COMMAND...: it runs a script.
expect_tracebacks() {
    start "$@" -IS "$TRACEBACKS" --wait
    run corewind unwind --json --pid "$pid"
    expect_status 0
    expect_stderr ""
    "$DEBIAN" "$ROOT/scripts/lib/check-python.py" "$STDOUT" "$output"
    expect_in "$output" "函数+4 in" "/données/файл 🐍.py:3"
    expect_equal 500 "$(grep -c ' recurse+' "$output")"
    finish "$pid"
}

# As an executable, and as a library in another program.
frames_equal_the_traceback() {
    local library
    use_python "$1"
    expect_tracebacks "$python"
    library=$(find "$prefix/lib" -maxdepth 2 -name "libpython$version.so.1.0" -print -quit)
    [[ $library || $1 != 3.15 ]] || return 0 # conda-forge has that in a package of its own.
    [[ $library ]] || skip "libpython$version is not installed"
    mkdir bin && ln -s "$prefix/lib" lib
    build bin/host "$ROOT/coredumps/programs/python-host.c" "$library" "-Wl,-rpath,${library%/*}"
    expect_tracebacks bin/host
}

on_each "debian ${PYTHON_VERSIONS[*]} $FREE_THREADED" frames_equal_the_traceback

test_the_offsets_are_those_of_each_versions_headers() {
    local directories=() each
    for each in "${PYTHON_VERSIONS[@]}"; do
        use_python "$each"
        directories+=("$prefix/include/python$version")
    done
    "$ROOT/scripts/python-layouts" "${directories[@]}" >versions.inc
    expect_same_file "$ROOT/emu/runtime/python/versions.inc" versions.inc
}

test_c_between_two_python_functions_stands_between_their_frames() {
    use_python 3.12
    start "$python" -ISc 'import time
def key(_): print("ready", flush=True); time.sleep(999)
sorted([1], key=key)'
    run corewind unwind --json --pid "$pid"
    expect_json '.threads[0].names | map(select(. != null and test("^(time_sleep|key|builtin_sorted|<module>|_PyEval_EvalFrameDefault)")) | sub("\\..*"; ""))' \
        '["time_sleep","key","_PyEval_EvalFrameDefault","builtin_sorted","<module>","_PyEval_EvalFrameDefault"]'
}

test_names_of_any_kind_of_string_are_printable() {
    use_python debian
    start "$python" -ISc 'import time
class Name(str): pass
def wait(): print("ready", flush=True); time.sleep(999)
wait.__code__ = wait.__code__.replace(co_qualname=Name("é\n"), co_filename="a\udcff\0.py")
wait()'
    run corewind unwind --pid "$pid"
    expect_in "$STDOUT" 'é\x0a+0 in a\xff\x00.py:3'
}

# expect_native_stack END: of the one thread.
expect_native_stack() {
    expect_json '.threads[] | [.end, .names[-1], any(.frames[]; test(" in "))]' "[\"$1\",\"_start\",false]"
}

# Makes ./python, which says that it is 3.99.
make_unknown_version() {
    use_python debian
    "$python" - "$python" >patched <<'PYTHON'
import struct, sys
image = open(sys.argv[1], "rb").read()
sys.stdout.buffer.write(image.replace(struct.pack("<Q", sys.hexversion), struct.pack("<Q", 0x036300F0)))
PYTHON
    install patched python
}

test_an_unknown_version_gives_the_native_stack_and_one_note() {
    make_unknown_version
    start env PYTHONHOME=/usr ./python -Sc 'import time; print("ready", flush=True); time.sleep(999)'
    run corewind unwind --json --pid "$pid"
    expect_status 0
    expect_native_stack complete
    expect_stderr "corewind: $PWD/python: CPython's frames are left out: version 3.99 is not known"
}

test_a_case_of_otels_is_skipped_with_that_note() {
    make_unknown_version
    start env PYTHONHOME=/usr ./python -Sc 'import time; print("ready", flush=True); time.sleep(999)'
    mkdir -p coredumps/store
    corewind new --no-trim --pid "$pid" -o case.json --store coredumps/store 2>log
    edit_json case.json 'del(."checked-by") | .threads[0].frames[:0] = ["<module>+0 in a.py:1"]'
    run corewind test case.json
    expect_in "$STDOUT" "version 3.99 is not known" "0 passed, 0 failed, 1 skipped"
}

test_record_gives_that_note_once() {
    need_kernel
    make_unknown_version
    PYTHONHOME=/usr run corewind record -F 999 -- ./python -Sc 'import os; os.fork(); sum(range(9999999))'
    expect_equal 1 "$(grep -c "version 3.99 is not known" "$STDERR")"
    expect_not_in "$STDOUT" "<module>"
}

# A thread has a state for each interpreter, and the key leads to only one.
test_frames_that_cannot_all_be_found_are_an_error() {
    use_python debian
    start "$python" -Ic 'import _xxsubinterpreters as sub
sub.run_string(sub.create(), "import time; print(\"ready\", flush=True); time.sleep(999)")'
    run corewind unwind --json --pid "$pid"
    expect_status 1
    expect_native_stack runtime_corrupt
}

# In 3.11 a frame object has its frame at 24, which has the one before it at 48.
test_a_list_that_is_cut_after_a_generator_that_passes_a_throw_on_is_an_error() {
    use_python 3.11
    start "$python" -Ic 'import ctypes, sys, time
def inner():
    try: yield
    except KeyError:
        frame = ctypes.c_void_p.from_address(id(sys._getframe(1)) + 24).value
        ctypes.c_void_p.from_address(frame + 48).value = None
        print("ready", flush=True); time.sleep(999)
def outer(): yield from inner()
running = outer(); next(running); running.throw(KeyError())'
    run corewind unwind --json --pid "$pid"
    expect_native_stack runtime_corrupt
}

test_the_only_loop_of_a_subinterpreter_does_not_go_unnoticed() {
    use_python debian
    need_kernel
    run corewind record --json -F 999 -- "$python" -Ic 'import _xxsubinterpreters as sub
sub.run_string(sub.create(), "n = 0\nwhile n < 3000000: n += 1")'
    expect_json '[.samples[] | select(any(.names[]; . == "PyRun_StringFlags" or . == "PyRun_String")) |
        select([.names[] | select(. == "_PyEval_EvalFrameDefault")] | length == 2) |
        select(.names[0] == "_PyEval_EvalFrameDefault") | .end] | [length > 20, any(. == "complete")]' \
        '[true,false]'
}

# Each greenlet starts deeper in the thread's stack than the one that first switches to it.
a_greenlets_stack_ends_with_its_own_first_frame() {
    use_python "$1"
    start "$python" -Ic 'import greenlet, time
def inner(): print("ready", flush=True); time.sleep(999)
def task(): main.switch(); sorted([1], key=lambda _: inner())
def starter(depth): sorted([1], key=lambda _: starter(depth - 1)) if depth else late.switch()
main, late = greenlet.getcurrent(), greenlet.greenlet(task)
starter(3); late.switch()'
    run corewind unwind --json --pid "$pid"
    expect_json '.threads[0] | [.end, (.frames[-1] | test("^_greenlet")), [.frames[] | select(test(" in ")) | sub("\\+.* in <string>"; "")]]' \
        '["complete",true,["inner:2","task.<locals>.<lambda>:3","task:3"]]'
}

on_each "debian 3.14" a_greenlets_stack_ends_with_its_own_first_frame

test_no_sample_of_greenlets_has_the_frames_of_two() {
    use_python debian
    need_kernel
    corewind record --json -F 1999 -- "$python" "$PROGRAMS/greenlets.py" 0.7 >profile.json 2>log
    run python3 "$PROGRAMS/check-calls.py" "$PROGRAMS/greenlets.py" profile.json
    expect_json '[.faults, .calls, .complete > 0.7]' '[{},7,true]'
}

test_a_line_far_into_a_long_function_is_found() {
    use_python debian
    start "$python" -ISc 'import time
exec(compile("n = 0\n" + "n += 1\n" * 9000 + "print(\"ready\", flush=True); time.sleep(999)", "long", "exec"))'
    run corewind unwind --pid "$pid"
    expect_in "$STDOUT" "<module>+9001 in long:9002"
}

test_code_that_runs_once_is_named() {
    use_python debian
    need_kernel
    run corewind record --json -F 1999 -- "$python" -ISc 'for n in range(600):
    exec(compile("for _ in range(20000): pass", f"once{n}", "exec"))'
    expect_json '.samples | .[map(any(.frames[]; test(" in once"))) | index(true):] |
        [length > 200, (map(select(.end != "complete")) | length) <= length / 100]' '[true,true]'
}

test_more_frames_than_fit_give_the_native_stack_and_truncated() {
    use_python debian
    start "$python" -ISc 'import sys, time
def down(n): down(n - 1) if n else (print("ready", flush=True), time.sleep(999))
sys.setrecursionlimit(9999); down(5000)'
    run corewind unwind --json --pid "$pid"
    expect_native_stack truncated
}

test_a_native_stack_that_is_cut_short_has_the_frames_within_it() {
    use_python 3.10
    start "$python" -ISc 'import time
def down(n): down(n - 1) if n else (print("ready", flush=True), time.sleep(999))
down(900)'
    run corewind unwind --json --pid "$pid"
    expect_json '.threads[0] | .end, (.names[:-1] | (indices("down") | map(. + 1)) - indices("_PyEval_EvalFrameDefault") - [length],
        (indices("down") | length > 300))' $'truncated\n[]\ntrue'
}

test_a_fault_address_in_the_runtime_leaves_the_native_stack() {
    local lwp address
    lwp=$(jq '.threads[0].lwp' "$CASE")
    run corewind unwind --json --explain --lwp "$lwp" "$CASE"
    # The key and whether it is made come first. The rest is this thread's alone, up to its code.
    for address in $(jq -r '.threads[0].runtime_reads[3:6][].address' "$STDOUT"); do
        jq --arg address "$address" '."fault-addresses" = [$address] | .threads[0].frames |=
            map(select(test(" in ") | not)) + ["<unwinding aborted due to error runtime_unreadable>"]' \
            "$CASE" >case.json
        run corewind test --store "$ROOT/coredumps/store" case.json
        expect_last_line "1 passed, 0 failed, 0 skipped"
    done
    [[ $address ]]
}

test_an_explanation_keeps_each_rule_with_its_native_frame() {
    jq 'del(.runtimes) | .threads[].frames |= map(select(test(" in ") | not))' "$CASE" >native.json
    corewind unwind --json --explain --store "$ROOT/coredumps/store" native.json >native
    run corewind unwind --json --explain "$CASE"
    expect_json '[.threads[].steps[] | select(has("code") | not)]' "$(jq -c '[.threads[].steps[]]' native)"
    expect_json '[.threads[].steps[] | select(has("code"))] | length' "$(grep -c ' in .*:[0-9]*",$' "$CASE")"
}

test_a_trimmed_case_has_the_names_and_nothing_else_of_the_heap() {
    use_python debian
    cat >a-long-script-name.py <<'PYTHON'
import time
def wait():
    "a secret beside the names"
    print("ready", flush=True); time.sleep(999)
wait()
PYTHON
    start "$python" -IS "$PWD/a-long-script-name.py"
    mkdir -p coredumps/store
    corewind new --trim --pid "$pid" -o case.json --store coredumps/store
    expect_in case.json "wait+2 in $PWD/a-long-script-name.py:4" '"python"' libdw
    run corewind test --store coredumps/store case.json
    expect_last_line "1 passed, 0 failed, 0 skipped"
    plain_blob "$(jq -r '."coredump-ref"' case.json)" >core
    expect_in core a-long-script-name.py
    expect_not_in core "a secret"
}

# record_python SCRIPT SECONDS: leaves the samples from the first that had Python's frames on. How
# many come before that depends only on how busy the machine is.
record_python() {
    need_kernel
    corewind record --json -F 999 -- "$python" "$PROGRAMS/$1" "$2" >recording
    run jq '.samples | .[map(any(.frames[]; test(" in "))) | index(true):]' recording
}

test_99_in_100_samples_of_a_busy_program_are_complete() {
    local each
    for each in debian 3.10 3.12 3.15; do
        use_python "$each"
        record_python library.py 1.2
        # Until the imports are done, each new library starts out with no table.
        expect_json '.[map(.names | index("work") != null) | rindex(true) / 4 | floor:] |
            [length > 400, (map(select(.end != "complete")) | length) <= length / 100,
             (map(select(.names | index("work"))) | length) > length * 0.9]' '[true,true,true]'
    done
}

test_no_sample_has_a_call_that_the_program_does_not_make() {
    local each
    for each in debian 3.10 3.12 3.15 $FREE_THREADED; do
        use_python "$each"
        record_python busy.py 0.7
        # shellcheck disable=SC2016 # It is jq's variable.
        expect_json 'map([.frames[] | select(test("busy.py")) | sub("\\+.*"; "")]) | unique |
            length > 8, map(select(length > 1) | . as $calls | range(length - 1) | $calls[.:. + 2] |
                select((.[0] | sub("^main$"; "<module>") | sub("_[a-z]*$"; "")) != .[1]))' $'true\n[]'
    done
}

test_code_that_takes_a_freed_address_is_not_given_the_old_name() {
    use_python debian
    record_python recompiles.py 1
    expect_json '[.[].frames[] | capture("^f(?<name>[0-9]+).* in made:(?<line>[0-9]+)") | select(.line != "1")] |
        [(unique | length > 3), map(select(.name != .line))]' '[true,[]]'
}

run_tests "$@"
