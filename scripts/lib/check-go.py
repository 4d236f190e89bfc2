"""usage: check-go.py UNWIND.json TRACEBACK

Checks the output of `corewind unwind --json` against what Go's runtime printed for the same
process, with GOTRACEBACK=system or crash. Each goroutine that was on a thread must be the whole
rest of one thread's stack, and the "runtime stack" must be a part of one. Prints how many frames
were compared for each, or what does not match and then exits 1.
"""

import json
import re
import sys
from typing import NamedTuple


class Frame(NamedTuple):
    function: str
    place: str  # FILE:LINE; empty if it is not compared.

    def matches(self, ours: "Frame") -> bool:
        return self.function == ours.function and self.place in ("", ours.place)


# What a traceback has where the goroutine left its stack.
SWITCH = Frame("runtime.systemstack_switch", "")
SWITCHERS = ("runtime.systemstack", "runtime.asmcgocall")


def their_frames(lines: list[str]) -> list[Frame]:
    """Only a real frame has its pc shown. It takes the place of the last call inlined into it."""
    frames: list[Frame] = []
    innermost = ""
    for call, where in zip(lines, lines[1:]):
        if call.startswith("created by "):
            break
        if not where.startswith("\t"):
            continue
        innermost = innermost or where.split()[0]
        if " pc=" in where:
            function = call.rpartition("(")[0]
            frames.append(Frame("runtime.gopanic" if function == "panic" else function, innermost))
            innermost = ""
    return [SWITCH if frame.function == SWITCH.function else frame for frame in frames]


def our_frames(texts: list[str]) -> list[Frame]:
    """Leaves out the C frames beyond a callback, which a traceback does not have."""
    frames: list[Frame] = []
    is_in_c = False
    for text in texts:
        function, _, place = text.partition("+0 in ")
        is_in_c = function == "crosscall2" or (is_in_c and function not in SWITCHERS)
        if not is_in_c:
            frames.append(SWITCH if function in SWITCHERS else Frame(function, place))
    return frames


def starts_with(ours: list[Frame], theirs: list[Frame]) -> bool:
    return len(ours) >= len(theirs) and all(map(Frame.matches, theirs, ours))


def has(stack: list[Frame], title: str, theirs: list[Frame]) -> bool:
    if title == "runtime stack:":
        return any(starts_with(stack[start:], theirs) for start in range(len(stack)))
    return starts_with(stack[-len(theirs) :], theirs)


def on_threads(traceback: str) -> list[tuple[str, list[Frame]]]:
    sections = []
    for section in traceback.split("\n\n"):
        title, *lines = section.strip().split("\n")
        if not re.match(r"runtime stack:|goroutine .*\[(running|syscall)", title):
            continue
        frames = their_frames(lines)
        if "[syscall" in title:
            # It is shown where it told the scheduler, a few lines before the call itself.
            frames[0] = frames[0]._replace(place="")
        if [frame.function for frame in frames[-2:]] == ["runtime.cgocallback", "runtime.goexit"]:
            frames.pop()  # A thread that C made borrows a goroutine that never started.
        sections.append((title, frames))
    return sections


def main() -> int:
    with open(sys.argv[1], encoding="utf-8") as file:
        threads = json.load(file)["threads"]
    with open(sys.argv[2], encoding="utf-8") as file:
        sections = on_threads(file.read())
    stacks = [our_frames(thread["frames"]) for thread in threads]

    wrong = [each for each in sections if not any(has(stack, *each) for stack in stacks)]
    for title, frames in wrong:
        print("no thread has", title, *(" ".join(frame) for frame in frames), sep="\n    ")
    if not sections:
        print("the traceback has no goroutine that was on a thread")
    elif not wrong:
        print(*(len(frames) for _, frames in sections))
    return int(bool(wrong) or not sections)


sys.exit(main())
