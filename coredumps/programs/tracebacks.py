"""usage: tracebacks.py [--wait]

Parks one thread in each way of calling, and prints what the interpreter itself says of every
thread's frames, a line `THREAD FRAME` for each. Then it aborts, or prints "ready" and waits.
It imports only built-in modules, so it needs next to none of the standard library.
"""

import _thread
import posix
import sys
import time

threads = {}
arrived = _thread.allocate_lock()
forever = _thread.allocate_lock()


def park():
    # One line, so that it is the same before the thread blocks and after.
    arrived.release(); forever.acquire()


def recurse(depth):
    if depth > 1:
        recurse(depth - 1)
    else:
        park()


def recursion():
    recurse(500)


def through_c():
    def key(number):
        return list(map(Outer.Inner, [number]))

    sorted([1], key=key)


class Outer:
    class Inner:
        def __init__(self, _):
            self.value = self.computed

        @property
        def computed(self):
            return (lambda: park())()


def generators():
    def inner():
        yield 1
        park()

    def outer():
        yield from inner()

    for _ in (number for number in outer()):
        pass


class Pause:
    def __await__(self):
        yield


def coroutines():
    async def numbers():
        await Pause()
        yield park()

    async def consume():
        async for _ in numbers():
            pass

    async def task():
        await consume()

    running = task()
    running.send(None)
    running.send(None)


def cancellation():
    """The two outer coroutines pass the exception on without being run."""

    async def innermost():
        try:
            await Pause()
        except KeyError:
            park()

    async def middle():
        await innermost()

    async def task():
        await middle()

    running = task()
    running.send(None)
    running.throw(KeyError())


def größe():
    """Names of one, two and four bytes a character."""

    def 函数():
        def 𠮷野():
            exec(compile("\n\npark()", "/données/файл 🐍.py", "exec"))

        𠮷野()

    函数()


def far_lines():
    """Lines that jump far, and back."""
    exec(compile("max(1," + "\n" * 700 + "len(''),\n    *map(lambda _:\n" + "\n" * 5000 + "park(), 'x'))",
                 "<far>", "exec"))


def finalizer():
    class Doomed:
        def __del__(self):
            park()

    def drop():
        doomed = Doomed()  # noqa: F841

    drop()


def run(scenario):
    threads[_thread.get_ident()] = _thread.get_native_id()
    scenario()


def report():
    threads[_thread.get_ident()] = _thread.get_native_id()
    for thread, frame in {**sys._current_frames(), _thread.get_ident(): sys._getframe(1)}.items():
        while frame:
            code, line = frame.f_code, frame.f_lineno
            name = getattr(code, "co_qualname", code.co_name)
            text = f"{threads[thread]} {name}+{line - code.co_firstlineno} in {code.co_filename}:{line}\n"
            posix.write(1, text.encode())
            frame = frame.f_back


def main():
    _thread.stack_size(1 << 20)
    forever.acquire()
    arrived.acquire()
    for scenario in (recursion, through_c, generators, coroutines, cancellation, größe, far_lines,
                     finalizer):
        _thread.start_new_thread(run, (scenario,))
        arrived.acquire()
    time.sleep(0.05)
    if "--wait" in sys.argv:
        report(); posix.write(1, b"ready\n"); forever.acquire()
    report(); posix.abort()


main()
