#!/usr/bin/env bash
# What leaves a local store, through `store gc` and `trim`: where it goes, and that no case is lost.
# shellcheck source=emu/tests/cli/remote_lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/remote_lib.sh"

umask 022
readonly STORE=coredumps/store TRASH=coredumps/store.trash

# A project with one case, and a second case that gc does not see. Each has two blobs.
make_project() {
    make_blobs testdata/amd64/seen.json "$STORE" 2 100
    make_blobs elsewhere/unseen.json "$STORE" 2 100
}

# make_case PATH [OPTION]...: a case that can be replayed. All cases of a test have the same core.
make_case() {
    if [[ ! -e $STATE/dump ]]; then
        build "$STATE/chain" chain.c
        start "$STATE/chain"
        core_by_gcore "$STATE/dump"
    fi
    mkdir -p "$STORE"
    corewind new -o "$1" --core "$STATE/dump" "${@:2}"
}

core_ref() {
    jq -r '."coredump-ref"' "$1"
}

# blobs_in DIRECTORY: the names of the blobs at any depth, sorted.
blobs_in() {
    find "$1" -type f -regextype egrep -regex '.*/[0-9a-f]{64}' -printf '%f\n' | sort
}

# pass_days N DIRECTORY: makes all files in it N days older.
pass_days() {
    find "$2" -type f -exec touch -r {} -d "-$1 days" {} \;
}

expect_mode() {
    expect_equal "$1" "$(stat -c %a "$2")"
}

# hold_store -s|-x: takes the store's lock, as another command would, until release_store.
hold_store() {
    need flock
    exec {lock}<"$STORE"
    flock "$1" "$lock"
}

release_store() {
    flock -u "$lock"
}

test_a_case_that_gc_did_not_see_still_passes_even_without_a_home() {
    make_blobs testdata/amd64/seen.json "$STORE" 1 100
    make_case failures/case.json --trim
    run corewind store gc
    expect_in "$STDERR" "$PWD/$TRASH" "14 days"
    expect_equal "$(refs_of testdata/amd64/seen.json)" "$(names_in "$STORE")"
    env -u HOME -u XDG_CACHE_HOME "$COREWIND" test --offline failures
    corewind export failures/case.json -o bundle.tar
    rm -r coredumps
    corewind test bundle.tar
}

test_a_shared_store_keeps_its_trash_inside_and_as_open_as_itself() {
    make_blobs a/case.json shared 2 100
    make_blobs b/case.json shared 2 100
    chmod 2770 shared
    corewind store gc --store shared a
    expect_equal "$(refs_of b/case.json)" "$(blobs_in shared/.trash)"
    expect_mode 2770 shared/.trash
    mv shared mounted
    XDG_CACHE_HOME=$PWD/another corewind store verify --store mounted b
}

test_a_second_user_of_a_store_collects_and_renews_but_takes_no_private_core() {
    need setpriv
    ((EUID == 0)) || skip "only root can act as a second user"
    make_blobs seen.json "$STORE" 1 100
    make_case whole.json --no-trim
    local core second=(setpriv --reuid 65534 --regid 65534 --clear-groups
        env -u HOME -u XDG_CACHE_HOME ./corewind)
    core=$(core_ref whole.json)
    cp "$COREWIND" .
    corewind export --no-trim whole.json -o bundle.tar
    chmod a+x "$SCRATCH" ..
    chmod a+rwx . bundle.tar "$STORE"
    chmod 600 "$STORE/$core"
    run "${second[@]}" store verify seen.json
    expect_status 0
    expect_in "$STDERR" "$core: not checked"

    "${second[@]}" store gc seen.json
    expect_equal "0 600" "$(stat -c '%u %a' "$STORE/.trash/$core")"
    pass_days 13 coredumps
    corewind test whole.json
    pass_days 13 coredumps
    "${second[@]}" store gc seen.json
    corewind store gc seen.json whole.json
    run "${second[@]}" import bundle.tar -o again.json
    expect_error "$core: Permission denied"
}

test_git_ignores_the_trash() {
    need git
    make_project
    git init -q
    corewind store gc
    git add -A
    expect_equal "$(refs_of testdata/amd64/seen.json)" "$(git ls-files coredumps | sed 's,.*/,,')"
}

test_the_trash_is_found_after_the_directory_of_the_store_is_gone() {
    make_project
    corewind store gc
    rm -r "$STORE"
    corewind store verify elsewhere
    pass_days 100 coredumps
    corewind store gc elsewhere
    expect_equal "$(refs_of elsewhere/unseen.json)" "$(names_in "$STORE")"
}

