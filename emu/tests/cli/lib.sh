# shellcheck shell=bash
# The harness of the command-line tests. A script sources this, defines functions named test_*, and
# ends with `run_tests "$@"`. Each test runs in a subshell, in an empty directory, with errors fatal.
#
#     COREWIND=build/corewind bash emu/tests/cli/test_new.sh [GLOB]...
#
# Bash lets `! command`, and any command before && or ||, fail unnoticed: assert with expect_*.

set -uo pipefail
shopt -s inherit_errexit

COREWIND=$(realpath -e "${COREWIND:?set it to the corewind binary}") || exit 2
ROOT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../../..")
PROGRAMS=$ROOT/emu/tests/cli/programs
export LC_ALL=C DEBUGINFOD_URLS=
unset COREWIND_STORE COREWIND_REMOTE

readonly SKIPPED=77 PATIENCE_SECONDS=30

# Outcomes

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

# skip REASON: ends the test. CI is meant to run every test, so there it is a failure.
skip() {
    echo "SKIP: $1" >&2
    [[ -z ${CI:-} ]] || exit 1
    exit "$SKIPPED"
}

# Zydis's soname has its minor version, which differs between distributions.
zydis_soname() {
    grep -aoE -m1 'libZydis\.so\.[0-9]+\.[0-9]+' "$COREWIND"
}

# need TOOL...
need() {
    local tool
    for tool; do
        command -v "$tool" >/dev/null || skip "$tool is not installed"
    done
}

need_kernel() {
    local capabilities
    capabilities=0x$(sed -n 's/^CapEff:\t//p' /proc/self/status)
    (((capabilities >> 38 & 3) == 3)) || skip "the kernel engine needs CAP_BPF and CAP_PERFMON"
}

# is_unloaded prog|map ID
is_unloaded() {
    ! bpftool "$1" show id "$2" >/dev/null 2>&1
}

# Running a command

corewind() {
    "$COREWIND" "$@"
}

# run COMMAND...: leaves its exit status in $status, and its output in the files $STDOUT and $STDERR.
run() {
    printf '%s\n' "$*" >"$STATE/command"
    status=0
    "$@" >"$STDOUT" 2>"$STDERR" || status=$?
}

expect_status() {
    ((status == $1)) || fail "expected exit status $1, got $status"
}

# expect_equal EXPECTED ACTUAL
expect_equal() {
    [[ $1 == "$2" ]] || fail "expected (-) and actual (+) differ:" \
        "$(diff -u <(printf '%s\n' "$1") <(printf '%s\n' "$2") | tail -n +3 || true)"
}

# expect_stdout TEXT, expect_stderr TEXT: the whole of it.
expect_stdout() {
    expect_equal "$1" "$(<"$STDOUT")"
}

expect_stderr() {
    expect_equal "$1" "$(<"$STDERR")"
}

# expect_in FILE TEXT..., expect_not_in FILE TEXT...: fixed strings, each within a line.
expect_in() {
    local text
    for text in "${@:2}"; do
        grep -qF -- "$text" "$1" || fail "${1##*/} lacks: $text"
    done
}

expect_not_in() {
    local text
    [[ -f $1 ]] || fail "$1 does not exist"
    for text in "${@:2}"; do
        ! grep -qF -- "$text" "$1" || fail "${1##*/} has: $text"
    done
}

expect_last_line() {
    expect_equal "$1" "$(tail -n 1 "$STDOUT")"
}

# expect_json FILTER EXPECTED: what `jq -rc FILTER` makes of stdout.
expect_json() {
    expect_equal "$2" "$(jq -rc "$1" "$STDOUT")"
}

# expect_error TEXT...: exit status 2, and one line on stderr that holds every TEXT.
expect_error() {
    expect_status 2
    (($(wc -l <"$STDERR") == 1)) || fail "expected one line on stderr"
    expect_in "$STDERR" "corewind: " "$@"
}

# expect_names TEXT: the output of `unwind --json` has these names in a row, in one thread. A frame
# with no name counts as "-".
expect_names() {
    jq -r '.threads[] | " " + (.names | map(. // "-") | join(" ")) + " "' "$STDOUT" >"$STATE/names"
    grep -qF -- " $1 " "$STATE/names" || fail "no thread has: $1" "$(<"$STATE/names")"
}

