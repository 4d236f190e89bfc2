#!/usr/bin/env bash
# corewind's side of the adapter protocol, at level 1, against small scripted adapters.
# shellcheck disable=SC2016 # An adapter's command is for the shell that corewind starts.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

readonly CASES=$ROOT/testdata/amd64
readonly CHAIN=$CASES/chain.json
readonly HELLO='{"type":"hello","protocol":1,"name":"tiny","archs":["amd64"]}'
readonly GREET="read -r line; echo '$HELLO'"
readonly AWAIT_UNWIND="$GREET; read -r line; read -r line"

# scripted [HELLO [STATEMENT]]: the command for programs/scripted_adapter.py.
scripted() {
    printf 'python3 -S %q %s %s' "$PROGRAMS/scripted_adapter.py" "'${1:-{\}}'" "'${2:-}'"
}

# altered HELLO STATEMENT: the command for our own unwinder behind programs/alter_replies.py.
altered() {
    printf '%q adapter corewind | python3 -S %q %s %s' "$COREWIND" "$PROGRAMS/alter_replies.py" \
        "'$1'" "'$2'"
}

# expect_result RESULT ADAPTER CASE...: `test` gives every case this result.
expect_result() {
    run corewind test --json --jobs 1 --unwinder "$2" "${@:3}"
    expect_json '[.cases[].result] | unique | join(" ")' "$1"
}

# A program of a few dozen steps, all of which our own unwinder gets right.
build_tiny() {
    build tiny wrong_cfi.c -DHONEST -nostdlib -static
}

# expect_sweep VERDICTS ADAPTER: the steps of ./tiny have these verdicts, and no others.
expect_sweep() {
    run corewind sweep --json --unwinder "$2" -- ./tiny
    expect_json '[("right", "stopped", "wrong") as $key | select(.[$key] > 0) | $key] | join(" ")' "$1"
}

# logged TYPE FILTER: what jq makes of the messages of that type that an adapter has logged.
logged() {
    jq -rc "select(.type == \"$1\") | $2" log
}

# What an adapter is told

