#!/usr/bin/env bash
# corewind sweep: by ptrace for x86-64, and through qemu for arm64.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

ulimit -c 0

declare -rA TRIPLETS=([amd64]=x86_64-linux-gnu [arm64]=aarch64-linux-gnu)

# build_for ARCH OUTPUT SOURCE [FLAG]...: an OUTPUT in $SCRATCH is built once for all tests.
build_for() {
    local -A flags=([amd64]=-m64 [arm64]=-mno-outline-atomics)
    local compiler=${TRIPLETS[$1]}-gcc
    [[ $3 != *.cc ]] || compiler=${TRIPLETS[$1]}-g++
    [[ $1 != amd64 || $(uname -m) == x86_64 ]] || skip "x86-64 programs are swept only on x86-64"
    [[ $1 != arm64 ]] || need qemu-aarch64
    need "$compiler"
    [[ -e $2 ]] || "$compiler" -O2 -fno-optimize-sibling-calls -pthread -Wl,--build-id \
        "${flags[$1]}" -o "$2" "$PROGRAMS/$3" "${@:4}"
}

build_bare() {
    build_for "$@" -nostdlib -static
}

# The C library's start takes some steps for each byte of the environment.
SWEEP=(env -i "PATH=$(dirname "$(command -v qemu-aarch64 || echo /usr/bin/.)")"
    "ASAN_OPTIONS=${ASAN_OPTIONS:-}" "UBSAN_OPTIONS=${UBSAN_OPTIONS:-}" "$COREWIND" sweep)

