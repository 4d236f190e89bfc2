"""usage: recompiles.py SECONDS

Compiles, runs and frees one function after another, so that they take each other's addresses. The
function fN spins on line N.
"""

import sys
import time

number = 0
while time.process_time() < float(sys.argv[1]):
    number += 1
    line = 10 + number % 90
    names = {}
    exec(compile(f"def f{line}():" + "\n" * (line - 1) + " for _ in range(400000): pass", "made", "exec"), names)
    names.pop(f"f{line}")()
