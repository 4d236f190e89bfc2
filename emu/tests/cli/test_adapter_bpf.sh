#!/usr/bin/env bash
# Level 2 of the adapter protocol: its messages, and our own unwinder served through them.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

readonly CHAIN=$ROOT/testdata/amd64/chain.json
readonly LOAD='{"type": "load", "object": "messages.o"}'
OURS="$(printf %q "$COREWIND") adapter corewind --level 2"

# Makes messages.o, and adapter.sh, which answers `unwind` with what the file `script` prints, and
# keeps corewind's lines in the file `heard`.
prepare() {
    need clang
    [[ -e $SCRATCH/messages.o ]] ||
        clang -target bpfel -mcpu=v3 -O2 -g -ffreestanding \
            -idirafter "/usr/include/$(gcc -print-multiarch)" \
            -c "$PROGRAMS/messages.bpf.c" -o "$SCRATCH/messages.o"
    cp "$SCRATCH/messages.o" .
    cat >adapter.sh <<'END'
echo '{"type": "hello", "protocol": 1, "name": "messages", "archs": ["amd64", "arm64"]}'
while read -r line; do
    printf '%s\n' "$line" >>heard
    case $line in *'"unwind"'*) sh script ;; esac
done
END
}

# script MESSAGE...: has the adapter send these for each thread, and then stop.
script() {
    printf '%s\n' "$@" '{"type": "frames", "frames": [], "end": "no_record"}' >messages
    echo 'cat messages' >script
    : >heard
}

# send MESSAGE...: sends these about the one thread of a case.
send() {
    script "$@"
    run corewind unwind --unwinder 'sh adapter.sh' "$CHAIN"
}

# load_with MEMBERS
load_with() {
    echo "${LOAD%\}}, $1}"
}

# on MAP TYPE [MEMBERS]: a message about a map.
on() {
    echo "{\"type\": \"$2\", \"map\": \"$1\"${3:+, $3}}"
}

# run_of PROGRAM [MEMBERS]
run_of() {
    echo "{\"type\": \"run\", \"program\": \"$1\"${2:+, $2}}"
}

# expect_replies KEY LINE...: the values of a key in corewind's replies.
expect_replies() {
    expect_stderr ""
    expect_equal "$(printf '%s\n' "${@:2}")" "$(jq -cS ".$1 // empty" heard)"
}

# expect_refused MESSAGE TEXT...: after a plain `load`.
expect_refused() {
    send "$LOAD" "$1"
    expect_error "sh adapter.sh" "${@:2}"
}

test_our_unwinder_gives_the_stacks_of_the_whole_corpus_at_level_2() {
    local count
    count=$(find "$ROOT/testdata" -name '*.json' | wc -l)
    run corewind test --json --unwinder "$OURS" "$ROOT/testdata"
    expect_json '[.passed, .failed, .skipped]' "[$count,0,0]"
    expect_json '[.cases[] | select(.instructions > 0)] | length' "$count"
}

test_our_unwinder_costs_the_same_at_level_2_as_on_the_vm_engine() {
    local cases=("$ROOT"/testdata/{amd64,arm64}/{abort,align-2m,between,chain}.json)
    corewind test --engine vm --write-costs engine.json "${cases[@]}"
    corewind test -j 1 --unwinder "$OURS" --write-costs adapter.json "${cases[@]}"
    expect_same_file engine.json adapter.json
    corewind test --unwinder "$OURS" --check-costs adapter.json --tolerance 0 "$CHAIN"
    edit_json adapter.json '.instructions[] -= 1'
    run corewind test --unwinder "$OURS" --check-costs adapter.json --tolerance 0 "$CHAIN"
    expect_status 1
    expect_in "$STDOUT" "BPF instructions, over 0% more"
}

test_the_gate_refuses_an_adapter_that_runs_no_bytecode() {
    run corewind test --unwinder corewind --write-costs costs.json "$CHAIN"
    expect_error "no instructions to count"
    [[ ! -e costs.json ]] || fail "costs.json was written"
}

test_only_our_unwinder_is_shipped_at_level_2() {
    run corewind adapter libdw --level 2
    expect_error "libdw is not BPF bytecode"
    run corewind adapter corewind --level 3
    expect_error "--level takes 1 or 2"
}

test_a_walk_costs_what_its_last_run_does() {
    prepare
    script "$LOAD" "$(run_of show_sample)" "$(run_of do_nothing)"
    run corewind test --json --unwinder 'sh adapter.sh' "$CHAIN"
    expect_status 1
    expect_json '.cases[].instructions' 2
    expect_equal 2 "$(jq -s 'last.instructions' heard)"
}

test_constants_are_numbers_booleans_or_bytes() {
    prepare
    send "$LOAD" "$(run_of show_constants)" \
        "$(load_with '"constants": {"small": -128, "is_on": true, "triple": "0000000000000000efbe0000"}')" \
        "$(run_of show_constants)"
    expect_replies log '["1 0 0"]' '["-128 1 beef"]'
}

