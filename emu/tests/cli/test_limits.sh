#!/usr/bin/env bash
# Input past a limit of docs/limits.md is refused, and input that is made to cost much does not.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

CHAIN=$ROOT/testdata/amd64/chain.json
REF=$(printf '%064d' 0)

# hostile KIND OUTPUT [PATH]...
hostile() {
    need python3
    python3 "$PROGRAMS/hostile.py" "$@"
}

# capped ARGUMENT...: corewind with 256 MiB of memory and 10 seconds of a processor. The sanitizer
# reserves far more than it uses, so it keeps the cap itself.
capped() (
    ulimit -c 0 -t 10
    [[ -n ${COREWIND_SANITIZE:-} ]] || ulimit -d $((256 * 1024))
    export ASAN_OPTIONS=${ASAN_OPTIONS:-}:quarantine_size_mb=16:hard_rss_limit_mb=512
    exec timeout $((4 * PATIENCE_SECONDS)) "$COREWIND" "$@"
)

# expect_refused COMMAND KIND CAUSE
expect_refused() {
    hostile "$2" "$2"
    run capped "$1" "$2"
    expect_error "$2" "$3"
}

test_a_core_past_a_limit_is_refused() {
    expect_refused unwind segments "the limits are 4194304 and 1048576"
    expect_refused unwind sections "the limits are 4194304 and 1048576"
    expect_refused unwind threads "more than 1048576 threads"
    expect_refused unwind mappings "more than 4194304 mappings"
    expect_refused unwind auxv "more than 64 KiB"
    expect_refused unwind note-segments "more than 4096 note segments"
    expect_refused unwind note-bytes "more than 4 GiB of notes"
    expect_refused unwind shared-notes "note segments overlap"
    expect_refused unwind stated-size "more than 1 TiB"
    expect_refused unwind window "too much memory"
}

test_a_module_past_a_limit_is_refused() {
    expect_refused table module-segments "the limit for a module is 1024"
    expect_refused table code "the limit is 4 GiB"
}

test_a_case_past_a_limit_is_refused() {
    expect_refused test case-bytes "the limit for JSON is 256 MiB"
    expect_refused test values "more than 16777216 values"
    expect_refused test nesting "maximum parsing depth"
    expect_refused test modules "more than 65536 modules"
    jq '."fault-addresses" = [range(65) | tostring]' "$CHAIN" >case.json
    run capped test --store "$ROOT/coredumps/store" case.json
    expect_error case.json "65 fault addresses; the limit is 64"
}

# repeated COUNT VALUE: the chain's case, with that many copies of a value under a key of no meaning.
repeated() {
    need python3
    python3 -c 'import sys
print("{\"a\":[" + ",".join([sys.argv[2]] * int(sys.argv[1])) + "]," + sys.stdin.read()[1:])' \
        "$1" "$2" <"$CHAIN"
}

