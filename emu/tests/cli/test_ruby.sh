#!/usr/bin/env bash
# Ruby's frames. Expected ones are Ruby's own, or follow from the program's source. Tests run on Debian's
# build and the newest, or on those that $VERSIONS lists.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
# shellcheck source=emu/tests/cli/runtimes.sh
source "$ROOT/emu/tests/cli/runtimes.sh"
# shellcheck source=scripts/lib/interpreters.sh
source "$ROOT/scripts/lib/interpreters.sh"

readonly PARKED=$ROOT/coredumps/programs/parked.rb NEWEST=${INTERPRETER_VERSIONS[ruby]##* }
readonly VERSIONS=${VERSIONS:-debian $NEWEST}

# conda-forge's 3.2 has no YJIT, and says so.
frames_equal_the_trace() {
    use_interpreter ruby "$1"
    expect_trace ruby "$interpreter" --disable-gems "$PARKED" wait
    expect_in "$STDOUT" '"Outer::Größe.函数+0 in ' '"block (2 levels) in Sorting#mixed_in+0 in ' \
        '"Enumerable#sort_by+0 in <cfunc>:0"' '"own+0 in ' '"anonymous+0 in ' '"<class:Last>+0 in '
    [[ $1 != 3.2 ]] || return 0
    expect_trace ruby "$interpreter" --disable-gems --yjit "$PARKED" wait 100
    expect_in "$STDOUT" '"?+0x'
}

a_trimmed_case_replays_on_all_engines() {
    need_kernel
    use_interpreter ruby "$1"
    expect_trace ruby "$interpreter" --disable-gems --yjit "$PARKED" wait 100 2>log
    expect_a_trimmed_case
    expect_in core method_missing
    expect_not_in core "n += 1"
}

no_sample_has_a_call_that_the_program_does_not_make() {
    use_interpreter ruby "$1"
    expect_only_its_calls busy.rb 12 "$interpreter"
    expect_only_its_calls busy.rb 10 "$interpreter" --yjit
}

on_each "$VERSIONS" frames_equal_the_trace a_trimmed_case_replays_on_all_engines \
    no_sample_has_a_call_that_the_program_does_not_make

test_c_between_two_methods_stands_between_their_frames() {
    use_interpreter ruby "$NEWEST"
    start "$interpreter" --disable-gems -e '{ a: 1 }.each_pair { puts "ready"; STDOUT.flush; sleep }'
    run corewind unwind --json --pid "$pid"
    expect_json '[.threads[0].names[] | strings | select(test("^(rb_f_sleep|rb_hash_each_pair|vm_exec_core)$|[#<]"))]' \
        '["rb_f_sleep","Kernel#sleep","block in <main>","vm_exec_core","rb_hash_each_pair","Hash#each_pair","<main>","vm_exec_core"]'
}

# A native thread that has run a Ractor keeps its context, which is then not on that thread's stack.
test_a_native_thread_with_no_thread_to_run_has_no_frames() {
    use_interpreter ruby "$NEWEST"
    start "$interpreter" -W0 --disable-gems -e 'Ractor.new { sleep }; sleep 0.2; puts "ready"; STDOUT.flush; sleep'
    run corewind unwind --json --pid "$pid"
    expect_status 0
    expect_json '[.threads[] | select(any(.frames[]; test(" in ")))] | length' 1
}

# Ruby's own executable refuses a library of another version.
test_an_unknown_version_gives_the_native_stack_and_one_note() {
    local library before
    use_interpreter ruby debian
    library=$(ldd "$interpreter" | awk '/libruby/ { print $3 }')
    before=$(printf '%s\0\0' "$("$interpreter" -e 'print RUBY_VERSION')" | od -An -tx1)
    echo 'void ruby_init(void), rb_eval_string(const char *);
        int main(int count, char **words) { ruby_init(); rb_eval_string(words[1]); }' >host.c
    build host ./host.c "$library" -Wl,-rpath,"$PWD"
    expect_unknown_version "$library" "${before}0300000001" "${before}0300000063" \
        "Ruby's frames are left out: version 3.99 is not known" ./host 'puts "ready"; STDOUT.flush; sleep'
}

run_tests "$@"