test_a_process_has_its_modules_in_private_files_that_are_then_removed() {
    mkdir tmp
    ADAPTER_LOG=log TMPDIR=tmp run corewind unwind --unwinder "$(scripted '{}' '
for m in process["mappings"]: m["file"] and os.link(m["file"], os.path.basename(m["path"]) + m["start"])
print(oct(os.stat(os.path.dirname(next(m["file"] for m in process["mappings"] if m["file"]))).st_mode), file=sys.stderr)')" \
        "$CASES/vdso.json"
    expect_stderr 0o40700
    expect_equal "" "$(ls tmp)"
    local code='.mappings[] | select(.executable and .path != null)' path start id
    expect_equal $'libc.so.6 true\nlinux-vdso.1.so null' "$(logged process \
        "$code"' | "\(.path | sub(".*/"; "")) \(.trimmed)"' | grep '^li' | sort)"
    while read -r path start id; do
        expect_equal "$id" "$(build_id "${path##*/}$start" 2>/dev/null)"
    done < <(logged process "$code"' | "\(.path) \(.start) \(.build_id)"')
}

test_the_bias_gives_the_addresses_that_a_case_expects() {
    local case
    for case in lld mold no-pie; do
        run corewind unwind --json --unwinder "$(scripted '{}' '
m, = (m for m in process["mappings"] if int(m["start"], 16) <= frames[0] < int(m["end"], 16))
frames = ["%s %s+%#x" % (m["executable"], os.path.basename(m["path"]), frames[0] - int(m["bias"], 16))]')" \
            "$CASES/$case.json"
        expect_json '.threads[0].frames[0]' "True $(jq -r '.threads[0].frames[0]' "$CASES/$case.json")"
    done
}

test_a_thread_has_every_register_by_its_name() {
    ADAPTER_LOG=log run corewind test -j 1 --unwinder "$(scripted)" "$ROOT"/testdata/*/chain.json
    expect_equal "r10 r11 r12 r13 r14 r15 r8 r9 rax rbp rbx rcx rdi rdx rip rsi rsp
pc sp $(printf 'x%d\n' {0..30} | sort | xargs)" "$(logged unwind '.registers | keys | join(" ")')"
    expect_equal 1 "$(logged hello .protocol)" # One adapter served both cases.
}

test_a_read_gives_all_of_its_bytes_or_null() {
    run corewind unwind --json --unwinder "$(scripted '{"stack_bytes": 16}' '
header = int(next(m["start"] for m in process["mappings"] if m["file"]), 16)
top = bytes.fromhex(request["stack"]["hex"])
frames = [repr(x) for x in (read(header, 4), read(header - 1, 4), read(2**64 - 1, 2), read(header, 0),
    len(top), top == read(registers["rsp"], 16))]')" "$CHAIN"
    expect_json '.threads[0].frames | join(" ")' "b'\\x7fELF' None None b'' 16 True"
}

test_a_sweep_describes_the_process_again_only_when_its_mappings_change() {
    build program maps_once.c -nostdlib -static
    ADAPTER_LOG=log run corewind sweep --unwinder "$(scripted)" -- ./program
    expect_equal $'[]\n["0x10003000"]' \
        "$(logged process '[.mappings[] | select(.start == "0x10000000") | .end]')"
    logged process '.mappings[] | select(.path == "linux-vdso.1.so") | .file // "none"' | uniq >vdso
    expect_equal 1 "$(grep -c ^/ vdso)"
}

# An adapter that gives what eu-stack prints of the core.
readonly BY_CORE='
import re, subprocess
exe = next(m["path"] for m in process["mappings"] if m["executable"])
out = subprocess.run(["eu-stack", "-q", "--core", process["core"], "-e", process["sysroot"] + exe],
    capture_output=True, text=True).stdout
frames, end = [int(a, 16) for a in re.findall(r"#\d+ +(0x\w+)", out)], "complete"'

test_an_adapter_that_needs_a_core_gets_one_for_a_case_and_for_each_step() {
    need eu-stack
    local adapter
    adapter=$(scripted '{"needs": ["core"]}' "$BY_CORE")
    expect_result passed "$adapter" "$CHAIN"
    build_tiny
    ADAPTER_LOG=log run corewind sweep --limit 8 --unwinder "$adapter" -- ./tiny
    expect_in "$STDOUT" "8 steps: 8 right"
    expect_equal 8 "$(logged process .core | wc -l)"
}

# What an adapter's stack means

test_interrupted_frames_are_found_with_or_without_a_return_offset() {
    local cases=("$ROOT"/testdata/*/{signal,signal-nested,signal-altstack,null-call-handled}.json)
    expect_result passed "$(altered '{}' '')" "${cases[@]}"
    local subtract='frames[1:] = [(f - 4) % 2**64 for f in frames[1:]]'
    expect_result passed "$(altered '{"return_offset": 4}' "$subtract")" "${cases[@]}"
    expect_result failed "$(altered '{"return_offset": 1}' "$subtract")" "${cases[@]}"
}

test_a_signature_is_stripped_from_return_addresses_on_arm64_only() {
    local adapter
    adapter=$(altered '{}' 'frames[1:] = [f | 0x2a << 48 for f in frames[1:]]')
    expect_result passed "$adapter" "$ROOT/testdata/arm64/chain.json"
    expect_result failed "$adapter" "$CHAIN"
}

test_omits_bottom_excuses_the_last_frame_and_no_other() {
    build_tiny
    expect_sweep right "$(altered '{"omits_bottom": true}' 'frames.pop()')"
    expect_result passed "$(altered '{"omits_bottom": true}' 'frames.pop()')" "$CHAIN"
    expect_sweep "stopped wrong" "$(altered '{}' 'frames.pop()')"
    expect_result failed "$(altered '{"omits_bottom": true}' 'del frames[-2:]')" "$CHAIN"
    expect_result failed "$(altered '{"omits_bottom": true}' 'del frames[-2]')" "$CHAIN"
    expect_result failed "$(altered '{"omits_bottom": true}' 'frames.pop(); end = "x"')" "$CHAIN"
}

