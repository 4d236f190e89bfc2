# shellcheck shell=dash
# The guest's side of scripts/corpus, which appends a call of dump for each case.

# dump NAME SIGNAL: runs /corpus/NAME, which must die of SIGNAL, and leaves NAME.core.
dump() {
    local status=0
    # The kernel dumps all of every stack, and C libraries size threads' stacks by this limit.
    # The redirection also hides the shell's "Segmentation fault".
    { (ulimit -c unlimited && ulimit -s 256 && exec env -i "/corpus/$1") || status=$?; } \
        >/tmp/output 2>&1
    if [ "$status" -le 128 ] || [ "$(kill -l "$status")" != "$2" ] || [ ! -f core ]; then
        cat /tmp/output >&2
        echo "/corpus/$1 should dump core on SIG$2, but ended with status $status" >&2
        return 1
    fi
    mv core "$1.core"
}
