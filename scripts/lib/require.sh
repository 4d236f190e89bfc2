# shellcheck shell=bash
# How a script stops when it cannot run: one line, and corewind's own exit status for that.

die() {
    echo "${0##*/}: $*" >&2
    exit 2
}

# require TOOL PACKAGE: stops unless TOOL, from that Debian package, is on the PATH.
require() {
    command -v "$1" >/dev/null || die "$1 is missing: install the Debian package $2"
}
