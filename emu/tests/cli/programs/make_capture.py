"""make_capture.py RECORDING [WORD]...: a sysprof capture with STACK_USER frames, on stdout.

RECORDING is of one event, from `perf record --call-graph dwarf -o -` on x86-64. The words:

    big         big-endian
    dwarf       registers in the order of 2023
    32-bit      every sample claims to be of a 32-bit process
    no-maps     no mappings and no names
"""

import struct
import sys
from typing import Iterator

MARK, MAP, PROCESS, STACK_USER = 10, 3, 4, 18
PERF_COMM, PERF_SAMPLE, PERF_MMAP2, PERF_ATTR = 3, 9, 10, 64
SAMPLE_ID = 0x40  # Some releases of perf add it.
SAMPLE_TYPE = 0xB12F  # ip, tid, time, addr, callchain, period, registers, stack, data source

PERF_ORDER = "ax bx cx dx si di bp sp ip flags cs ss 8 9 10 11 12 13 14 15".split()
RELEASED_ORDER = "ax bx cx dx si di bp sp ip 8 9 10 11 12 13 14 15".split()
DWARF_ORDER = "ax dx cx bx si di bp sp 8 9 10 11 12 13 14 15 ip flags".split()

WORDS = sys.argv[2:]
ORDER = ">" if "big" in WORDS else "<"


def frame(kind: int, pid: int, time: int, body: bytes) -> bytes:
    body += bytes(-len(body) % 8)
    return struct.pack(ORDER + "HhiqB7x", 24 + len(body), 1, pid, time, kind) + body


def stack_frame(record: bytes, id_size: int) -> bytes:
    pid, tid, time, depth = struct.unpack_from(f"<8xIIQ{16 + id_size}xQ", record)
    rest = record[48 + id_size + 8 * depth:]
    abi, *values = struct.unpack_from("<21Q", rest) if rest[0] else [0]
    if not abi:
        return b""
    room = struct.unpack_from("<Q", rest, 168)[0]
    stack = rest[176:176 + struct.unpack_from("<Q", rest, 176 + room)[0] // 8 * 8]
    names, abi = (DWARF_ORDER, 0) if "dwarf" in WORDS else (RELEASED_ORDER, abi)
    registers = struct.pack(f"{ORDER}II{len(names)}Q", len(names), 1 if "32-bit" in WORDS else abi,
                            *(values[PERF_ORDER.index(name)] for name in names))
    return frame(STACK_USER, pid, time,
                 struct.pack(ORDER + "Qi4x", len(stack), tid) + stack + registers)


def frames(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Each with its time."""
    position, id_size = 16, 0
    while position < len(data):
        kind, _, size = struct.unpack_from("<IHH", data, position)
        record = data[position + 8:position + size]
        position += size
        if kind == PERF_ATTR:
            fields = struct.unpack_from("<Q", record, 24)[0]
            assert fields & ~SAMPLE_ID == SAMPLE_TYPE
            id_size = 8 if fields & SAMPLE_ID else 0
        elif kind == PERF_SAMPLE:
            yield struct.unpack_from("<Q", record, 16)[0], stack_frame(record, id_size)
        elif kind in (PERF_COMM, PERF_MMAP2) and "no-maps" not in WORDS:
            record = record[:len(record) - id_size]
            pid = struct.unpack_from("<i", record)[0]
            time = struct.unpack("<Q", record[-8:])[0]
            if kind == PERF_COMM:
                yield time, frame(PROCESS, pid, time, record[8:-16])
            elif pid > 0:
                start, length, offset = struct.unpack_from("<QQQ", record, 8)
                place = struct.pack(ORDER + "4Q", start, start + length, offset, 0)
                yield time, frame(MAP, pid, time, place + record[64:-16])


def main() -> None:
    with open(sys.argv[1], "rb") as file:
        timed = sorted(frames(file.read()), key=lambda pair: pair[0])
    out = sys.stdout.buffer
    out.write(struct.pack("<IBB2x64s", 0xFDCA975E, 1, ORDER == "<", b"2024-01-01T00:00:00Z"))
    out.write(struct.pack(ORDER + "qq168x", timed[0][0], timed[-1][0]))
    out.write(frame(MARK, 1, 1, struct.pack(ORDER + "q24s40s", 5, b"test", b"mark") + b"hello\0"))
    out.writelines(data for _, data in timed)


main()
