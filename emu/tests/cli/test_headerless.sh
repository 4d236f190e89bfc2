#!/usr/bin/env bash
# Static programs with neither .eh_frame_hdr nor section headers.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# Leaves in $expected the frames that the program has while its sections say where .eh_frame is.
start_static_program() {
    build chain chain.c -static -Wl,--no-eh-frame-hdr
    start ./chain
    run corewind unwind --json --pid "$pid"
    expect_names "inner outer main"
    expected=$(jq -c '.threads[0].frames' "$STDOUT")
}

expect_trimmed_case_has_the_frames() {
    corewind new --trim -o case.json "$@"
    run corewind unwind --json case.json
    expect_json '.threads[0].frames' "$expected"
}

test_eh_frame_is_found_in_a_file() {
    start_static_program
    cp chain bare
    drop_section_headers bare
    expect_trimmed_case_has_the_frames --pid "$pid" --exe bare
}

test_eh_frame_is_found_in_memory() {
    start_static_program
    rm chain
    expect_trimmed_case_has_the_frames --pid "$pid"
}

test_records_that_describe_no_code_are_not_believed() {
    build chain chain.c -static -Wl,--no-eh-frame-hdr
    local offset
    offset=$(readelf -SW chain | sed -n 's/.* \.eh_frame  *[A-Z_0-9]*  *[^ ]* \([^ ]*\).*/\1/p')
    # The last FDE's address follows its length and its CIE pointer.
    offset=$((16#$offset + 16#$(readelf -wf chain | awk '/ FDE /{ last = $1 } END { print last }')))
    drop_section_headers chain
    run corewind table --stats --json chain
    expect_json '.files[0].rows > 1000' true
    printf '\0\0\0\x40' | dd of=chain bs=1 seek=$((offset + 8)) conv=notrunc status=none
    run corewind table --stats --json chain
    expect_status 0
    expect_json '.files[0].rows < 1000' true
}

run_tests "$@"
