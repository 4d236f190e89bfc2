# shellcheck shell=bash
# shellcheck disable=SC2154 # lib.sh sets $pid.
# What the tests of language runtimes share.

# on_each VERSIONS NAME...: defines a test for each version from each function, which takes it.
on_each() {
    local version name
    for version in $1; do
        for name in "${@:2}"; do
            eval "test_${name}_on_${version//./_}() { $name $version; }"
        done
    done
}

# check_trace LANGUAGE: of the last `unwind --json`, against what the started program has printed.
check_trace() {
    python3 "$ROOT/scripts/lib/check-trace.py" "$1" "$STDOUT" "$output"
}

# expect_frame_kind KIND NAME KINDS: after `unwind --json --explain`, a frame whose name matches is
# inlined, or has one of KINDS in its rule, or else counts as compiled.
expect_frame_kind() {
    # shellcheck disable=SC2016 # It is jq's variable.
    expect_json '[.threads[] | . as $thread | .names | to_entries[] | select(.value // "" | test("'"$2"'")) |
        $thread.steps[.key].rule // "inlined" | capture("(?<kind>inlined|'"$3"')").kind // "compiled"] |
        any(. == "'"$1"'")' true
}

# A case of $pid has the frames of the last `unwind --json`. Leaves its trimmed core in ./core.
expect_a_trimmed_case() {
    local ref
    mkdir -p coredumps/store
    corewind new --trim --pid "$pid" -o case.json --store coredumps/store
    expect_json '[.threads[].frames]' "$(jq -c '[.threads[].frames]' case.json)"
    run corewind test --engine all --store coredumps/store case.json
    expect_status 0
    ref=$(jq -r '."coredump-ref"' case.json)
    (($(stat -c %s "coredumps/store/$ref") < 300000)) || fail "the core is large"
    plain_blob "$ref" >core
}

# use_interpreter NAME debian|VERSION: sets $interpreter.
use_interpreter() {
    interpreter=/usr/bin/$1
    [[ $2 == debian ]] || interpreter=$(find_interpreter "$1" "$2")/bin/$1 ||
        skip "$1 $2 is not installed; see scripts/lib/interpreters.sh"
    need "$interpreter"
}

# expect_trace LANGUAGE COMMAND...: it runs on.
expect_trace() {
    start "${@:2}"
    run corewind unwind --json --pid "$pid"
    expect_stderr ""
    check_trace "$1"
    expect_status 0
}

# expect_only_its_calls PROGRAM CALLS COMMAND...: profiles a program such as programs/busy.rb, which
# has so many functions. Most samples of those are on their way in or out.
expect_only_its_calls() {
    need_kernel
    corewind record --json -F 1999 -- "${@:3}" "$PROGRAMS/$1" 0.7 >profile.json 2>log
    run python3 "$PROGRAMS/check-calls.py" "$PROGRAMS/$1" profile.json
    expect_json "[.faults, .calls >= $2, .complete > 0.96]" '[{},true,true]'
}

# expect_unknown_version FILE FROM TO NOTE COMMAND...: FILE is copied here with the
# bytes FROM changed to TO, both in hex. The command, which uses that copy, has only native frames.
expect_unknown_version() {
    python3 -c 'import sys; old, new = map(bytes.fromhex, sys.argv[2:])
sys.stdout.buffer.write(open(sys.argv[1], "rb").read().replace(old, new))' "${@:1:3}" >"${1##*/}"
    chmod +x "${1##*/}"
    start "${@:5}"
    run corewind unwind --json --pid "$pid"
    expect_status 0
    expect_json 'any(.threads[].frames[]; test(" in "))' false
    expect_stderr "corewind: $PWD/${1##*/}: $4"
}

# Profiles of programs/Relay.java and relay.js, in which leg1 calls leg2, and so on up to leg5

# A stack's legs from root to leaf, such as "123".
readonly LEGS='([.names[] | strings | capture("leg(?<n>[1-5])").n] | reverse | join(""))'

ticks_used() {
    awk '{ print $14 + $15 }' "/proc/$pid/stat"
}

has_used() {
    (($(ticks_used) >= $1))
}

has_perf_events() {
    [[ $(readlink "/proc/$1"/fd/*) == *perf_event* ]]
}

# record_a_second HERTZ: of the processor time of $pid, however busy the machine is.
record_a_second() {
    env --default-signal=INT "$COREWIND" record --json -F "$1" --pid "$pid" >"$STDOUT" 2>"$STDERR" &
    local recorder=$!
    wait_until has_perf_events "$recorder"
    wait_until has_used $(($(ticks_used) + $(getconf CLK_TCK)))
    kill -INT "$recorder"
    wait "$recorder"
}

# A complete stack has every leg from the first to its leaf, and all five are seen as the leaf. A
# stack that stops has no gap either.
expect_whole_relays() {
    expect_json "[.samples[] | select(.end == \"complete\") | $LEGS | select(. != \"\")] | unique" \
        '["1","12","123","1234","12345"]'
    expect_json "[.samples[] | $LEGS | select(inside(\"12345\") | not)] | unique" '[]'
}

expect_99_in_100_complete() {
    expect_json '.samples | [length >= 200, (map(select(.end != "complete")) | length) <= length / 100]' \
        '[true,true]'
}
