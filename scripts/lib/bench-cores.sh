# shellcheck shell=bash
# The rows of scripts/bench that are about cores, tables and cases.
# shellcheck disable=SC2154 # scripts/bench sets $root and $corewind.

# dump FILE COMMAND...: the kernel's core of a command that has printed "ready", or else gcore's.
dump() {
    local pid
    "${@:2}" >ready &
    pid=$!
    until grep -qs ready ready; do kill -0 "$pid" && sleep 0.1; done
    sleep 0.5
    if [[ $(</proc/sys/kernel/core_pattern) == core ]] && prlimit --pid "$pid" --core=unlimited; then
        kill -ABRT "$pid"
    else
        gcore -o core "$pid" >/dev/null 2>&1
        kill -KILL "$pid"
    fi
    { wait "$pid" || true; } 2>/dev/null
    mv core* "$1"
    rm ready
}

# dump_sleepers FILE THREADS FRAMES MAPPINGS
dump_sleepers() {
    [[ -e sleepers ]] ||
        gcc -O2 -fno-optimize-sibling-calls -pthread -o sleepers "$root/scripts/lib/sleepers.c"
    dump "$1" ./sleepers "$2" $(($3 - 4)) "$4"
}

unwind=("$corewind" unwind --no-names)

bench_cores() {
    dump_sleepers small 4 10 0
    versus "core of 4 threads" 201 "${unwind[@]}" small \; eu-stack -q --core small
    aim "1.5 times as fast"
    dump idle node -e 'console.log("ready"); setInterval(() => {}, 1e6)'
    versus "core of idle node" 101 "${unwind[@]}" idle \; eu-stack -q --core idle
    aim "1.5 times as fast"
    versus "the same with names" 21 "$corewind" unwind idle \; eu-stack --core idle
    aim "10 times as fast"
    dump_sleepers many 1000 51 0
    versus "1,000 threads of 51 frames" 3 "${unwind[@]}" many \; eu-stack -q --core many
    aim "600 times as fast"
    rm small idle many
}

# library_named GLOB: the one that clang is linked with.
library_named() {
    ldd "$(command -v clang)" | awk -v name="$1" '$1 ~ name { print $3 }'
}

# table_rows FILE
table_rows() {
    "$corewind" table --stats --json "$1" | jq .files[0].rows
}

bench_table() {
    local llvm libc
    llvm=$(library_named libLLVM)
    libc=$(library_named '^libstdc')
    versus "whole table of ${llvm##*/}" 61 "$corewind" table --stats "$llvm" \; \
        readelf -wN --debug-dump=frames-interp "$llvm"
    aim "30 times as fast"
    "$corewind" table --stats --json "$llvm" |
        jq -r '.files[0] | "  \(.rows) rows, \(.bytes / .rows * 100 | round / 100) bytes a row"'
    versus "$(($(table_rows "$llvm") / $(table_rows "$libc"))) times the rows" 11 \
        "$corewind" table --stats "$llvm" \; "$corewind" table --stats "$libc"
}

bench_corpus() {
    local cases time copy
    cases=$(find "$root/testdata" -name '*.json' | wc -l)
    read -r time _ < <(./measure 11 "$corewind" test "$root/testdata")
    awk 'BEGIN { printf "corpus: %.2f ms a case, over %d\n", ARGV[1] / ARGV[2], ARGV[2] }' "$time" "$cases"
    for copy in {0..9}; do
        mkdir -p "tenfold/$copy"
        cp -r "$root/testdata" "tenfold/$copy"
    done
    versus "10 times the cases" 9 "$corewind" test --store "$root/coredumps/store" tenfold \; \
        "$corewind" test "$root/testdata"
}

# tenfold WHAT 'THREADS FRAMES MAPPINGS' 'THREADS FRAMES MAPPINGS'
tenfold() {
    # shellcheck disable=SC2086 # Three words each.
    dump_sleepers once $2 && dump_sleepers tenfold.dump $3
    versus "10 times the $1" 11 "${unwind[@]}" tenfold.dump \; "${unwind[@]}" once
    rm once tenfold.dump
}

bench_growth() {
    tenfold threads '1000 51 0' '10000 51 0'
    tenfold frames '1000 100 0' '1000 1000 0'
    tenfold mappings '4 10 6000' '4 10 60000'
    dump_sleepers small 4 10 0
    python3 "$root/scripts/lib/inflate-core.py" small sparse $((100 << 30))
    versus "sparse core of 100 GB" 101 "${unwind[@]}" sparse \; "${unwind[@]}" small
    rm small sparse
}
