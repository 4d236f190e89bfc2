#!/usr/bin/env bash
# Perl's frames. Expected ones are Perl's own, or follow from the program's source. Tests run on Debian's
# build and the newest, or on those that $VERSIONS lists.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
# shellcheck source=emu/tests/cli/runtimes.sh
source "$ROOT/emu/tests/cli/runtimes.sh"
# shellcheck source=scripts/lib/interpreters.sh
source "$ROOT/scripts/lib/interpreters.sh"

readonly PARKED=$ROOT/coredumps/programs/parked.pl NEWEST=${INTERPRETER_VERSIONS[perl]##* }
readonly VERSIONS=${VERSIONS:-debian $NEWEST}

frames_equal_the_trace_and_a_trimmed_case_replays_on_all_engines() {
    need_kernel
    use_interpreter perl "$1"
    expect_trace perl "$interpreter" "$PARKED" wait
    expect_in "$STDOUT" '"Größe::函数+0 in ' '"lexical+0 in ' '"(eval)+0 in elsewhere.pl:7"'
    expect_a_trimmed_case
    expect_in core AUTOLOAD
    expect_not_in core "main::recurse(500)"
}

no_sample_has_a_call_that_the_program_does_not_make() {
    use_interpreter perl "$1"
    expect_only_its_calls busy.pl 12 "$interpreter"
}

# An eval in a tied method, and a deferred block, each start a loop that no call is marked for.
# expect_loops PROGRAM EXPECTED: it calls `park`. Compares its frames, with a bar for each loop.
expect_loops() {
    # shellcheck disable=SC2016 # It is Perl's variable.
    start "$interpreter" -e 'use feature "defer"; no warnings; sub park { $| = 1; print "ready\n"; sleep }' -e "$1"
    run corewind unwind --json --pid "$pid"
    expect_json '[.threads[0].names[] | strings | sub("Perl_runops_standard"; "|") |
        select(test("^([|<]|main::|Perl_mg_get)")) | ltrimstr("main::")] | join(" ")' "$2"
}

# The last call in a block returns to no op, just as one that C makes.
# shellcheck disable=SC2016 # They are Perl's variables.
c_between_two_subs_stands_between_their_frames() {
    use_interpreter perl "$1"
    expect_loops 'sub TIESCALAR { bless [] } sub FETCH { eval { 1 }; @_ = sort park 1, 2 } tie $x, "main"; "$x" . 1' \
        'park | FETCH | | Perl_mg_get <top-level> |'
    expect_loops 'sub inner { defer { park() } 1 } sub outer { defer { inner() } 1 } outer()' \
        'park | inner | outer <top-level> |'
    expect_loops 'sub inner { @_ = sort park 1, 2 } sub outer { "a" =~ /(?{ inner() })/ } outer()' \
        'park | inner | outer <top-level> |'
    expect_loops 'sub inner { @_ = sort park 1, 2 } sub outer { @_ = sort { inner() } 1, 2 } outer()' \
        'park | inner | outer <top-level> |'
}

on_each "$VERSIONS" frames_equal_the_trace_and_a_trimmed_case_replays_on_all_engines \
    no_sample_has_a_call_that_the_program_does_not_make c_between_two_subs_stands_between_their_frames

# Perl's own trace gives the file that is being compiled for all of these.
test_a_module_is_loaded_from_the_line_that_uses_it() {
    use_interpreter perl debian
    printf '\n\nuse Inner;\n' >Outer.pm
    # shellcheck disable=SC2016 # It is Perl's variable.
    printf '$| = 1; print "ready\\n"; sleep;\n' >Inner.pm
    start "$interpreter" -I. -e '1;' -e 'use Outer;'
    run corewind unwind --json --pid "$pid"
    expect_json '[.threads[0].frames[] | select(test(" in "))] | join(", ") | gsub("\\+0 in"; "")' \
        '(eval) Inner.pm:1, main::BEGIN Outer.pm:3, (eval) Outer.pm:3, (eval) Outer.pm:3, main::BEGIN -e:2, (eval) -e:2, <top-level> -e:2'
}

test_an_end_block_is_called_from_line_0() {
    use_interpreter perl debian
    # shellcheck disable=SC2016 # It is Perl's variable.
    start "$interpreter" -e 'sub park { $| = 1; print "ready\n"; sleep }' -e 'END { park() }'
    run corewind unwind --json --pid "$pid"
    expect_json '[.threads[0].frames[] | select(test(" in "))] | join(", ") | gsub("\\+0 in"; "")' \
        'main::park -e:1, main::END -e:2, (eval) -e:0, <top-level> -e:0'
}

test_an_unknown_build_gives_the_native_stack_and_one_note() {
    use_interpreter perl debian
    # shellcheck disable=SC2016 # It is Perl's variable.
    expect_unknown_version "$interpreter" "$(printf ' PERLIO_LAYERS' | od -An -tx1)" \
        "$(printf ' PERL_RC_STACK' | od -An -tx1)" "Perl's frames are left out: it was built with PERL_RC_STACK" \
        ./perl -e '$| = 1; print "ready\n"; sleep'
}

test_the_offsets_are_those_of_the_headers() {
    use_interpreter perl "$NEWEST"
    # shellcheck disable=SC2016 # It is Perl's variable.
    "$ROOT/scripts/perl-layouts" "$("$interpreter" -MConfig -e 'print $Config{archlibexp}')/CORE" | tail -n +2 >newest.inc
    expect_equal "$(<newest.inc)" "$(tail -n "$(wc -l <newest.inc)" "$ROOT/emu/runtime/perl/versions.inc")"
}

run_tests "$@"
