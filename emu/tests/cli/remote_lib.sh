# shellcheck shell=bash
# What the tests of remotes share.
# shellcheck source=emu/tests/cli/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
# shellcheck source=scripts/lib/minio.sh
source "$ROOT/scripts/lib/minio.sh"
use_made_up_keys

# make_blobs CASE STORE COUNT SIZE
make_blobs() {
    python3 "$ROOT/scripts/lib/make-blobs.py" "$@"
}

# refs_of CASE...: sorted, each once.
refs_of() {
    jq -r '."coredump-ref", .modules[]?.ref' "$@" | sort -u
}

# names_in DIRECTORY: sorted, hidden ones too.
names_in() {
    [[ ! -d $1 ]] || ls -A "$1"
}

cached() {
    names_in "$XDG_CACHE_HOME/corewind/blobs"
}

# expect_cached DIRECTORY: the cache holds the same files, and no others.
expect_cached() {
    diff -r "$1" "$XDG_CACHE_HOME/corewind/blobs"
}
