"""usage: busy.py SECONDS

Uses that much processor time in calls of every kind, all of them short, so that many samples land
where the interpreter is entering or leaving a frame. A function named `A_B` is only called by `A`.
"""

import sys
import time


def main_plain_leaf(number):
    return number + 1


def main_plain(count):
    for number in range(count):
        main_plain_leaf(number)


def main_mapped_leaf(number):
    return number + 1


def main_mapped_other(number):
    return number - 1


def main_mapped(count):
    sum(map(main_mapped_leaf, map(main_mapped_other, range(count))))


def main_yields_outer_inner(count):
    for number in range(count):
        yield number


def main_yields_outer(count):
    yield from main_yields_outer_inner(count)


def main_yields_leaf(number):
    return number


def main_yields(count):
    sum(map(main_yields_leaf, main_yields_outer(count)))


def main_raises_leaf():
    raise KeyError


def main_raises(count):
    for _ in range(count // 4):
        try:
            main_raises_leaf()
        except KeyError:
            pass


def main(seconds):
    while time.process_time() < seconds:
        main_plain(1000)
        main_mapped(1000)
        main_yields(1000)
        main_raises(1000)


main(float(sys.argv[1]))