test_the_clock_is_made_up_and_global_data_lasts_from_run_to_run() {
    prepare
    send "$(load_with '"constants": {"runs": 5}')" "$(run_of show_sample)" \
        "$(run_of show_sample '"time": 7')" "$(run_of show_sample)" "$(on .data get)"
    expect_replies log '["run 5 of thread 164 at 3600000000000"]' '["run 6 of thread 164 at 7"]' \
        '["run 7 of thread 164 at 3600000000007"]'
    expect_replies entries '{"00000000":"08000000"}'
}

test_records_come_once_with_their_maps_names() {
    prepare
    # The program starts with its ELF header.
    send "$(load_with "\"constants\": {\"address\": $((0x400000))}")" "$(run_of send_word)" \
        "$(run_of do_nothing)"
    expect_replies records \
        '[{"hex":"7f454c46","map":"ring"},{"hex":"7f","map":"ring"},{"hex":"7f454c46","map":"perf"}]' '[]'
}

test_entries_are_put_read_listed_and_deleted() {
    prepare
    send "$(load_with '"max_entries": {"hash": 4}')" \
        "$(on hash put '"keys": "010002000300", "values": "110000002200000033000000"')" \
        "$(run_of note_in_hash)" "$(on hash get)" \
        "$(on hash delete '"keys": "02000400"')" "$(on hash get '"keys": "01000200"')" \
        "$(on hash delete)" "$(on hash get)" \
        "$(on array put '"index": 1, "values": "aaaabbbb"')" "$(on array get)" \
        "$LOAD" "$(on array get '"keys": "0100000003000000"')"
    expect_replies entries \
        '{"0100":"11000000","0200":"22000000","0300":"33000000","0900":"cdab0000"}' \
        '{"0100":"11000000"}' '{}' '{"00000000":"0000","01000000":"aaaa","02000000":"bbbb"}' \
        '{"01000000":"0000"}'
}

test_inner_maps_are_made_filled_replaced_and_dropped() {
    local show
    show=$(run_of show_inner)
    prepare
    send "$LOAD" "$show" "$(on tables inner '"key": "0700", "max_entries": 2')" \
        "$(on tables put '"inner": "0700", "index": 0, "values": "0a0000000b000000"')" "$show" \
        "$(on tables inner '"key": "0700"')" "$show" "$(on tables delete)" "$show" \
        "$(on untemplated inner '"key": "0100", "map_type": "array", "key_size": 4, "value_size": 1, "max_entries": 1')" \
        "$(on untemplated get '"inner": "0100"')"
    expect_replies log '["0 0"]' '["1 b"]' '["1 0"]' '["0 0"]'
    expect_replies entries '{"00000000":"00"}'
}

test_program_arrays_take_names_from_any_of_the_objects() {
    local call
    call=$(run_of call_slot_1)
    prepare
    send "$(load_with '"more_objects": {"b": "messages.o"}, "shared_maps": {"b/hash": "hash"}, "constants": {"b/small": 2}')" \
        "$(on programs put '"index": 0, "programs": ["do_nothing", "show_constants"]')" "$call" \
        "$(on programs put '"index": 1, "programs": ["b/show_constants"]')" "$call" \
        "$(on programs delete)" "$call" "$(run_of b/note_in_hash)" "$(on hash get)"
    expect_replies log '["1 0 0"]' '["2 0 0"]' '["no program"]' '[]'
    expect_replies entries '{"0900":"cdab0000"}'
}

test_each_architecture_has_an_object_of_its_own() {
    prepare
    script "$(run_of do_nothing)"
    echo "[ -e loaded ] || echo '$LOAD'; touch loaded; cat messages" >script
    run corewind test -j 1 --unwinder 'sh adapter.sh' "$CHAIN" "$ROOT/testdata/arm64/chain.json"
    expect_error "arm64/chain.json" "no \`load\` for arm64 came before it"
}

test_a_new_case_keeps_what_the_bytecode_needs_and_no_more() {
    local read_at='"constants": {"address": ADDRESS}'
    prepare
    cat >holder.c <<'END'
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
int main(void)
{
    char *page = mmap((void *)4096000, 4096, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    strcpy(page, "AAAA");
    strcpy(page + 2000, "BBBB");
    puts("ready");
    fflush(stdout);
    return pause();
}
END
    build holder ./holder.c
    start ./holder
    mkdir testdata coredumps
    script "$(load_with "${read_at/ADDRESS/4096000}")" "$(run_of send_word)"
    corewind new --allow-incomplete --unwinder 'sh adapter.sh' --pid "$pid" -o unneeded.json
    sed -i '$d' messages
    cat >needy.sh <<'END'
echo '{"type": "hello", "protocol": 1, "name": "messages", "archs": ["amd64", "arm64"]}'
while read -r line; do
    case $line in
    *'"unwind"'*) cat messages ;;
    *'"records"'*41414141*) echo '{"type": "frames", "frames": [], "end": "found"}' ;;
    *'"records"'*) echo '{"type": "frames", "frames": [], "end": "not_found"}' ;;
    esac
