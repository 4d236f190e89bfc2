#!/usr/bin/env bash
# corewind table.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

test_libdw_reads_the_same_rows_in_the_c_libraries() {
    need aarch64-linux-gnu-gcc
    run corewind table --check --json "$(gcc -print-file-name=libc.so.6)" \
        "$(aarch64-linux-gnu-gcc -print-file-name=libc.so.6)"
    expect_status 0
    expect_json '[.files[].check | .compared > 10000, .differences]' '[true,0,true,0]'
}

run_tests "$@"
