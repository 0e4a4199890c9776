"""What the pools of addresses and of ports share."""

import random
from collections.abc import Iterator
from itertools import chain


class Unavailable(Exception):
    """Says why the address or port that was asked for cannot be had."""


def search_order(numbers: range, reserved: int) -> Iterator[int]:
    """Every number, from a random start, so that replicas seldom reach for the same one.

    The first `reserved` come last: people choose from them by hand.
    """
    split = numbers.start + reserved if numbers.start + reserved < numbers.stop else numbers.start
    start = random.randrange(split, numbers.stop) if numbers else split
    return chain(range(start, numbers.stop), range(split, start), range(numbers.start, split))