test_max_frames_excuses_only_a_stack_that_fills_it() {
    build_tiny
    expect_sweep right "$(altered '{"max_frames": 2}' 'del frames[2:]')"
    expect_sweep "right wrong" "$(altered '{"max_frames": 3}' 'del frames[2:]')"
    expect_result passed "$(altered '{"max_frames": 2}' 'del frames[2:]; end = "full"')" "$CHAIN"
    expect_result failed "$(altered '{"max_frames": 3}' 'del frames[2:]')" "$CHAIN"
    expect_result failed "$(altered '{"max_frames": 2}' 'frames[1:] = [frames[2]]')" "$CHAIN"
    run corewind unwind --json --unwinder "$(altered '{"max_frames": 2}' 'del frames[2:]')" "$CHAIN"
    expect_status 1
    expect_json '.threads[0].end' max_frames
}

test_an_adapters_own_word_matches_any_expected_error_and_nothing_else() {
    local stops=$CASES/smashed-return.json adapter
    adapter=$(altered '{}' 'end = "lost\x1b[2J"')
    expect_result passed "$adapter" "$stops"
    expect_result failed "$adapter" "$CHAIN"
    expect_result failed "$(altered '{}' 'end = "complete"')" "$stops"
    expect_result failed "$(altered '{}' 'frames.pop()')" "$stops"
    run corewind unwind --unwinder "$adapter" "$CHAIN"
    expect_status 1
    expect_in "$STDOUT" '<unwinding aborted due to error lost\x1b[2J>'
}

test_a_runtimes_frame_is_compared_as_text() {
    expect_result passed "$(altered '{}' '')" "$CASES/python-3.11.json"
    expect_result failed "$(altered '{}' '
frames = [f + "0" if isinstance(f, str) else f for f in frames]')" "$CASES/python-3.11.json"
}