test_an_old_blob_is_purged_14_days_after_its_removal_and_no_sooner() {
    make_project
    pass_days 100 coredumps
    corewind store gc
    pass_days 13 coredumps
    corewind store gc
    expect_equal "$(refs_of elsewhere/unseen.json)" "$(blobs_in "$TRASH")"
    pass_days 2 coredumps
    corewind store gc --dry-run
    run corewind store gc --json
    expect_json .purged 2
    expect_equal .gitignore "$(names_in "$TRASH")"
}

test_a_use_gives_a_blob_another_14_days() {
    make_project
    corewind store gc
    pass_days 13 coredumps
    corewind store get "$(core_ref elsewhere/unseen.json)" -o plain
    pass_days 13 coredumps
    corewind store gc
    expect_equal "$(core_ref elsewhere/unseen.json)" "$(blobs_in "$TRASH")"
}

test_gc_restores_what_its_cases_need_however_old_and_with_its_mode() {
    make_project
    local core
    core=$STORE/$(core_ref elsewhere/unseen.json)
    chmod 600 "$core"
    corewind store gc
    expect_mode 600 "$TRASH/${core##*/}"
    pass_days 100 coredumps
    mv elsewhere/unseen.json testdata
    run corewind store gc --json
    expect_json '[.restored, .purged]' '[2,0]'
    expect_mode 600 "$core"
    expect_equal .gitignore "$(names_in "$TRASH")"
}

test_verify_names_what_only_the_trash_has_and_push_restores_it() {
    make_project
    corewind store gc
    run corewind store verify --json elsewhere
    expect_status 0
    expect_json '.in_trash[]' "$(refs_of elsewhere/unseen.json)"
    corewind store push --remote shared elsewhere
    expect_equal "$(refs_of elsewhere/unseen.json)" "$(blobs_in shared)"
    expect_equal "$(refs_of elsewhere/*.json testdata/*/*.json)" "$(names_in "$STORE")"
}

test_a_blob_that_is_a_relative_link_survives_in_the_trash() {
    make_blobs seen.json store 1 100
    make_blobs unseen.json annex 1 100
    ln -s ../annex/"$(core_ref unseen.json)" store
    corewind store gc --store store seen.json
    corewind store verify --store store unseen.json
}

test_gc_waits_for_a_writer_and_then_sees_its_case() {
    make_project
    hold_store -s
    spawn "$COREWIND" store gc >out 2>err
    wait_until is_waiting_for_a_lock "$pid"
    mv elsewhere/unseen.json testdata
    release_store
    wait "$pid"
    expect_in err "waiting for another command"
    expect_in out "removed 0 blobs"
}

test_a_writer_waits_for_gc() {
    make_case first.json --trim
    hold_store -x
    spawn "$COREWIND" new -o second.json --core "$STATE/dump" --trim
    wait_until is_waiting_for_a_lock "$pid"
    [[ ! -e second.json ]] || fail "it relied on blobs that gc may be removing"
    release_store
    wait "$pid"
}

test_readers_do_not_miss_blobs_that_are_moving() {
    make_blobs seen.json store 1 100
    make_blobs moving.json store 100 10
    (for _ in {1..8}; do
        corewind store gc --store store seen.json
        corewind store gc --store store seen.json moving.json
    done >/dev/null) &
    local mover=$!
    while kill -0 "$mover" 2>/dev/null; do
        corewind store verify --store store moving.json
    done
    wait "$mover"
}

test_trim_moves_the_originals_out_of_the_project_and_the_old_case_still_passes() {
    make_case testdata/amd64/case.json --no-trim
    cp testdata/amd64/case.json "$STATE/old.json"
    local core
    core=$(core_ref "$STATE/old.json")
    chmod 644 "$STORE/$core"
    echo '{"name": "not a case"}' >testdata/amd64/package.json
    run corewind trim testdata/amd64/case.json
    expect_status 0
    expect_in "$STDERR" "moved the original core to $XDG_CACHE_HOME/corewind/trash/$core"
    expect_equal "$(refs_of testdata/amd64/case.json)" "$(blobs_in .)"
    expect_mode 600 "$XDG_CACHE_HOME/corewind/trash/$core"

    run corewind trim testdata/amd64/case.json
    expect_stderr ""
    cp "$STATE/old.json" testdata/amd64/case.json
    corewind test testdata/amd64/case.json
    corewind store push --remote "$STATE/shared" testdata/amd64/case.json
    expect_mode 600 "$STORE/$core"
}