expect_same_file() {
    cmp "$1" "$2" || fail "$(diff -u "$1" "$2")"
}

# Files

# copy_corpus: makes the working directory a project with the committed cases.
copy_corpus() {
    mkdir coredumps
    cp -r "$ROOT/testdata" .
    cp -r "$ROOT/coredumps/store" coredumps
}

# edit_json FILE [JQ_OPTION]... FILTER
edit_json() {
    jq "${@:2}" "$1" >"$STATE/edited"
    cp "$STATE/edited" "$1"
}

build_id() {
    readelf -n "$1" | sed -n 's/.*Build ID: //p'
}

# with_file_limit KIB COMMAND...: no file may grow past the limit, apart from the command's output.
with_file_limit() {
    { (ulimit -f "$1" && "${@:2}") 2>&1 >&3 | cat >&2; } 3>&1 | cat
}

# Programs, processes and cores

# build OUTPUT SOURCE [FLAG]...: SOURCE is in programs/, unless it has a slash.
build() {
    local source=$2 compiler=gcc
    [[ $source == */* ]] || source=$PROGRAMS/$source
    [[ $source != *.cc ]] || compiler=g++
    need "$compiler"
    "$compiler" -O2 -fno-optimize-sibling-calls -pthread -Wl,--build-id -I"$PROGRAMS" \
        -o "$1" "$source" "${@:3}"
}

# wait_until COMMAND...: polls until it succeeds.
wait_until() {
    local deadline=$((SECONDS + PATIENCE_SECONDS))
    until "$@"; do
        ((SECONDS < deadline)) || fail "gave up waiting until: $*"
        sleep 0.01
    done
}

# spawn COMMAND...: runs it in the background and sets $pid. It is killed when the test ends.
spawn() {
    "$@" &
    pid=$!
}

# thread_states PID: the distinct states of its threads, as letters of proc(5).
thread_states() {
    sed -n 's/^State:\t\(.\).*/\1/p' "/proc/$1"/task/*/status | sort -u | tr -d '\n'
}

# is_in_state PID LETTER: all of its threads are.
is_in_state() {
    [[ $(thread_states "$1") == "$2" ]]
}

# is_waiting_for_a_lock PID: it is a child, blocked in flock. /proc/locks will not do: in a pid
# namespace it leaves out a lock that was taken by a process that has since ended.
is_waiting_for_a_lock() {
    local -A flock=([x86_64]=73 [aarch64]=32)
    local number
    read -r number _ <"/proc/$1/syscall" && [[ $number == "${flock[$(uname -m)]}" ]]
}

is_ready() {
    kill -0 "$pid" || fail "the program ended before it was ready"
    grep -qsx ready "$1" && is_in_state "$pid" S
}

# start COMMAND...: spawns a program, and waits until it has printed the line "ready" and all its
# threads sleep. Its output goes on to the file $output.
start() {
    output=$(mktemp -p "$STATE")
    spawn "$@" >"$output"
    wait_until is_ready "$output"
}

# finish PID [SIGNAL]: ends a spawned process and waits for it.
finish() {
    kill "-${2:-KILL}" "$1"
    { wait "$1" || true; } 2>/dev/null
}

# core_by_gcore FILE: dumps $pid, which runs on.
core_by_gcore() {
    need gcore
    gcore -o "$STATE/gcore" "$pid" >"$STATE/gcore.log" 2>&1 || fail "$(<"$STATE/gcore.log")"
    mv "$STATE/gcore.$pid" "$1"
}

# core_by_kernel FILE: aborts $pid, and moves the core that it leaves to FILE.
core_by_kernel() {
    local directory
    [[ $(</proc/sys/kernel/core_pattern) =~ ^core(\.%p)?$ ]] ||
        skip "this kernel does not write cores to the working directory"
    prlimit --pid "$pid" --core=unlimited || skip "the size of cores is limited"
    directory=$(readlink "/proc/$pid/cwd")
    finish "$pid" ABRT
    if [[ -e $directory/core.$pid ]]; then
        mv "$directory/core.$pid" "$STATE/core"
    else
        mv "$directory/core" "$STATE/core"
    fi
    mv "$STATE/core" "$1"
}

# build_for ARCH OUTPUT SOURCE [FLAG]...: ARCH is x86_64 or aarch64. Sets $sysroot.
build_for() {
    need "$1-linux-gnu-gcc"
    sysroot=/usr/$1-linux-gnu
    [[ $1 != "$(uname -m)" ]] || sysroot=/
    "$1-linux-gnu-gcc" -O2 -fno-optimize-sibling-calls -pthread -I"$PROGRAMS" \
        -o "$2" "$PROGRAMS/$3" "${@:4}"
}

# core_by_qemu FILE ARCH PROGRAM [ARGUMENT]...: the program must crash. qemu-user then dumps itself
# too: an empty coredump_filter keeps that core small.
core_by_qemu() {
    need "qemu-$2"
    (ulimit -c unlimited) || skip "the size of cores is limited"
    { (ulimit -c unlimited -s 1024 && echo 0 >/proc/self/coredump_filter &&
        exec "qemu-$2" -L "$sysroot" "${@:3}") || true; } 2>/dev/null
    rm -f core core.[0-9]*
    mv qemu_*.core "$1"
}

# plain_blob REF: the content of a blob in ./coredumps/store, on stdout.
plain_blob() {
    local blob=coredumps/store/$1
    head -c $(($(tail -c 40 "$blob" | od -An -N8 -tu8))) "$blob" | zstd -dq
}

# drop_section_headers FILE: zeroes e_shoff, e_shnum and e_shstrndx.
drop_section_headers() {
    dd if=/dev/zero of="$1" bs=1 seek=40 count=8 conv=notrunc status=none
    dd if=/dev/zero of="$1" bs=1 seek=60 count=4 conv=notrunc status=none
}

# The runner

# on_both NAME: defines a test for each architecture from the function NAME, which takes it.
on_both() {
    eval "test_$1_on_amd64() { $1 amd64; }; test_$1_on_arm64() { $1 arm64; }"
}

# One child may be tracing another, so all are killed before any is waited for.
end_children() {
    local children
    mapfile -t children < <(jobs -pr && jobs -ps)
    ((${#children[@]})) || return 0
    kill -KILL "${children[@]}" || true
    wait "${children[@]}" || true
} 2>/dev/null

run_test() (
    set -eE
    trap 'echo "${BASH_SOURCE[0]##*/}:$LINENO: failed: $BASH_COMMAND" >&2' ERR
    trap end_children EXIT
    mkdir "$STATE" "$2/work"
    cd "$2/work"
    "$1"
)

show_failure() {
    local file
    cat "$1/log"
    for file in command stdout stderr; do
        [[ ! -s $1/state/$file ]] || { echo "--- last $file" && head -n 40 "$1/state/$file"; }
    done
}

is_selected() {
    local glob
    for glob in "${@:2}"; do
        # shellcheck disable=SC2053 # It is a glob.
        [[ $1 != *$glob* ]] || return 0
    done
    (($# == 1))
}

# run_tests [GLOB]...
run_tests() {
    local name directory passed=0 failed=0 skipped=0
    SCRATCH=$(realpath "$(mktemp -d)")
    trap 'rm -rf "$SCRATCH"' EXIT
    for name in $(compgen -A function test_); do
        is_selected "$name" "$@" || continue
        directory=$(mktemp -d -p "$SCRATCH")
        STATE=$directory/state STDOUT=$directory/state/stdout STDERR=$directory/state/stderr
        export XDG_CACHE_HOME=$directory/cache
        # Within a condition, bash would ignore the test's `set -e`.
        run_test "$name" "$directory" >"$directory/log" 2>&1 </dev/null
        case $?:$(grep -c '^SKIP: ' "$directory/log") in
        0:0) passed=$((passed + 1)) && echo "ok   $name" ;;
        "$SKIPPED":1) skipped=$((skipped + 1)) && echo "skip $name" && cat "$directory/log" ;;
        *) failed=$((failed + 1)) && echo "FAIL $name" && show_failure "$directory" ;;
        esac
        rm -rf "$directory"
    done
    echo "$passed passed, $failed failed, $skipped skipped"
    ((failed == 0 && passed + skipped > 0))
}
