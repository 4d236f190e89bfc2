"""usage: hide-note.py TYPE CORE OUTPUT

Copies a little-endian core, giving its LINUX notes of that type one that means nothing.
"""

import re
import struct
import sys

UNKNOWN_TYPE = 0x7FFFFFFF
OWNER = b"LINUX\0"


def main(note_type, core, output):
    with open(core, "rb") as file:
        image = file.read()
    hidden, count = re.subn(
        re.escape(struct.pack("<I", int(note_type, 0)) + OWNER),
        lambda _: struct.pack("<I", UNKNOWN_TYPE) + OWNER,
        image,
    )
    if not count:
        sys.exit(f"{core} has no note of type {note_type}")
    with open(output, "wb") as file:
        file.write(hidden)


main(*sys.argv[1:])