test_cases_of_other_architectures_and_runtimes_are_skipped() {
    run corewind test --unwinder "$(altered '{"name": "a", "archs": ["amd64"], "runtimes": ["go"]}' '')" \
        "$ROOT"/testdata/*/chain.json "$CASES"/{python-3.11,go-pie}.json
    expect_status 0
    expect_in "$STDOUT" "a does not unwind arm64" "a runtime that a does not unwind: python"
    expect_last_line "2 passed, 0 failed, 2 skipped"
    run corewind test --unwinder "$GREET; cat >/dev/null" "$ROOT/testdata/arm64/chain.json"
    expect_error "no case was run"
}

test_a_fault_fails_an_adapters_read_and_one_that_it_never_reads_skips_the_case() {
    export COREWIND_STORE=$ROOT/coredumps/store
    ADAPTER_LOG=log run corewind unwind --unwinder "$(scripted)" "$CHAIN"
    jq --arg sp "$(logged unwind .registers.rsp)" '."fault-addresses" = [$sp] |
        .threads[0].frames |= [first, "<unwinding aborted due to error read_failed>"]' "$CHAIN" >case.json
    local read='word = read(registers["rsp"] - 7, 8)' go_on='frames, end = [frames[0], 1], "complete"'
    expect_result passed "$(scripted '{}' "$read; frames[1:] = [1] if word else []")" case.json
    expect_result failed "$(scripted '{}' "$read; $go_on")" case.json
    expect_result skipped "$(scripted '{}' "$go_on")" case.json
}

# Adapters that fail

# expect_failure ADAPTER TEXT...: `unwind` exits 2, with the command and these texts.
expect_failure() {
    run corewind unwind --unwinder-timeout "${TIMEOUT:-30}" --unwinder "$1" "$CHAIN"
    expect_error "unwinder '$1'" "${@:2}"
}

test_an_adapter_that_ends_is_reported_with_how() {
    expect_failure "exit 3" "exited with status 3"
    expect_failure "no-such-adapter 2>/dev/null" "exited with status 127"
    expect_failure "$AWAIT_UNWIND; kill -SEGV \$\$" "was killed: Segmentation fault"
    expect_failure "$AWAIT_UNWIND; printf '{'" "in the middle of a line"
    expect_failure "exec <&-; echo '$HELLO'; sleep 1000 & exit 4" "exited with status 4"
}

test_a_bad_line_is_reported_with_its_fault() {
    local line
    local -A faults=(
        ['debugging']="bad line"
        ['[1]']='no object with a "type"'
        ['{"type":"hello"}']="no such message"
        ['{"type":"read","address":16,"size":8}']='"address" must be a string'
        ['{"type":"read","address":"0x10","size":-1}']='"size" must be a whole number'
        ['{"type":"read","address":"0x10","size":1048577}']="to 1048576"
        ['{"type":"frames","frames":[1],"end":"complete"}']="frames[0]: must be a string"
        ['{"type":"frames","frames":["0x1"]}']='"end": must be a string'
    )
    for line in "${!faults[@]}"; do
        expect_failure "$AWAIT_UNWIND; echo '$line'" "${faults[$line]}"
    done
    expect_failure "echo '${HELLO/:1/:2}'" '"protocol" must be 1'
    expect_failure "echo '${HELLO%\}},\"needs\":[\"more\"]}'" "it needs 'more'"
    expect_failure "echo '${HELLO%\}},\"max_frames\":\"8\"}'" '"max_frames" must be'
}

test_a_flood_is_cut_off() {
    expect_failure "cat /dev/zero" "a line of more than 16 MiB"
    expect_failure "$AWAIT_UNWIND; yes '{\"type\":\"frames\",\"frames\":[],\"end\":\"x\"}'" \
        "more output follows"
    run corewind unwind --unwinder "$(scripted '{}' 'frames *= 65537')" "$CHAIN"
    expect_error "at most 65536"
}

test_an_adapter_that_hangs_is_timed_out() {
    local read='{"type":"read","address":"0x400000","size":4096}'
    TIMEOUT=1 expect_failure "sleep 1000" "has not answered after 1 second"
    TIMEOUT=1 expect_failure "$GREET; yes '$read'" "has not read its input"
    TIMEOUT=1 expect_failure "$GREET; while read -r line; do echo '$read'; sleep 0.05; done" "timed out"
}

test_a_failed_adapter_is_not_asked_again() {
    run corewind test --jobs 1 --unwinder "echo >>starts; $AWAIT_UNWIND" "$CHAIN" "$CASES/signal.json"
    expect_status 2
    expect_last_line "0 passed, 2 failed, 0 skipped"
    expect_equal 1 "$(wc -l <starts)"
    build_tiny
    run corewind sweep --unwinder "$AWAIT_UNWIND; exit 5" -- ./tiny
    expect_error "exited with status 5"
}

test_an_interrupted_sweep_does_not_wait_for_an_adapter_that_hangs() {
    build_tiny
    spawn "$COREWIND" sweep --unwinder-timeout 1000 \
        --unwinder "$AWAIT_UNWIND; touch asked; sleep 1000" -- ./tiny >report
    wait_until test -e asked
    kill -TERM "$pid"
    wait_until grep -q "^0 steps" report
}

is_gone() {
    [[ ! -e $1 ]]
}

test_no_descendant_and_no_file_outlives_corewind() {
    local signal survivor
    mkdir tmp
    for signal in KILL TERM; do
        TMPDIR=tmp spawn "$COREWIND" unwind "$CHAIN" --unwinder "trap '' TERM HUP; $AWAIT_UNWIND
            (setsid sleep 1000 & echo \$! >pids); sleep 1000 & echo \$! \$\$ >>pids; mv pids $signal; wait"
        wait_until test -e "$signal"
        finish "$pid" "$signal"
        for survivor in $(<"$signal"); do
            wait_until is_gone "/proc/$survivor"
        done
        wait_until is_gone tmp/corewind-*
    done
    run corewind test "$CHAIN" --unwinder \
        "setsid sleep 1000 & echo \$! >pid; $(printf %q "$COREWIND") adapter corewind"
    expect_status 0
    is_gone "/proc/$(<pid)" || fail "a daemon outlived a run that passed"
}

test_options_for_our_own_unwinder_are_refused() {
    local option
    for option in --explain --stats --engine=kernel --object=a.o; do
        run corewind unwind "$option" --unwinder "touch started" "$CHAIN"
        expect_error "${option%=*} is for our own unwinder"
    done
    is_gone started || fail "the adapter was started"
}

# Cases that are made with an adapter

# Reads all of each stack, and a secret in the program's data. It shows one live word of a stack,
# and with SHOW_DATA the secret, which it reads only once for a process. With PARSE_DATA
# it dies without that.
readonly GREEDY='
sp = registers.get("rsp") or registers["sp"]
stack = next(m for m in process["mappings"] if int(m["start"], 16) <= sp < int(m["end"], 16))
words = b"".join(read(a, 4096) or bytes(4096) for a in range(sp & ~4095, int(stack["end"], 16), 4096))
process["data"] = process.get("data") or read(int(os.environ["DATA"], 16), 11)
assert all(process["data"]) or "PARSE_DATA" not in os.environ
frames, end = frames[:1] + ["shows " + repr(b"AAAAAAAA" in words)], "complete"
frames += ["data " + repr(process["data"])] * ("SHOW_DATA" in os.environ)'

test_a_new_case_keeps_what_the_adapter_needs_and_no_other_secret() {
    build secrets secrets.c -no-pie -static -DLARGE_FRAME=64
    DATA=$(readelf -sW secrets | awk '$8 == "initialised" { print $2 }')
    export DATA SECRET=environment:QZXJQZXJQZXJQZXJ
    start ./secrets main wait argument:QZXJQZXJQZXJ
    local adapter need
    adapter=$(scripted '{}' "$GREEDY")
    corewind new --pid "$pid" --unwinder "$adapter" -o case.json
    expect_equal '["scripted","shows True"]' "$(jq -c '[."made-with", .threads[0].frames[1]]' case.json)"
    expect_result passed "$adapter" case.json

    plain_blob "$(jq -r '."coredump-ref"' case.json)" >kept.core
    expect_not_in kept.core QZXJ ZXJQ XJQZ JQZX AAAAAAAAA initial
    for need in SHOW_DATA PARSE_DATA; do
        env "$need=1" "$COREWIND" new --pid "$pid" --unwinder "$adapter" -o "$need.json"
        plain_blob "$(jq -r '."coredump-ref"' "$need.json")" >needed.core
        expect_in needed.core initialised
    done
    plain_blob "$(jq -r '.modules[0].ref' case.json)" >kept.module
    expect_same_file secrets kept.module

    cp case.json before.json
    run corewind trim case.json
    expect_stdout "left case.json as it is, since it was made with scripted"
    run corewind rebase case.json
    expect_status 1
    expect_same_file before.json case.json
    corewind export case.json -o bug.tar
    tar -xOf bug.tar --wildcards '*.json' >exported.json
    expect_same_file case.json exported.json
}

test_a_new_case_holds_each_unwinder_to_the_frames_above_an_omitted_bottom() {
    corewind store get --store "$ROOT/coredumps/store" -o core "$(jq -r '."coredump-ref"' "$CHAIN")"
    corewind gdb "$CHAIN" --extract files
    local adapter
    adapter=$(altered '{"omits_bottom": true}' 'frames.pop()')
    corewind new --core core --sysroot files/sysroot --unwinder "$adapter" -o case.json
    expect_result passed "$adapter" case.json
    expect_result failed "$(altered '{"omits_bottom": true}' 'del frames[-2:]')" case.json
    corewind test case.json

    adapter=$(altered '{}' 'end = "my_word"')
    corewind new --core core --sysroot files/sysroot --unwinder "$adapter" --allow-incomplete -o word.json
    expect_in word.json "due to error my_word"
    expect_result passed "$adapter" word.json
}

test_a_sweep_saves_a_case_that_fails_for_the_adapter_and_passes_for_a_better_one() {
    build_tiny
    run corewind sweep --save saved --unwinder frame-pointer -- ./tiny
    expect_status 1
    expect_equal frame-pointer "$(jq -r '."made-with"' saved/*.json | sort -u)"
    expect_result failed frame-pointer saved
    expect_result passed libdw saved
}

# qemu's trampoline is in no module, and the frame-pointer adapter never reads it.
test_a_saved_case_keeps_the_trampoline_that_marks_an_interrupted_frame() {
    need qemu-aarch64
    build_for aarch64 program handles_once_arm64.s -nostdlib -static
    run corewind sweep --save saved --unwinder frame-pointer -- ./program
    expect_status 1
    expect_not_in "$STDERR" "is not saved"
    expect_in "$STDOUT" "(a handler is running)" "saved as"
}

test_a_saved_step_keeps_no_secret_that_the_adapter_read_of_other_threads_stacks() {
    build secrets secrets.c -static -DLARGE_FRAME=64
    SECRET=none run corewind sweep --from misdescribed --limit 1 --save saved --unwinder "$(scripted '{}' '
stacks = [m for m in process["mappings"] if not m["path"] and int(m["end"], 16) - int(m["start"], 16) >= 2**20]
end = "read_%d" % sum(read(int(m["end"], 16) - 16384, 16384) is not None for m in stacks if m["writable"])
frames = frames[:1]')" -- ./secrets main return none
    expect_in "$STDOUT" read_2 "saved as"
    (cd saved && plain_blob "$(jq -r '."coredump-ref"' ./*.json)") >kept.core
    expect_not_in kept.core QZXJ
}

test_a_number_that_is_no_address_is_not_taken_for_a_runtimes_frame() {
    local number
    for number in -8 '2**64'; do
        run corewind unwind --unwinder "$(scripted '{"runtimes": ["go"]}' "frames[1:] = [$number]")" "$CHAIN"
        expect_error "frames[1]" "is not an address of 64 bits"
    done
}

test_an_architecture_under_another_name_is_refused() {
    run corewind test --unwinder "$(scripted '{"archs": ["x86_64", "arm64"]}' '')" "$CHAIN"
    expect_status 2
    expect_in "$STDERR" 'x86_64 is spelled "amd64"'
    run corewind test --shard 1/1 --unwinder "$(scripted '{"archs": ["x64"]}' '')" "$CHAIN"
    expect_status 2
    expect_in "$STDERR" '"archs" must list'
}

test_an_adapter_that_takes_changes_can_rebuild_each_step() {
    build_tiny
    run corewind sweep --json --limit 60 --unwinder "$(scripted '{"stack_bytes": 512, "takes_changes": true}' '
stack = request["stack"]
known = globals().setdefault("known", {})
known.update(enumerate(bytes.fromhex(stack["hex"]), int(stack["address"], 16)))
start, stop = int(stack["start"], 16), int(stack["end"], 16)
is_same = start == registers["rsp"] and bytes(map(known.get, range(start, stop))) == read(start, stop - start)
frames, end = frames[:1], "same" if is_same else "different"')" -- ./tiny
    expect_json '[.failures[].unwound.end] | unique' '["same"]'
}

test_an_adapter_reads_memory_as_it_was_before_the_instruction() {
    build stores stores.s -nostdlib -static
    local word
    word=0x$(nm stores | awk '$3 == "word" { print $1 }')
    run corewind sweep --unwinder "$(scripted '{}' "
print(read($word, 1)[0], end=\" \", file=sys.stderr, flush=True)")" -- ./stores
    expect_in "$STDERR" "0 0 0 1 1 5 5 9 9 7 5 10 10 10 "
}

test_an_adapter_that_needs_a_core_makes_only_whole_cases() {
    local adapter
    adapter=$(scripted '{"needs": ["core"]}' 'end = "unsure"')
    build_tiny
    run corewind sweep --save saved --unwinder "$adapter" -- ./tiny
    expect_error --no-trim
    run corewind new --pid $$ --unwinder "$adapter" -o case.json
    expect_error --no-trim
    run corewind sweep --limit 1 --save saved --no-trim --unwinder "$adapter" -- ./tiny
    expect_status 1
    expect_result failed "$adapter" saved
    expect_equal 600 "$(stat -c %a "saved/coredumps/store/$(jq -r '."coredump-ref"' saved/*.json)")"
    run corewind export saved/*.json -o bug.tar
    expect_error "its core is whole" --no-trim
    [[ ! -e bug.tar ]] || fail "a whole core was exported"
    corewind export --no-trim saved/*.json -o bug.tar
}

test_verify_takes_an_adapter_and_a_directory() {
    mkdir cases
    cp "$CHAIN" "$CASES/signal.json" cases
    jq '.skip = "not today"' "$CHAIN" >cases/skipped.json
    export COREWIND_STORE=$ROOT/coredumps/store
    run corewind verify --json cases
    expect_status 0
    expect_json '[.cases[] | .skipped // .threads[0].verdict]' '["agree","agree","not today"]'
    corewind verify --unwinder "$(altered '{"omits_bottom": true}' 'frames.pop()')" cases
    run corewind verify --unwinder "$(altered '{"name": "mine"}' 'frames[1] += 1')" cases
    expect_status 1
    expect_in "$STDOUT" cases/chain.json "(- libdw, + mine)" "0 agree, 2 differ"
    echo '{' >cases/broken.json
    run corewind verify cases
    expect_error cases/broken.json
    expect_in "$STDOUT" "2 agree"
}

run_tests "$@"
