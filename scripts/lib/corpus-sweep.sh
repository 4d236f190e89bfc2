# shellcheck shell=bash
# Runs the corpus's programs on this machine under `corewind sweep`, with the libraries that the
# guest would have where qemu-user runs them.

SWEEP_LIMIT=${SWEEP_LIMIT:-20000}

# sweep_case CASE: from main, until the program dies or the limit is reached.
sweep_case() {
    local id=$1 tree=$WORK/${1%/*}/root options=(--from main --limit "$SWEEP_LIMIT")
    # These overwrite their own stacks, or leave code that has rules.
    ! recipe_is_broken "$id" || return 0
    [[ ! ${RECIPE[$id.toolchain]} =~ ^(python|node)$ ]] || return 0 # A script has no main.
    # These only sleep; the tests sweep a Go program that works.
    ! recipe_is_go "$id" || return 0
    # These never reach main.
    [[ ${RECIPE[$id.stack]} != 'stack construct ...' ]] || options=(--limit "$SWEEP_LIMIT")
    [[ ${MACHINES[${id%/*}]} == "$(uname -m)" ]] || options+=(--sysroot "$tree")
    build_program "$id" -DSWEEP || exit
    if (cd "$WORK" && ulimit -c 0 && ulimit -S -s 256 &&
        "$COREWIND" sweep "${options[@]}" -- "$tree$(recipe_path "$id")") &>"$WORK/$id.log"; then
        echo "swept $id: $(tail -n 1 "$WORK/$id.log")"
    else
        complain "$id" "sweep found something" <"$WORK/$id.log"
    fi
}
