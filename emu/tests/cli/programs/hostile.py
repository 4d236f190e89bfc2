"""Writes a file that is past a limit, or made to cost much. Large ones are sparse.

usage: hostile.py KIND OUTPUT [PATH]...
"""

import gzip
import json
import struct
import sys
import tarfile

GIB = 1 << 30
ET_DYN, ET_CORE = 3, 4
PT_LOAD, PT_NOTE = 1, 4
NT_PRSTATUS, NT_AUXV, NT_FILE = 1, 6, 0x46494C45
READ_EXECUTE = 5
BODY = 0x40000  # Where the content starts, after any number of segments that a kind needs.
CODE = 0x10000000
REF = "0" * 64


def elf(out, kind, segments, body=b"", size=0, first_section=b""):
    """With a first section header, the counts are in that."""
    out.write(b"\x7fELF\2\1\1".ljust(16, b"\0"))
    sections_at, count = (64, 0xFFFF) if first_section else (0, len(segments))
    out.write(struct.pack("<HHIQQQI6H", kind, 62, 1, 0, 64, sections_at, 0, 64, 56, count, 64, 0, 0))
    out.write(first_section + b"".join(segments))
    out.seek(BODY)
    out.write(body)
    out.truncate(BODY + max(size, len(body)))


def segment(kind, size, offset=BODY, address=0, flags=0):
    return struct.pack("<II6Q", kind, flags, offset, address, 0, size, size, 4)


def note(kind, content):
    header = struct.pack("<3I8s", 5, len(content), kind, b"CORE")
    return header + content + bytes(-len(content) % 4)


def thread(lwp=1, pc=0):
    status = bytearray(336)
    struct.pack_into("<I", status, 32, lwp)
    struct.pack_into("<Q", status, 112 + 16 * 8, pc)
    return note(NT_PRSTATUS, status)


def core(out, notes, segments=()):
    elf(out, ET_CORE, [segment(PT_NOTE, len(notes)), *segments], notes)


def counts(out, segments, sections):
    elf(out, ET_CORE, [], first_section=struct.pack("<32xQ4xI16x", sections, segments))


def core_that_maps(out, paths):
    """Each file has a thread that stands in it."""
    starts = [CODE + i * 0x2000 for i in range(len(paths))]
    files = struct.pack("<2Q", len(paths), 0x1000)
    files += b"".join(struct.pack("<3Q", start, start + 0x1000, 0) for start in starts)
    files += b"".join(path.encode(errors="surrogateescape") + b"\0" for path in paths)
    threads = b"".join(thread(i + 1, start) for i, start in enumerate(starts))
    core(out, threads + note(NT_FILE, files))


def core_with_vast_vdso(out):
    vdso = struct.pack("<II6Q", PT_LOAD, READ_EXECUTE, 0, CODE, 0, 0, 1024 * GIB, 0)
    core(out, thread() + note(NT_AUXV, struct.pack("<4Q", 33, CODE, 0, 0)), [vdso])


def case(out, **members):
    out.write(json.dumps({"coredump-ref": REF, "threads": [], **members}).encode())


def blob(out, plain_size, chunk_size):
    out.write(struct.pack("<4Q8s", 0, 1, plain_size, chunk_size, b"ZSTPAK00"))


def zstd_frame(out, window_log, start=b"\x7fELF", size=None, zeros=0):
    """After RFC 8878: a header, a raw block, and run-length blocks of 128 KiB. It has no end."""
    stated = b"" if size is None else struct.pack("<Q", size)
    out.write(b"\x28\xb5\x2f\xfd" + bytes([0xC0 if stated else 0, window_log - 10 << 3]) + stated)
    out.write((len(start) << 3).to_bytes(3, "little") + start)
    out.write(struct.pack("<I", 1 << 17 << 3 | 2) * (zeros >> 17))


