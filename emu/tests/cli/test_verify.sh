#!/usr/bin/env bash
# corewind verify.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

test_libdw_agrees_on_four_threads() {
    run corewind verify --json "$ROOT/testdata/amd64/threads.json"
    expect_status 0
    expect_json '[.threads[] | .verdict == "agree" and .frames == .libdw_frames]' '[true,true,true,true]'
}

run_tests "$@"