test_a_case_of_very_many_small_values_is_refused() {
    local value
    for value in '{}' '[]' '""' 0 '"\"",{},{}'; do
        repeated $((24000000 / (${#value} + 1))) "$value" >case.json
        run capped test case.json
        expect_error case.json "too many small values"
    done
}

test_a_case_with_nearly_too_many_small_values_fits_in_memory() {
    repeated 320000 '{}' >case.json
    run capped test --store "$ROOT/coredumps/store" case.json
    expect_status 0
}

test_brackets_in_a_string_are_not_counted_as_values() {
    repeated 100000 '"\"{{{{{{{{{{{{{{{{"' >case.json
    run capped test --store "$ROOT/coredumps/store" case.json
    expect_status 0
}

test_a_case_of_10000_deep_threads_opens() {
    local layout
    for layout in --indent=2 --compact-output; do
        # shellcheck disable=SC2086 # An option and its value.
        jq ${layout/=/ } '.skip = "only read" | [range(150) | "a+0x401026"] as $frames |
            .threads = [range(10000) | {lwp: ., frames: $frames}]' "$CHAIN" >case.json
        run corewind test --store "$ROOT/coredumps/store" case.json
        expect_in "$STDOUT" "only read"
    done
}

test_the_corpus_runs_in_256_mib_of_address_space() {
    run bash -c 'ulimit -v $((256 * 1024)) && exec "$@"' - "$COREWIND" test "$ROOT/testdata"
    expect_status 0
    expect_in "$STDOUT" " 0 failed"
}
# A sanitizer reserves terabytes.
[[ -z ${COREWIND_SANITIZE:-} ]] || unset -f test_the_corpus_runs_in_256_mib_of_address_space

test_a_bundle_past_a_limit_is_refused() {
    expect_refused test members "more than 131072 members"
    expect_refused test growth "grows by more than 1 GiB"
}

test_a_recording_past_a_limit_is_refused() {
    expect_refused samples events "more than 4096 events"
    expect_refused samples event-ids "more than 4194304 event ids"
    expect_refused samples header-bytes "more than 64 MiB"
    expect_refused samples build-ids "more than 1048576 build ids"
}

test_a_blob_past_a_limit_is_refused() {
    jq ".\"coredump-ref\" = \"$REF\"" "$CHAIN" >case.json
    hostile blob-bytes "$REF"
    run capped test --store . case.json
    expect_error "$REF" "the limit is 4 TiB"
    hostile chunk-bytes "$REF"
    run capped test --store . case.json
    expect_error "$REF" "the limit is 16 MiB"
}

test_trimming_does_not_write_memory_that_a_core_only_claims() {
    hostile vast-vdso core
    run capped new --core core --trim --allow-incomplete -o case.json
    expect_status 2
    expect_in "$STDERR" "1 GiB more than the core has"
}

test_a_vast_module_is_not_searched_for_notes_or_unwind_data() {
    hostile vast-module module
    run capped table --json module
    expect_json '[.files[0].table[].rule]' '["no rule"]'
}

test_a_blob_that_a_case_lists_many_times_is_checked_once() {
    jq '.modules += [range(60000) as $i | {ref: ."coredump-ref", "local-path": "/\($i)"}]' \
        "$CHAIN" >case.json
    run capped test --store "$ROOT/coredumps/store" case.json
    expect_status 0
}

test_threads_are_matched_in_linear_time_whatever_their_ids() {
    hostile many-threads core
    corewind new --core core --allow-incomplete -o before.json
    jq '.threads |= map(.lwp += 100000)' before.json >case.json
    run capped rebase case.json
    expect_status 0
    expect_equal "$(jq -c .threads before.json)" "$(jq -c .threads case.json)"
}

test_a_fifo_or_a_device_that_a_core_names_is_not_opened() {
    local path
    mkfifo fifo
    ln -s /dev/zero link
    for path in "$PWD/fifo" "$PWD/link" /dev/full; do
        hostile maps core "$path"
        run capped unwind core
        expect_status 1
        expect_in "$STDERR" "$path: a pipe, socket or device"
    done
    hostile maps core /fifo
    run capped unwind --sysroot . --module-dir . core
    expect_status 1
    expect_in "$STDERR" "fifo: a pipe, socket or device"
}

test_a_fifo_in_place_of_a_debug_file_or_a_blob_is_not_opened() {
    local ref
    build chain chain.c -g
    objcopy --only-keep-debug chain chain.debug
    objcopy --strip-all --add-gnu-debuglink=chain.debug chain
    rm chain.debug
    ref=$(jq -r '."coredump-ref"' "$CHAIN")
    mkfifo chain.debug "$ref"
    run capped table chain
    expect_status 0
    run capped test --store . "$CHAIN"
    expect_error "$ref: a pipe, socket or device"
}

# expect_tame ARGUMENT...: it shows the name, and none of its escape, bell, return, delete or CSI.
expect_tame() {
    run corewind "$@"
    cat "$STDOUT" "$STDERR" >shown
    expect_in shown 'x1b[2J'
    expect_not_in shown $'\e' $'\a' $'\r' $'\x7f' $'\x9b'
}

test_control_characters_in_names_are_never_printed() {
    local name=$'a\e[2J\a\r\x7f\xc2\x9b' form
    build plain library.c -shared -fPIC
    objcopy --add-symbol "$name=.text:0,function,global" plain "$name.so"
    hostile maps "$name" "/missing/$name" "$PWD/$name.so"
    corewind new --core "$name" --allow-incomplete -o case.json
    jq --arg name "$name" '.threads[0].frames[0] = $name' case.json >"$name.json"
    jq --arg name "$name" '.skip = $name' case.json >skipped.json
    printf '{"%s' "$name" >"broken$name.json"
    tar -cf "$name.tar" "$name.json" "broken$name.json"
    for form in "" --json; do
        expect_tame unwind $form "$name"
        expect_tame unwind $form --explain case.json
        expect_tame verify $form "$name"
        expect_tame new $form --core "$name" --allow-incomplete --force -o "new$name.json"
        expect_tame test $form "$name.json" skipped.json "broken$name.json"
        expect_tame rebase $form --dry-run "$name.json"
        expect_tame trim $form "new$name.json"
        expect_tame export $form "$name.json" --force -o "out$name.tar"
        expect_tame import $form --force "out$name.tar"
        expect_tame import $form "$name.tar"
        expect_tame table $form "$name.so"
        expect_tame entry $form --explain "$name.so"
        expect_tame infer $form "$name.so"
    done
}

run_tests "$@"
