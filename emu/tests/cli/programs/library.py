"""usage: library.py SECONDS

Uses that much processor time in the standard library: recursion, generators, callbacks from C, and
an event loop, in two threads.
"""

import ast
import asyncio
import difflib
import inspect
import json
import re
import sys
import threading
import time

SOURCE = inspect.getsource(json.encoder)


async def rewrite():
    await asyncio.sleep(0)
    text = re.sub(r"\bo\b", lambda match: match[0] * 2, ast.unparse(ast.parse(SOURCE)))
    return json.dumps(list(difflib.unified_diff(SOURCE.split(), text.split())), indent=1)


def work():
    while time.process_time() < float(sys.argv[1]):
        asyncio.run(rewrite())


threading.Thread(target=work).start()
work()
