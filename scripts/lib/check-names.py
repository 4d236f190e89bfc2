"""usage: check-names.py UNWIND.json <LINES

Checks the output of `corewind unwind --json` against the stack and stacks lines of a recipe, which
coredumps/README.md describes. Prints what does not match, and then exits 1.
"""

import itertools
import json
import re
import sys


def spell(thread):
    """`NAME@MODULE ` for each frame, then `!ERROR ` unless the stack is complete."""
    words = [
        f"{name or '?'}@{frame.rpartition('+')[0].replace(' ', '_')} "
        for frame, name in zip(thread["frames"], thread["names"])
    ]
    return "".join(words) + ("" if thread["end"] == "complete" else f"!{thread['end']} ")


def word_pattern(word, own_names):
    if word == "...":
        return rf"(?:(?!!|(?:{own_names})@)\S+ )+"
    if word.endswith("+"):
        return f"(?:{word_pattern(word[:-1], own_names)})+"
    if word.startswith("!"):
        return f"{word} "
    if word.startswith("@"):
        return rf"\S+{re.escape(word)} "
    return rf"{re.escape(word)}@\S+ "


def abridge(stack):
    runs = ((word, len(list(run))) for word, run in itertools.groupby(stack.split()))
    return " ".join(word if count == 1 else f"{word} (x{count})" for word, count in runs)


def main():
    with open(sys.argv[1], encoding="utf-8") as file:
        left = {thread["lwp"]: spell(thread) for thread in json.load(file)["threads"]}
    lines = [line.split() for line in sys.stdin]
    names = {word.rstrip("+") for line in lines for word in line[1:]} - {"?"}
    own_names = "|".join(map(re.escape, names))

    complaints = []
    for key, *words in lines:
        pattern = re.compile("".join(word_pattern(word, own_names) for word in words))
        matching = [lwp for lwp, stack in left.items() if pattern.fullmatch(stack)]
        if not matching:
            complaints.append("no thread has: " + " ".join(words))
        for lwp in matching if key == "stacks" else matching[:1]:
            del left[lwp]
    complaints += [f"thread {lwp} has: {abridge(stack)}" for lwp, stack in left.items()]
    for complaint in complaints:
        print(complaint)
    return bool(complaints)


sys.exit(main())
