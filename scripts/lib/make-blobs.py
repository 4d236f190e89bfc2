"""make-blobs.py CASE STORE COUNT SIZE: writes COUNT random blobs, and a case that refers to them.

The case cannot be replayed; it gives the store commands something to move.
"""

import hashlib
import json
import os
import struct
import sys
from pathlib import Path

CHUNK_SIZE = 65536


def raw_frame(chunk: bytes) -> bytes:
    """A zstd frame of one uncompressed block (RFC 8878, 3.1.1)."""
    header = struct.pack("<IBI", 0xFD2FB528, 0xA0, len(chunk))
    return header + (len(chunk) << 3 | 1).to_bytes(3, "little") + chunk


def write_blob(store: Path, size: int) -> str:
    digest = hashlib.sha256()
    offsets = [0]
    with open(store / "draft", "wb") as out:
        for start in range(0, size, CHUNK_SIZE):
            chunk = os.urandom(min(CHUNK_SIZE, size - start))
            digest.update(chunk)
            offsets.append(offsets[-1] + out.write(raw_frame(chunk)))
        trailer = [*offsets, len(offsets), size, CHUNK_SIZE]
        out.write(struct.pack(f"<{len(trailer)}Q", *trailer) + b"ZSTPAK00")
    (store / "draft").rename(store / digest.hexdigest())
    return digest.hexdigest()


def main(case: Path, store: Path, count: int, size: int) -> None:
    store.mkdir(parents=True, exist_ok=True)
    case.parent.mkdir(parents=True, exist_ok=True)
    core, *modules = (write_blob(store, size) for _ in range(count))
    case.write_text(json.dumps({
        "coredump-ref": core,
        "threads": [{"lwp": 1, "frames": ["none+0x0"]}],
        "modules": [{"ref": ref, "local-path": f"/{ref}"} for ref in modules],
    }))


main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]))
