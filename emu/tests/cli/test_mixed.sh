#!/usr/bin/env bash
# Stacks that cross several runtimes. Expected frames follow from the programs' sources.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
# shellcheck source=emu/tests/cli/runtimes.sh
source "$ROOT/emu/tests/cli/runtimes.sh"
# shellcheck source=scripts/lib/go.sh
source "$ROOT/scripts/lib/go.sh"

export GOCACHE=$conda_root/go-build

# expect_runtime_frames NAME...: of the thread that has the first, from its leaf.
expect_runtime_frames() {
    run corewind unwind --json --pid "$pid"
    expect_status 0
    expect_json ".threads[] | select(.names | index(\"$1\")) | [.frames[] | select(test(\" in \")) |
        sub(\"\\\\+[0-9]+ in .*\"; \"\") | select(test(\"^(runtime[.]|_cgo|crosscall|jdk|java|Stub)| (jdk|java|com.sun)\") | not)] | join(\" \")" "$*"
}

# library_named PATTERN
library_named() {
    /sbin/ldconfig -p | awk -v pattern="$1" '$1 ~ pattern { print $NF; found = 1; exit } END { exit !found }' ||
        skip "no library matches $1"
}

test_python_runs_perl_which_calls_python() {
    need_kernel
    start /usr/bin/python3 "$PROGRAMS/embeds.py" perl "$(library_named '^libperl.so.')"
    expect_runtime_frames wait main::outer '<top-level>' run_perl '<module>'
    expect_a_trimmed_case
    expect_equal '["python","perl"]' "$(jq -c .runtimes case.json)"
}

# The library is loaded late, so its thread-local variables have no fixed place.
test_python_runs_ruby_which_calls_python() {
    start /usr/bin/python3 "$PROGRAMS/embeds.py" ruby "$(library_named '^libruby-.*so.')"
    expect_runtime_frames wait Kernel#inner Object#outer '<main>' run_ruby '<module>'
}

test_java_calls_go() {
    need java javac go gcc
    go_build go "$(dpkg --print-architecture)" libjni.so "$PROGRAMS/go_jni" -cgo -buildmode=c-shared
    javac -d . "$PROGRAMS/CallsGo.java"
    start java -Xshare:auto -XX:+UseSerialGC CallsGo "$PWD/libjni.so"
    expect_runtime_frames main._Cfunc_pause main.Java_CallsGo_park 'void CallsGo.park()' \
        'void CallsGo.main(java.lang.String[])'
}

run_tests "$@"
