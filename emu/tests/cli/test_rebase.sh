#!/usr/bin/env bash
# corewind rebase, on copies of the committed cases.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

CHAIN=testdata/amd64/chain.json

# Leaves a copy of the case as it then is in before.json.
spoil_case() {
    copy_corpus
    edit_json "$CHAIN" "${1:-.} | .threads[0].frames[1] = \"chain+0x1\""
    cp "$CHAIN" before.json
}

test_a_wrong_frame_is_shown_and_put_right_and_the_witness_dropped() {
    spoil_case
    run corewind rebase
    expect_status 0
    expect_in "$STDOUT" "rebased $CHAIN" "-  1  chain+0x1" \
        "+  1  $(jq -r '.threads[0].frames[1]' "$ROOT/$CHAIN")"
    jq 'del(."checked-by")' "$ROOT/$CHAIN" >expected.json
    expect_same_file expected.json "$CHAIN"
}

test_cases_that_pass_keep_their_bytes() {
    copy_corpus
    edit_json "$CHAIN" -c .
    cp -r testdata before
    run corewind rebase
    expect_status 0
    diff -r before testdata
}

test_a_dry_run_shows_the_change_and_writes_nothing() {
    spoil_case
    run corewind rebase --dry-run "$CHAIN"
    expect_status 0
    expect_in "$STDOUT" "-  1  chain+0x1"
    expect_same_file before.json "$CHAIN"
}

test_unknown_keys_survive_at_every_level() {
    local additions='.bug = {"é": [1, null, 0.5]} | .threads[0].role = "main" | .modules[0].size = 9'
    spoil_case "$additions"
    corewind rebase "$CHAIN"
    jq "$additions | del(.\"checked-by\")" "$ROOT/$CHAIN" >expected.json
    expect_same_file expected.json "$CHAIN"
}

test_a_complete_stack_becomes_incomplete_only_by_force() {
    spoil_case '.modules = []'
    run corewind rebase "$CHAIN"
    expect_status 1
    expect_in "$STDOUT" "refused $CHAIN" --force
    expect_same_file before.json "$CHAIN"

    corewind rebase --force "$CHAIN"
    expect_equal "<unwinding aborted due to error missing_module>" \
        "$(jq -r '.threads[0].frames[-1]' "$CHAIN")"
}

# expect_only_by_force TEXT: before.json is the case as it is.
expect_only_by_force() {
    run corewind rebase "$CHAIN"
    expect_status 1
    expect_in "$STDOUT" "refused $CHAIN" "$1" --force
    expect_same_file before.json "$CHAIN"
    corewind rebase --force "$CHAIN"
    corewind test "$CHAIN"
}

test_missing_module_replaces_another_error_only_by_force() {
    spoil_case '.modules = [] | .threads[0].frames[-1] = "<unwinding aborted due to error no_rule>"'
    expect_only_by_force "ends in missing_module"
}

test_a_thread_that_was_not_listed_ends_in_missing_module_only_by_force() {
    spoil_case '.modules = [] | .threads[0].lwp += 1'
    expect_only_by_force "ends in missing_module"
}

test_an_expected_missing_module_does_not_hinder_another_change() {
    spoil_case '.modules = []'
    corewind rebase --force "$CHAIN"
    cp "$CHAIN" before.json
    edit_json "$CHAIN" '.threads += [{lwp: 7, frames: ["chain+0x1"]}]'
    corewind rebase "$CHAIN"
    expect_same_file before.json "$CHAIN"
}

test_a_stack_loses_its_runtime_frames_only_by_force() {
    spoil_case '.threads[0].frames[0] = "f+1 in old.py:2"'
    expect_only_by_force "had runtime frames"
}

# The test plays another corewind: it holds the lock, and replaces the case meanwhile.
test_a_case_that_changed_since_it_was_read_is_not_rewritten() {
    local command lock
    need flock
    spoil_case
    for command in rebase trim; do
        exec {lock}<"$CHAIN"
        flock "$lock"
        "$COREWIND" "$command" "$CHAIN" >"$STDOUT" 2>"$STDERR" {lock}<&- &
        pid=$!
        wait_until is_waiting_for_a_lock "$pid"
        jq ".description = \"changed beside $command\"" before.json | tee theirs.json >draft
        mv draft "$CHAIN"
        exec {lock}<&-
        status=0
        wait "$pid" || status=$?
        expect_error "$CHAIN" "changed since it was read"
        expect_same_file theirs.json "$CHAIN"
    done
    expect_equal "$(ls -A "$ROOT/testdata/amd64")" "$(ls -A testdata/amd64)"
}

test_skipped_and_filtered_out_cases_are_left_alone() {
    spoil_case
    corewind rebase --filter 'arm64/*'
    expect_same_file before.json "$CHAIN"
    edit_json "$CHAIN" '.skip = "later"'
    cp "$CHAIN" before.json
    run corewind rebase --json "$CHAIN"
    expect_status 0
    expect_json '.cases[].result' skipped
    expect_same_file before.json "$CHAIN"
}

test_a_broken_case_does_not_stop_the_others() {
    spoil_case
    echo '{' >broken.json
    run corewind rebase --json broken.json "$CHAIN"
    expect_error broken.json
    expect_json '[.cases[].result]' '["broken","rebased"]'
    expect_equal '{' "$(<broken.json)"
}

test_a_link_and_the_mode_of_the_file_are_kept() {
    spoil_case
    chmod 640 "$CHAIN"
    ln -s "$CHAIN" link.json
    corewind rebase link.json
    expect_not_in "$CHAIN" '"chain+0x1"'
    expect_equal "$CHAIN 640" "$(readlink link.json) $(stat -c %a "$CHAIN")"
}

test_a_failed_write_leaves_the_old_file_whole() {
    spoil_case '.description = "long " * 500'
    run with_file_limit 1 corewind rebase "$CHAIN"
    expect_error "$CHAIN" "File too large"
    expect_same_file before.json "$CHAIN"
    expect_equal "$(ls -A "$ROOT/testdata/amd64")" "$(ls -A testdata/amd64)"
}

test_a_kill_in_mid_write_leaves_the_old_file_whole() {
    spoil_case
    build raise.so raise_on_write.c -shared -fPIC -DSIGNAL=SIGKILL
    run env LD_PRELOAD="$PWD/raise.so" ASAN_OPTIONS="${ASAN_OPTIONS:-}:verify_asan_link_order=0" \
        "$COREWIND" rebase "$CHAIN"
    expect_status $((128 + $(kill -l KILL)))
    expect_same_file before.json "$CHAIN"
}

run_tests "$@"
