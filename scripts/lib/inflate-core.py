"""inflate-core.py CORE OUTPUT BYTES: a copy of a core with one more segment, which is a hole."""

import struct
import sys

ADDRESS = 1 << 44  # Between a program and its libraries, on either architecture.
HEADER = struct.Struct("<IIQQQQQQ")
PT_LOAD = 1
READ_WRITE = 6
PAGE = 4096


def main(source: str, output: str, size: int) -> None:
    with open(source, "rb") as file:
        core = bytearray(file.read())
    (table,) = struct.unpack_from("<Q", core, 32)
    (count,) = struct.unpack_from("<H", core, 56)
    headers = [HEADER.unpack_from(core, table + i * HEADER.size) for i in range(count)]
    hole = (len(core) + (count + 1) * HEADER.size + PAGE) // PAGE * PAGE
    headers.append((PT_LOAD, READ_WRITE, hole, ADDRESS, 0, size, size, PAGE))
    headers.sort(key=lambda header: header[3])
    struct.pack_into("<Q", core, 32, len(core))
    struct.pack_into("<H", core, 56, len(headers))
    with open(output, "wb") as file:
        file.write(core + b"".join(HEADER.pack(*header) for header in headers))
        file.truncate(hole + size)


main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