done
END
    corewind new --allow-incomplete --unwinder 'sh needy.sh' --pid "$pid" -o case.json
    script "$(load_with "${read_at/ADDRESS/4096000}")" "$(run_of send_word)" \
        "$(load_with "${read_at/ADDRESS/4098000}")" "$(run_of send_word)"
    run corewind unwind --unwinder 'sh adapter.sh' case.json
    expect_status 1
    expect_in heard 41414141
    expect_not_in heard 42424242
    plain_blob "$(jq -r '."coredump-ref"' unneeded.json)" >unneeded.core
    expect_not_in unneeded.core AAAA
}

test_a_fault_in_the_bytecode_gives_its_source_line() {
    prepare
    expect_refused "$(run_of overrun)" "fault in overrun" \
        "messages.bpf.c:$(grep -n 'The overrun' "$PROGRAMS/messages.bpf.c" | cut -d: -f1)"
}

test_endless_runs_are_refused() {
    prepare
    echo "echo '$LOAD'; yes '$(run_of do_nothing)' &" >script
    sed -i 's/sh script ;;/sh script; exec cat >heard ;;/' adapter.sh
    run corewind unwind --unwinder 'sh adapter.sh' "$CHAIN"
    expect_error "sh adapter.sh" "after 10000 runs"
}

test_a_bad_load_is_refused() {
    prepare
    send "$(on hash put '"index": 0, "values": ""')"
    expect_error "sh adapter.sh" "its \`put\`: no \`load\` for amd64 came before it"
    expect_refused '{"type": "load"}' '"object" must be a string'
    expect_refused '{"type": "load", "object": "absent.o"}' absent.o "No such file"
    expect_refused '{"type": "load", "object": "adapter.sh"}' "not a BPF object"
    expect_refused "$(load_with '"constants": []')" '"constants" must be an object'
    expect_refused "$(load_with '"constants": {"large": 1}')" "'large'"
    expect_refused "$(load_with '"constants": {"small": 256}')" "256 does not fit in the 8 bits of small"
    expect_refused "$(load_with '"constants": {"small": -129}')" "-129 does not fit"
    expect_refused "$(load_with '"constants": {"small": "0100"}')" "small"
    expect_refused "$(load_with '"constants": {"triple": 1}')" "triple has 12 bytes"
    expect_refused "$(load_with '"max_entries": {"hush": 1}')" "no map 'hush'"
    expect_refused "$(load_with '"max_entries": {"hash": -1}')" '"hash" must be an unsigned integer'
    expect_refused "$(load_with '"max_entries": {".data": 2}')" "has one entry"
}

test_a_bad_message_about_a_map_is_refused() {
    prepare
    expect_refused "$(on hush get)" "no map 'hush'"
    expect_refused "$(on hash put '"keys": "010000", "values": "01000000"')" \
        '"keys" has 3 bytes, but in map hash each has 2'
    expect_refused "$(on hash put '"keys": "01000000", "values": "01000000"')" "2 keys of map hash for 1 value"
    expect_refused "$(on hash put '"keys": "0100", "values": "0x010000"')" "pairs of hex digits"
    expect_refused "$(on hash put '"values": "01000000"')" 'either "keys" or "index"'
    expect_refused "$(on hash put '"index": 0, "values": "01000000"')" "keys of 4 bytes"
    expect_refused "$(on array put '"index": 2, "values": "aaaabbbb"')" "key 03000000: no room"
    expect_refused "$(on array delete)" "cannot be deleted"
    expect_refused "$(on .rodata put '"index": 0, "values": ""')" "is constant"
    expect_refused "$(on ring get)" "ringbuf"
    expect_refused "$(on programs put '"index": 0, "values": "01000000"')" "a list of names"
    expect_refused "$(on programs put '"index": 0, "programs": ["absent"]')" "no program 'absent'"
    expect_refused "$(on tables put '"keys": "0700", "values": "01000000"')" 'takes "inner"'
    expect_refused "$(on tables get '"inner": "0700"')" "no inner map at that key"
    expect_refused "$(on tables inner '"key": "07"')" "a key of map tables has 2"
    expect_refused "$(on tables inner '"key": "0700", "value_size": 8')" "value size"
    expect_refused "$(on untemplated inner '"key": "0700", "map_type": "hash"')" 'no template' '"key_size"'
    expect_refused "$(on hash inner '"key": "0700"')" "not a map of maps"
    expect_refused "$(run_of absent)" "no program 'absent'"
    expect_refused "$(run_of do_nothing '"time": "0x1"')" '"time" must be an integer'
    send "$(load_with '"max_entries": {"array": 4000000}')" "$(on array get)"
    expect_error "over 16 MiB"
}

run_tests "$@"
