"""usage: check-trace.py java|javascript|perl|php|ruby UNWIND.json OUTPUT

Checks the output of `corewind unwind --json` against the stacks that a program's runtime gave it.
The program prints each as "stack" and its frames from the root, with tabs between, and then calls
something that waits. So each must be the start of a thread of its own, and all threads must be
complete. Prints what does not match, and then exits 1.
"""

import difflib
import json
import os.path
import re
import sys

# For each language: corewind's text of a frame that the runtime's trace has too, and its text there.
FORMS = {
    "java": (r"\S+ (\S+)\(.*\)\+\d+ in .*:(\d+)", r"\1:\2"),
    "javascript": (r"(.*)\+\d+ in (.+?):([1-9]\d*)(:\d+)?", r"\1 \2:\3\4"),
    "perl": (r"(.*)\+0 in (.*)", r"\1 \2"),
    "php": (r"(.*)\+\d+ in (.*)", r"\1 \2"),
    "ruby": (r"(.*)\+0 in (.*)", r"\1 \2"),
}


def own_frames(language: str, frames: list[str]) -> list[str]:
    pattern, template = FORMS[language]
    matches = (re.fullmatch(pattern, frame) for frame in reversed(frames))
    return [match.expand(template) for match in matches if match]


def as_ruby_tells(stack: list[str], has_classes: bool) -> list[str]:
    """Ruby gives a method in C its caller's place, and has no classes before 3.4. Whether one in its
    own Ruby has a place of its own depends on the version, so none is compared."""
    told = []
    place = ":0"
    for frame in stack:
        label, own_place = frame.rsplit(" ", 1)
        place = place if own_place.startswith(("<cfunc>", "<internal:")) else own_place
        told.append(f"{label if has_classes else re.sub(r'[^ <]+[#.]', '', label)} {place}")
    return told


def main() -> bool:
    with open(sys.argv[2], encoding="utf-8") as file:
        threads = json.load(file)["threads"]
    with open(sys.argv[3], encoding="utf-8") as file:
        traces = [line.rstrip("\n").split("\t")[1:] for line in file if line.startswith("stack\t")]
    lines = [f"thread {t['lwp']} ends in {t['end']}" for t in threads if t["end"] != "complete"]
    lines += [] if traces else ["the program printed no stack"]
    stacks = [own_frames(sys.argv[1], thread["frames"]) for thread in threads]
    if sys.argv[1] == "ruby":
        has_classes = any("#" in frame for trace in traces for frame in trace)
        stacks = [as_ruby_tells(stack, has_classes) for stack in stacks]
        traces = [as_ruby_tells(trace, True) for trace in traces]
    for trace in traces:
        nearest = max(stacks, key=lambda stack: len(os.path.commonprefix([stack, trace])))
        lines += difflib.unified_diff(trace, nearest[: len(trace)], "runtime", "corewind", lineterm="")
        stacks.remove(nearest)
    print(*lines, sep="\n", end="\n" if lines else "")
    return bool(lines)


sys.exit(main())