def perf_data(out, events=1, id_bytes=0):
    """The file form: a header, and for each event its attribute and the place of its ids."""
    entries = struct.pack("<2I56x2Q", 0, 64, 1 << 20, id_bytes) * events
    out.write(struct.pack("<8s4Q64x", b"PERFILE2", 104, 80, 104, len(entries)) + entries)
    out.truncate((1 << 20) + id_bytes)


def perf_build_ids(out):
    """The pipe form, with records of type PERF_RECORD_HEADER_BUILD_ID."""
    out.write(struct.pack("<8sQ", b"PERFILE2", 16))
    start = struct.pack("<I2Hi24s", 67, 2, 48, -1, b"a" * 20)
    out.write(b"".join(start + b"/%010d\0" % i for i in range((1 << 20) + 1)))


def member(name):
    return tarfile.TarInfo(name).tobuf()


KINDS = {
    "segments": lambda out: counts(out, (1 << 22) + 1, 1),
    "sections": lambda out: counts(out, 1, (1 << 20) + 1),
    "threads": lambda out: core(out, note(NT_PRSTATUS, b"") * ((1 << 20) + 1)),
    "mappings": lambda out: core(out, thread() + note(NT_FILE, struct.pack("<2Q", 1 << 22 | 1, 1))),
    "auxv": lambda out: core(out, thread() + note(NT_AUXV, bytes(40000)) * 2),
    "note-segments": lambda out: core(out, thread(), [segment(PT_NOTE, 0)] * 4096),
    "note-bytes": lambda out: elf(out, ET_CORE, [segment(PT_NOTE, 5 * GIB)], size=5 * GIB),
    "shared-notes": lambda out: core(out, thread() * 1000, [segment(PT_NOTE, 356000)] * 1000),
    "stated-size": lambda out: zstd_frame(out, 20, size=1024 * GIB + 1),
    "window": lambda out: zstd_frame(out, 28),
    "vast-vdso": core_with_vast_vdso,
    "maps": lambda out: core_that_maps(out, sys.argv[3:]),
    "many-threads": lambda out: core(out, b"".join(thread(i + 1) for i in range(60000))),
    "module-segments": lambda out: elf(out, ET_DYN, [segment(PT_LOAD, 1)] * 1025),
    "code": lambda out: elf(
        out, ET_DYN, [segment(PT_LOAD, 5 * GIB, flags=READ_EXECUTE)], size=5 * GIB
    ),
    "vast-module": lambda out: elf(
        out,
        ET_DYN,
        [segment(PT_LOAD, 1, flags=READ_EXECUTE)]
        + [segment(PT_LOAD, 64 * GIB, address=CODE), segment(PT_NOTE, 64 * GIB)] * 500,
        struct.pack("<3I4s", 4, 0, 4, b"Go"),
        size=64 * GIB,
    ),
    "case-bytes": lambda out: (out.write(b"{"), out.truncate((256 << 20) + 1)),
    "values": lambda out: out.write(b'{"a": [' + b"[]," * (1 << 23) + b"0]}"),
    "nesting": lambda out: out.write(b'{"a": ' + b"[" * 2048 + b"]" * 2048 + b"}"),
    "modules": lambda out: case(out, modules=[{"ref": REF, "local-path": "/a"}] * 65537),
    "blob-bytes": lambda out: blob(out, 4096 * GIB + 1, 65536),
    "chunk-bytes": lambda out: blob(out, 1, (16 << 20) + 1),
    "events": lambda out: perf_data(out, events=4097),
    "event-ids": lambda out: perf_data(out, id_bytes=8 * (1 << 22) + 8),
    "header-bytes": lambda out: perf_data(out, id_bytes=(64 << 20) + 1),
    "build-ids": perf_build_ids,
    "members": lambda out: out.write(gzip.compress(member("a") * 1024) * 129),
    "growth": lambda out: zstd_frame(out, 20, member("a"), zeros=2 * GIB),
}

with open(sys.argv[2], "wb") as output:
    KINDS[sys.argv[1]](output)
