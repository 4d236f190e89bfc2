"""read_capture.py CAPTURE: its frames as libsysprof's own reader gives them, one to a line.

Without an argument, it only loads the library.
"""

import ctypes
import ctypes.util
import struct
import sys
from typing import Any

LIBRARY = ctypes.CDLL(ctypes.util.find_library("sysprof-4") or "libsysprof-6.so.6")
KINDS = {2: "sample", 3: "map", 4: "process", 5: "fork", 6: "exit", 10: "mark"}


def call(name: str, result: Any, *arguments: Any) -> Any:
    function = getattr(LIBRARY, "sysprof_capture_reader_" + name)
    function.restype = result
    return function(*arguments)


def describe(kind: str, frame: bytes) -> list[Any]:
    if kind == "sample":
        count, tid = struct.unpack_from("=H2xi", frame, 24)
        return [tid, *map(hex, struct.unpack_from(f"={count}Q", frame, 32))]
    if kind == "map":
        return [*map(hex, struct.unpack_from("=3Q", frame, 24)), frame[56:].split(b"\0")[0].decode()]
    if kind == "fork":
        return list(struct.unpack_from("=i", frame, 24))
    return [frame[96 if kind == "mark" else 24:].split(b"\0")[0].decode()]


def main(path: str) -> None:
    reader = ctypes.c_void_p(call("new", ctypes.c_void_p, path.encode()))
    if not reader:
        sys.exit("libsysprof cannot open it")
    number = ctypes.c_int()
    while call("peek_type", ctypes.c_bool, reader, ctypes.byref(number)):
        kind = KINDS[number.value]
        address = call("read_" + kind, ctypes.c_void_p, reader)
        if not address:
            sys.exit(f"libsysprof refuses a {kind} frame")
        size, _, pid, time = struct.unpack("=Hhiq", ctypes.string_at(address, 16))
        print(kind, pid, time, *describe(kind, ctypes.string_at(address, size)))


for argument in sys.argv[1:]:
    main(argument)
