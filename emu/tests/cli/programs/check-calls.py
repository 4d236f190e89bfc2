"""usage: check-calls.py PROGRAM PROFILE.json

Holds the samples of `corewind record --json` to a program such as busy.rb. A frame of a function
named main_a_b must be on the line that defines it, or on none, and be called by main_a. Prints the
shares of samples that are complete and that are in `main`, the number of distinct calls seen, and
then each fault.
"""

import collections
import json
import re
import sys

with open(sys.argv[1], encoding="utf-8") as file:
    source = file.read().split("\n")
with open(sys.argv[2], encoding="utf-8") as file:
    samples = json.load(file)["samples"]

faults = collections.Counter()
calls = set()
busy = []
for sample in samples:
    caller = None
    for frame in reversed(sample["frames"]):
        match = re.fullmatch(r"(block in )?(?:\w+(?:#|::))?(main\w*)\+\d+ in (.*):(\d+)", frame)
        if not match or "<frozen site>" in frame:
            continue
        block, name, path, line = match.groups()
        if path != sys.argv[1] or (int(line) and not re.match(rf"\w+ {name}\b", source[int(line) - 1])):
            faults[frame] += 1
        expected = name if block else name.rpartition("_")[0] or None
        if caller != expected and (caller or sample["end"] == "complete"):
            faults[f"{caller} calls {frame}"] += 1
        calls.add(name)
        caller = name
    busy.append(caller is not None)

samples = samples[busy.index(True) :]
complete = sum(sample["end"] == "complete" for sample in samples)
print(json.dumps({"samples": len(samples), "complete": complete / len(samples), "busy": sum(busy) / len(samples),
                  "calls": len(calls), "faults": faults,
                  "ends": collections.Counter(sample["end"] for sample in samples)}))