test_trim_leaves_originals_that_another_case_uses() {
    make_case whole.json --no-trim
    mkdir -p own testdata/arm64
    mv whole.json "$STATE"
    local other core
    core=$PWD/$STORE/$(core_ref "$STATE/whole.json")
    for other in own/other.json testdata/arm64/other.json testdata/arm64/conflicted.json; do
        cp "$STATE/whole.json" own/case.json
        cp "$STATE/whole.json" "$other"
        [[ $other != *conflicted* ]] || echo '=======' >>"$other"
        run corewind trim --json own/case.json
        expect_in "$STDERR" "another case uses the original core, so it stays at $core"
        expect_json "[.moved, any(.still_used[]; . == \"$core\")]" '[[],true]'
        rm "$other"
    done
}

test_trim_leaves_originals_that_a_case_anywhere_in_the_project_uses() {
    make_case testdata/amd64/first.json --no-trim
    make_case regress/deep/second.json --no-trim
    corewind trim testdata/amd64/first.json
    XDG_CACHE_HOME=$STATE/other corewind test regress
}

test_replacing_a_whole_case_takes_its_core_out_of_the_project() {
    local whole
    make_case testdata/amd64/a.json --no-trim
    whole=$(core_ref testdata/amd64/a.json)
    make_case testdata/amd64/a.json --force
    expect_equal "" "$(find . -name "$whole")"

    corewind export testdata/amd64/a.json -o "$STATE/a.tar"
    make_case testdata/amd64/a.json --no-trim --force
    expect_equal "./$STORE/$whole" "$(find . -name "$whole")"
    corewind import --force "$STATE/a.tar" -o testdata/amd64/a.json
    expect_equal "" "$(find . -name "$whole")"
    XDG_CACHE_HOME=$STATE/other corewind test
}

test_trim_leaves_what_the_users_of_a_shared_store_may_need() {
    make_case testdata/amd64/a.json --no-trim
    mv "$STORE" shared
    export COREWIND_STORE=shared
    mkdir testdata/more
    cp testdata/amd64/a.json testdata/more/b.json
    cp testdata/amd64/a.json "$STATE/old.json"
    run corewind trim --json testdata/amd64/a.json
    expect_json .moved '[]'
    corewind trim testdata/more/b.json
    expect_equal "$(core_ref "$STATE/old.json")" "$(blobs_in "$XDG_CACHE_HOME/corewind/trash")"
    expect_in <(blobs_in shared/.trash) "$(jq -r '.modules[0].ref' "$STATE/old.json")"
}

test_trim_takes_a_whole_core_out_of_the_trash_of_the_project() {
    make_blobs testdata/amd64/seen.json "$STORE" 1 100
    make_case case.json --no-trim
    corewind store gc
    corewind trim case.json
    expect_equal "$(refs_of case.json testdata/*/*.json)" "$(blobs_in .)"
}

test_trim_without_a_home_uses_the_trash_of_the_store() {
    make_case case.json --no-trim
    local core
    core=$(core_ref case.json)
    run env -u HOME -u XDG_CACHE_HOME "$COREWIND" trim case.json
    expect_status 0
    expect_in "$STDERR" "moved the original core to $PWD/$TRASH/$core"
    expect_mode 600 "$TRASH/$core"
}

test_two_trims_at_once_both_finish_and_the_shared_originals_leave() {
    make_case a.json --no-trim
    cp a.json b.json
    local name trims=()
    hold_store -s
    for name in a b; do
        spawn "$COREWIND" trim "$name.json"
        wait_until is_waiting_for_a_lock "$pid"
        trims+=("$pid")
    done
    release_store
    wait "${trims[0]}"
    wait "${trims[1]}"
    expect_equal "$(refs_of a.json b.json)" "$(blobs_in .)"
    corewind test a.json b.json
}

test_push_counts_whole_cores_and_get_keeps_them_private() {
    make_case whole.json --no-trim
    make_case trimmed.json --trim
    run corewind store push --json --remote one trimmed.json
    expect_json .whole_cores 0
    run corewind store push --json --remote one trimmed.json whole.json
    expect_json .whole_cores 1
    run corewind store push --remote two whole.json
    expect_in "$STDOUT" "including 1 whole core,"

    corewind store get "$(core_ref trimmed.json)" -o plain
    expect_mode 644 plain
    corewind store get "$(core_ref whole.json)" -o plain
    expect_mode 600 plain
}

run_tests "$@"
