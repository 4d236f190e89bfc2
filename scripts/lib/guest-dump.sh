# shellcheck shell=dash
# The guest's side of scripts/corpus, which appends a call of dump for each case.

# dump NAME SIGNAL FILTER PATH: runs the program at PATH, which must die of SIGNAL, and leaves
# NAME.core. If it does not, NAME.log says what it did.
dump() {
    local status=0
    # The kernel dumps all of every stack, and C libraries size threads' stacks by this limit.
    # The redirection also hides the shell's "Segmentation fault".
    {
        (echo "$3" >/proc/self/coredump_filter && ulimit -c unlimited && ulimit -S -s 256 &&
            exec env -i "$4") || status=$?
    } >"$1.log" 2>&1
    if [ "$status" -gt 128 ] && [ "$(kill -l "$status")" = "$2" ] && [ -f core ]; then
        mv core "$1.core"
    else
        echo "$4 should dump core on SIG$2, but ended with status $status" >>"$1.log"
        rm -f core
    fi
}