# sweep_feat ARCH FEAT [OPTION]...: from `perform`, unless the options say otherwise.
sweep_feat() {
    build_for "$1" "$SCRATCH/feats-$1" feats.c -static
    local options=("${@:3}")
    (($# > 2)) || options=(--from perform)
    run "${SWEEP[@]}" --json "${options[@]}" -- "$SCRATCH/feats-$1" "$2" started
}

# expect_landmarks COUNT [NAME]...: the program did its work, and the only wrong steps are the COUNT
# that it planted. The true stack of the first has these names, in order, among others.
expect_landmarks() {
    local wrong='.failures[] | select(.verdict == "wrong")' names
    expect_in "$STDERR" "done"
    expect_json "[$wrong | [.function, .count]]" "[[\"landmark\",$1]]"
    names=" ${*:2} "
    expect_json "$wrong.true.names | map(select(. as \$name | \"$names\" | contains(\" \(\$name) \"))) |
        join(\" \")" "${*:2}"
}

address_of() {
    printf '0x%x' "0x$(readelf -sW "$1" | awk -v name="$2" '$8 == name { print $2 }')"
}

a_wrong_directive_is_caught_at_exactly_its_instructions() {
    build_bare "$1" program wrong_cfi.c
    run corewind sweep --trust-cfi --json -- ./program
    expect_status 1
    expect_json '[.stopped, .wrong, .steps - .right]' '[0,6,6]'
    expect_json '.failures[] | [.verdict, .module, .function, .count]' '["wrong","program","liar",6]'
    expect_json '.failures[].instructions[] | "\(.address) \(.count)"' \
        "$(address_of program bad_1) 3"$'\n'"$(address_of program bad_2) 3"
    expect_json '.failures[] | .true.names, .unwound.names[:2]' \
        '["liar","outer","main","_start"]'$'\n''["liar","decoy"]'
    run corewind sweep --trust-cfi -- ./program
    expect_in "$STDOUT" "WRONG program  liar  6 steps" "3  nop" outer decoy
}
on_both a_wrong_directive_is_caught_at_exactly_its_instructions

the_right_directive_passes_and_saves_nothing() {
    build_bare "$1" program wrong_cfi.c -DHONEST
    run corewind sweep --trust-cfi --json --save saved -- ./program
    expect_status 0
    expect_json '[.steps > 30, .steps - .right, .failures]' '[true,0,[]]'
    expect_equal program "$(ls)"
}
on_both the_right_directive_passes_and_saves_nothing

a_saved_case_expects_the_true_stack_and_fails() {
    local frame
    build_bare "$1" program wrong_cfi.c
    run corewind sweep --trust-cfi --save saved -- ./program
    expect_in "$STDOUT" "saved as saved/wrong-program-liar.json"
    for frame in $(jq -r '.threads[].frames[]' saved/wrong-program-liar.json); do
        eu-addr2line -f -e program "${frame#program+}" | sed -n 1p
    done >functions
    expect_equal "liar outer main _start" "$(xargs <functions)"
    rm program
    run corewind test saved
    expect_status 1
    expect_in "$STDOUT" "frame 1"
    expect_last_line "0 passed, 1 failed, 0 skipped"
}
on_both a_saved_case_expects_the_true_stack_and_fails

# _start has one instruction before main, and three or two after it.
every_instruction_is_one_step() {
    local -A after=([amd64]=3 [arm64]=2)
    build_bare "$1" program counted.c
    run corewind sweep -- ./program
    expect_status 0
    expect_stdout "$((204 + after[$1])) steps: $((204 + after[$1])) right, 0 stopped, 0 wrong"
    expect_stderr "corewind: ./program exited with status 7"
    run corewind sweep --json --from main -- ./program
    expect_json .steps "$((203 + after[$1]))"
    run corewind sweep --json --from main --limit 50 -- ./program
    expect_json '[.steps, .right]' '[50,50]'
    expect_stderr ""
}
on_both every_instruction_is_one_step

test_what_cannot_be_swept_is_an_error() {
    build_bare arm64 program counted.c
    run corewind sweep --from absent -- ./program
    expect_error "without entering a function called 'absent'"
    run corewind sweep -- no-such-program
    expect_error "no such program"
    run corewind sweep --save program -- ./program
    expect_error "not a directory"
    run env PATH=/nowhere "$COREWIND" sweep -- ./program
    expect_error "install qemu-user"
}

# feat ARCHS NAME FEAT COUNT [FUNCTION]...: defines tests that the feat is followed.
feat() {
    local arch
    for arch in $1; do
        eval "test_$2_on_$arch() { sweep_feat $arch $3; expect_landmarks ${*:4}; }"
    done
}

both="amd64 arm64"
feat amd64 nested_signals_are_followed nested_signals 1 on_inner on_outer nested_signals main
feat "$both" two_signals_at_once_are_followed simultaneous_signals 2 on_inner on_inner main
feat "$both" nested_signals_on_an_alternate_stack_are_followed alternate_stack 1 \
    on_inner on_outer alternate_stack main
feat "$both" an_ignored_signal_adds_no_frame ignored_signal 1 landmark ignored_signal perform main
feat "$both" a_restarted_call_is_followed restarted_call 1 on_alarm restarted_call main
feat "$both" a_call_outlasts_an_ignored_signal ignored_during_call 1 ignored_during_call main
feat "$both" a_raised_sigtrap_reaches_the_program raised_trap 1 on_inner raised_trap main
feat "$both" a_trap_instruction_reaches_the_program trap_instruction 1 on_trap trap_instruction main
feat amd64 a_sigtrap_handler_survives_running repeated_trap 2 on_trap repeated_trap main
feat amd64 a_sigtrap_handler_survives_blocking trap_after_blocking 1 on_inner trap_after_blocking
feat "$both" longjmp_is_followed long_jump 1 landmark long_jump perform main
feat "$both" siglongjmp_leaves_a_handler jump_from_handler 1 landmark jump_from_handler perform main
feat arm64 load_exclusive_loops_end exclusive_loop 1 exclusive_loop main
feat amd64 every_thread_is_checked threads 4 landmark in_thread
feat "$both" a_blocked_thread_holds_up_no_other meeting_threads 3 landmark echo
feat "$both" a_spinning_thread_holds_up_no_other spinning_threads 10 landmark spin_until_handled
feat "$both" a_signal_to_a_second_thread_is_followed signalled_thread 1 on_inner await_signal
feat amd64 a_forked_child_has_its_parents_callers forked 2 forked perform main
feat amd64 a_vforked_child_has_its_parents_callers vforked 2 vforked perform main
feat arm64 a_forked_child_runs_unchecked forked 1 forked perform main # qemu's vfork is fork.
feat amd64 exec_starts_a_new_stack replaced 1 long_jump perform main _start
feat amd64 exec_by_a_thread_starts_a_new_stack replaced_by_thread 1 long_jump perform main _start

expect_starts() {
    expect_equal "$1" "$(grep -cx started "$STDERR")"
}

# The handler was set, and has run once, on the way.
from_runs_to_its_function_at_full_speed() {
    sweep_feat "$1" long_prelude --from in_thread
    expect_landmarks 2 landmark in_thread long_prelude perform main _start
    expect_starts 1
    expect_json .unknown 0
}
on_both from_runs_to_its_function_at_full_speed

running_and_stepping_to_from_give_the_same_report() {
    local report='del(.failures[] | .true.lwp, .unwound.lwp)'
    sweep_feat "$1" long_jump --from leap --step-all
    jq "$report" "$STDOUT" >stepped
    sweep_feat "$1" long_jump --from leap
    expect_landmarks 1 landmark long_jump perform main _start
    expect_starts 1
    expect_equal "$(<stepped)" "$(jq "$report" "$STDOUT")"
}
on_both running_and_stepping_to_from_give_the_same_report

from_checks_the_threads_that_were_already_there() {
    sweep_feat "$1" busy_threads --from in_thread
    expect_landmarks 12 landmark in_thread
    expect_starts 1
}
on_both from_checks_the_threads_that_were_already_there

test_from_may_be_entered_first_by_a_child_or_after_exec() {
    sweep_feat amd64 forked --from landmark
    expect_landmarks 2 landmark forked perform main
    expect_starts 1
    sweep_feat amd64 replaced --from leap
    expect_landmarks 1 landmark long_jump perform main
    expect_starts 1
}

from_may_be_in_a_library_that_is_loaded_later() {
    build_for "$1" plugin.so plugin.c -shared -fPIC
    build_for "$1" program feats.c -DDYNAMIC
    run "${SWEEP[@]}" --json --from call_back -- ./program loaded_library started
    expect_landmarks 1 landmark call_back loaded_library perform main _start
    expect_starts 1
}
on_both from_may_be_in_a_library_that_is_loaded_later

a_signal_frame_beneath_from_takes_a_second_run() {
    sweep_feat "$1" alternate_stack --from on_inner
    expect_landmarks 1 on_inner on_outer alternate_stack main
    expect_in "$STDERR" "is run a second time"
    expect_starts 2
}
on_both a_signal_frame_beneath_from_takes_a_second_run

test_input_is_not_lost_to_a_second_run() {
    cat >program.c <<'END'
#include <signal.h>
#include <unistd.h>
static char word[8];
void echo(void) { write(2, word, 6); }
static void handle(int number) { echo(); }
int main(void) { read(0, word, 6); signal(SIGUSR1, handle); raise(SIGUSR1); }
END
    gcc -static -o program program.c
    printf '%s\n' taken given later >words
    { read -r _ && run "${SWEEP[@]}" --from echo -- ./program; } <words
    expect_in "$STDERR" "is run a second time" given
    expect_not_in "$STDERR" later

    mkfifo pipe
    { echo piped >&3 && run "${SWEEP[@]}" --from echo -- ./program <pipe; } 3<>pipe
    expect_in "$STDERR" "is stepped to 'echo'" piped
    expect_not_in "$STDERR" "is run a second time"
}

test_a_program_on_musl_is_run_only_once() {
    need musl-gcc
    musl-gcc -O2 -static -o program "$PROGRAMS/feats.c"
    run "${SWEEP[@]}" --json --from in_thread --limit 5 -- ./program threads started
    expect_stderr started
    expect_json .steps 5
}

# Both unwinders take main for the bottom, so they agree at `inner`.
a_seed_that_a_return_disproves_is_dropped() {
    build_bare "$1" program false_bottom.c
    run corewind sweep --json --from inner -- ./program
    expect_in "$STDERR" "a return has disproved"
    expect_json '.failures[] | [.verdict, .true.names, .unwound.names]' \
        '["wrong",["inner","main","_start"],["inner","main"]]'
    run corewind sweep --step-all --from inner -- ./program
    expect_status 1
    expect_stderr ""
}
on_both a_seed_that_a_return_disproves_is_dropped

# glibc gives the two instructions after clone's system call the parent's rule. That the child's
# steps there are checked shows when the rule is trusted.
test_every_thread_is_checked_from_its_first_instruction_on_arm64() {
    sweep_feat arm64 threads
    expect_landmarks 4 landmark in_thread
    sweep_feat arm64 threads --from perform --trust-cfi
    expect_json '.failures[] | select(.function == "clone") |
        [.true.names, (.instructions[] | "\(.count) \(.text | split(" ")[0])")]' \
        '[["clone"],"3 cmp","3 b.eq"]'
}

# sweep_past_meddler MISHAP
sweep_past_meddler() {
    need python3 qemu-aarch64
    printf '#!/bin/bash\nexec %q %q %q %q "$@"\n' "$(python3 -c 'import sys; print(sys.executable)')" \
        "$PROGRAMS/meddler.py" "$1" "$(command -v qemu-aarch64)" >qemu-aarch64
    chmod +x qemu-aarch64
    build_bare arm64 program counted.c
    run "${SWEEP[@]/#PATH=*/PATH=$PWD}" -- ./program
}

test_a_spoiled_reply_from_qemu_is_an_error() {
    local mishap
    for mishap in ok_for_registers ok_for_step; do
        sweep_past_meddler "$mishap"
        expect_error "gave an unexpected reply: 'OK'"
    done
}

# The two wait side by side.
test_a_silent_stub_is_an_error_but_a_sleeping_program_is_not() {
    build_for arm64 "$SCRATCH/feats-arm64" feats.c -static
    spawn "${SWEEP[@]}" --from perform -- "$SCRATCH/feats-arm64" long_sleep >slept 2>&1
    sweep_past_meddler silence_for_step
    expect_error "qemu-aarch64: its gdb stub has stopped answering"
    run wait "$pid"
    expect_status 1
    expect_in slept "done" "landmark  1 step"
}

test_a_program_that_closes_qemus_socket_does_not_pass() {
    sweep_feat arm64 closed_descriptors
    expect_status 2
    expect_in "$STDERR" "the program has closed its socket"
}

test_exec_under_qemu_is_said_to_be_unchecked() {
    sweep_feat arm64 replaced_by_true
    expect_in "$STDERR" "a program that exec loads is not checked"
}

a_crash_is_noted() {
    build_bare "$1" program crash.c
    run corewind sweep -- ./program
    expect_status 0
    expect_in "$STDERR" "was killed: Segmentation fault"
}
on_both a_crash_is_noted

test_dlopen_and_lazy_binding_are_followed_on_amd64() {
    build_for amd64 plugin.so plugin.c -shared -fPIC -Wl,-z,lazy
    build_for amd64 program feats.c -DDYNAMIC -Wl,-z,lazy
    run "${SWEEP[@]}" --json --from perform -- ./program loaded_library
    expect_landmarks 1 landmark call_back loaded_library perform main
}

# The loader maps this library as dlopen would, in a fraction of the steps that the C library costs.
test_a_loaded_library_and_lazy_binding_are_followed_on_arm64() {
    build_for arm64 library.so lazy.c -DLIBRARY -nostdlib -shared -fPIC -Wl,-z,lazy
    build_for arm64 program lazy.c -nostdlib -Wl,-z,lazy,--no-as-needed ./library.so
    run "${SWEEP[@]}" --json --from main -- ./program
    expect_in "$STDERR" "exited with status 7"
    # Bound beforehand, the two calls would take about 30 steps.
    expect_json '[.steps > 300, .steps - .right, .failures]' '[true,0,[]]'
}

# handover_addresses ARCH FUNCTION: in ./program, the instructions that the function can reach from
# its call to uw_install_context_1. A call in progress goes by its last byte, so that is listed too.
handover_addresses() {
    "${TRIPLETS[$1]}-objdump" -d --no-show-raw-insn --disassemble="$2" program | awk '
        function reach(i) {
            for (; i <= count && !seen[i]++; i++) {
                print address[i], (text[i] ~ /\t(call|bl)[ \t]/ ? address[i + 1] : "")
                if (target[i] in line) reach(line[target[i]])
                if (text[i] ~ /\t(ret|jmp|b|br)([ \t]|$)/) return
            }
        }
        sub(/:$/, "", $1) && $1 ~ /^[0-9a-f]+$/ {
            address[line[$1] = ++count] = $1
            text[count] = "\t" $2 " "
            if ($NF ~ /^</) target[count] = $(NF - 1)
            if (/<uw_install_context_1>/) first = count
        }
        END { if (first) reach(first) }' | while read -r address after_call; do
        echo "0x$address"
        [[ -z $after_call ]] || printf '0x%x\n' $((0x$after_call - 1))
    done
}

# The thrower's registers are then overwritten, and the handler's frame is not yet known.
an_exception_stops_only_while_libgcc_installs_the_handler() {
    build_for "$1" program throw.cc -static-pie # With -static, libgcc first sorts every FDE.
    handover_addresses "$1" _Unwind_RaiseException >excused
    handover_addresses "$1" _Unwind_Resume >>excused
    run "${SWEEP[@]}" --json --from perform -- ./program
    expect_in "$STDERR" "done"
    expect_json '[.failures[] | [.verdict, .function, .unwound.end]] | sort[] | join(" ")' \
        $'stopped _Unwind_RaiseException stack_switch\nstopped _Unwind_Resume stack_switch'
    expect_json "[.failures[].instructions[].address] - $(jq -Rn '[inputs]' excused)" '[]'
}
on_both an_exception_stops_only_while_libgcc_installs_the_handler

test_an_exception_that_lands_just_after_its_call_is_judged_like_any_other() {
    need g++
    g++ -O1 -static-pie -o program -x c++ - <<'END'
[[noreturn, gnu::noinline]] void toss() { throw 1; }
int main() { try { toss(); } catch (int) {} __builtin_exit(0); }
END
    run "${SWEEP[@]}" --json --from main -- ./program
    expect_json '[.unknown, .wrong, [.failures[].function]]' '[0,0,["_Unwind_RaiseException"]]'
}

test_a_program_that_its_loader_cannot_start_is_an_error() {
    build_for amd64 gone.so plugin.c -shared -fPIC -Wl,-soname,gone.so
    build_for amd64 program wrong_cfi.c -nostdlib -Wl,--no-as-needed gone.so
    rm gone.so
    run "${SWEEP[@]}" -- ./program
    expect_status 2
    expect_in "$STDERR" gone.so "its loader failed"
}

has_ended() {
    ! grep -qs '^State:.[^ZX]' "/proc/$1/status"
}

expect_family_to_end() {
    local parent child
    read -r parent child <"$1"
    ((parent > 0 && child > 0)) || fail "the program printed no process ids"
    wait_until has_ended "$parent"
    wait_until has_ended "$child"
}

no_process_outlives_a_killed_sweep() {
    build_for "$1" "$SCRATCH/feats-$1" feats.c -static
    spawn "${SWEEP[@]}" --from perform -- "$SCRATCH/feats-$1" linger >ids
    wait_until grep -qx ready ids
    finish "$pid" KILL
    expect_family_to_end ids
}
on_both no_process_outlives_a_killed_sweep

# interrupt_sweep ARCH SIGNAL FEAT [OPTION]...: bash has its background jobs ignore SIGINT.
interrupt_sweep() {
    build_for "$1" "$SCRATCH/feats-$1" feats.c -static
    spawn env --default-signal=INT "${SWEEP[@]}" "${@:4}" -- "$SCRATCH/feats-$1" "$3" >out 2>err
    wait_until grep -qx ready out err
    kill "-$2" "$pid"
    run wait "$pid"
    expect_status 2
    expect_in err "corewind: the sweep was interrupted by SIG$2"
    grep -hE '^[0-9]+ [0-9]+$' out err >ids
    expect_family_to_end ids
}

an_interrupted_sweep_reports_what_it_has() {
    interrupt_sweep "$1" INT slumber --from perform --write-baseline baseline.json
    [[ ! -e baseline.json ]] || fail "it wrote a baseline"
    expect_in out "landmark  1 step" " 1 wrong" "(interrupted)"
    interrupt_sweep "$1" TERM linger --json --from perform
    expect_equal '[true,true]' "$(jq -c '[.interrupted, .right > 100]' out)"
    interrupt_sweep "$1" TERM linger --json --from leap
    expect_equal '[true,0]' "$(jq -c '[.interrupted, .steps]' out)"
}
on_both an_interrupted_sweep_reports_what_it_has

no_process_outlives_the_limit() {
    build_for "$1" "$SCRATCH/feats-$1" feats.c -static
    run "${SWEEP[@]}" --from landmark --limit 10 -- "$SCRATCH/feats-$1" linger
    expect_family_to_end "$STDOUT"
}
on_both no_process_outlives_the_limit

# make_sysroot ARCH: ./program prints which libc it has. That of ./root calls itself 9.99.
make_sysroot() {
    local from
    build_for "$1" program libc_version.c -Wl,-z,now
    from=$(realpath "$("${TRIPLETS[$1]}-gcc" -print-file-name=libc.so.6)")
    interpreter=$(readelf -l program | sed -n 's/.*interpreter: \(.*\)]/\1/p')
    libraries=/usr/lib/${TRIPLETS[$1]}
    mkdir -p "root$libraries" "root${interpreter%/*}"
    cp "${from%/*}/${interpreter##*/}" "root$libraries"
    perl -0777 -pe 's/(?<=[\0 ])2\.\d\d(?=\0)/9.99/g' "$from" >"root$libraries/libc.so.6"
}

expect_sysroots_libc() {
    run "${SWEEP[@]}" --json --from main --sysroot root -- ./program
    expect_stderr 9.99
    expect_json '[.steps > 20, .steps - .right]' '[true,0]'
}

a_sysroots_loader_and_libc_are_run() {
    make_sysroot "$1"
    expect_sysroots_libc # As packages for a merged /usr unpack: with no way to the loader.

    ln -s "$libraries/${interpreter##*/}" "root$interpreter"
    mv "root$libraries/libc.so.6" root/elsewhere
    ln -s /elsewhere "root$libraries/libc.so.6"
    expect_sysroots_libc
}
on_both a_sysroots_loader_and_libc_are_run

# The run path leads out of the sysroot, as the loader's own search path may.
a_sysroot_is_never_made_up_for_by_the_host() {
    local libm
    make_sysroot "$1"
    libm=$(realpath "$("${TRIPLETS[$1]}-gcc" -print-file-name=libm.so.6)")
    build_for "$1" needs-libm libc_version.c "-Wl,--no-as-needed,-rpath,${libm%/*}" -lm
    run "${SWEEP[@]}" --from main --sysroot root -- ./needs-libm
    expect_error "has loaded $libm, which is not under $PWD/root"

    rm "root$libraries/${interpreter##*/}"
    run "${SWEEP[@]}" --sysroot root -- ./program
    expect_error "root: it lacks $interpreter"
}
on_both a_sysroot_is_never_made_up_for_by_the_host

test_a_sysroot_is_refused_for_a_script() {
    mkdir root
    printf '#!/bin/sh\n' >script
    chmod +x script
    run corewind sweep --sysroot root -- ./script
    expect_error "which is not under $PWD/root"
}

# The shell leaves corewind two children: one that has ended, and one that outlasts the sweep.
other_children_are_not_waited_for() {
    build_bare "$1" program counted.c
    # shellcheck disable=SC2016 # The inner shell expands them.
    run timeout "$PATIENCE_SECONDS" sh -c 'true & sleep 100 & echo $! >sleeper; exec "$@"' sh \
        "$COREWIND" sweep -- ./program
    kill "$(<sleeper)"
    expect_status 0
    expect_stderr "corewind: ./program exited with status 7"
}
on_both other_children_are_not_waited_for

# Three instructions, the sequence as one, its cbz, and three more.
test_a_store_exclusive_that_lies_before_its_load_is_got_through() {
    need aarch64-linux-gnu-gcc qemu-aarch64
    aarch64-linux-gnu-gcc -static -nostdlib "$PROGRAMS/exclusive_arm64.s" -o exclusive
    run corewind sweep --json --limit 100 -- ./exclusive
    expect_json '[.steps, .right]' '[8,8]'
}

test_a_return_address_in_a_scratch_register_survives_a_frameless_callee() {
    need aarch64-linux-gnu-gcc qemu-aarch64
    aarch64-linux-gnu-gcc -static -nostdlib "$PROGRAMS/spare_link_arm64.s" -o spare
    run corewind sweep --json -- ./spare
    expect_json '[.steps, .right]' '[8,8]'
}

# From `caller`: its three instructions, the leaf's one, and the last three of _start.
test_from_finds_its_function_where_segments_share_a_page_of_the_file() {
    need aarch64-linux-gnu-gcc qemu-aarch64 ld.lld
    sed 's/^caller:/.type caller, %function\n&/' "$PROGRAMS/spare_link_arm64.s" >spare.s
    aarch64-linux-gnu-gcc -c spare.s -o spare.o
    ld.lld spare.o -o spare
    run corewind sweep --json --from caller -- ./spare
    expect_json '[.steps, .right]' '[7,7]'
}

run_tests "$@"
