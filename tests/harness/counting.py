"""Measures of work that are the same on any machine, however busy."""

import sys
import tracemalloc


class _Compared(str):
    """Makes a search through a list, which Python does in C, count as calls."""

    __hash__ = str.__hash__

    def __eq__(self, other):
        return str.__eq__(self, other)


def counted(value):
    """A copy whose strings are counted when they are compared."""
    if isinstance(value, dict):
        return {key: counted(member) for key, member in value.items()}
    if isinstance(value, list):
        return list(map(counted, value))
    return _Compared(value) if isinstance(value, str) else value


def calls(work):
    """How many functions `work` calls, with each turn of a generator as one."""
    total = 0

    def count(*_):
        nonlocal total
        total += 1

    sys.setprofile(count)
    try:
        work()
    finally:
        sys.setprofile(None)
    return total


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def assert_linear(prepare, measure=calls, count=100):
    """`prepare` takes a count, and gives the work. Quadratic work would grow sixteen times."""
    prepare(2)()
    small, large = measure(prepare(count)), measure(prepare(4 * count))
    assert large < 6 * small, f"four times the input took {large / small:.1f} times as much"
