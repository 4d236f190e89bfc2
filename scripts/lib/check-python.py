"""usage: check-python.py UNWIND.json OUTPUT

Checks the output of `corewind unwind --json` against what tracebacks.py printed: each thread is
complete, has just the interpreter's own frames, and has them directly before an evaluation loop.
Prints what does not match, and then exits 1.
"""

import collections
import difflib
import json
import sys
from collections.abc import Iterator
from typing import Any

LOOP = "_PyEval_EvalFrameDefault"


def read_tracebacks(path: str) -> dict[int, list[str]]:
    tracebacks = collections.defaultdict(list)
    with open(path, encoding="utf-8") as file:
        for line in file:
            thread, _, frame = line.rstrip("\n").partition(" ")
            if thread.isdigit():
                tracebacks[int(thread)].append(frame)
    return tracebacks


def complaints(thread: dict[str, Any], expected: list[str]) -> Iterator[str]:
    frames, names = thread["frames"], thread["names"]
    if thread["end"] != "complete":
        yield f"it ends in {thread['end']}"
    found = [frame for frame in frames if " in " in frame]
    yield from difflib.unified_diff(expected, found, "traceback", "corewind", n=1, lineterm="")
    for before, frame, name in zip(["", *frames], frames, names):
        follows_python = " in " in before and " in " not in frame
        # The parts of the loop that the compiler moved away have no name in a stripped file.
        if name and follows_python != name.startswith(LOOP):
            yield f"{frame} ({name}) follows {before}"


def main() -> bool:
    with open(sys.argv[1], encoding="utf-8") as file:
        threads = json.load(file)["threads"]
    tracebacks = read_tracebacks(sys.argv[2])
    lines = [
        f"thread {thread['lwp']}: {complaint}"
        for thread in threads
        for complaint in complaints(thread, tracebacks.pop(thread["lwp"], ["a traceback"]))
    ]
    lines += [f"thread {lwp} is missing" for lwp in tracebacks]
    print(*lines, sep="\n", end="\n" if lines else "")
    return bool(lines)


sys.exit(main())
