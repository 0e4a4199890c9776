"""What the pools of addresses and of ports share."""

import asyncio
import random
import time
from collections.abc import Iterator
from itertools import chain

_PATIENCE_SECONDS = 2.0


class Unavailable(Exception):
    """Says why the address or port that was asked for cannot be had."""


class Patience:
    """For what is taken, but by no stored Service: another write is about to use it or free it.

    That write may be this one's earlier try, which its client gave up on a moment ago.
    """

    def __init__(self) -> None:
        self._until = time.monotonic() + _PATIENCE_SECONDS

    async def lasts(self) -> bool:
        await asyncio.sleep(0.02)
        return time.monotonic() < self._until


def search_order(numbers: range, reserved: int) -> Iterator[int]:
    """Every number, from a random start, so that replicas seldom reach for the same one.

    The first `reserved` come last: people choose from them by hand.
    """
    split = numbers.start + reserved if numbers.start + reserved < numbers.stop else numbers.start
    start = random.randrange(split, numbers.stop) if numbers else split
    return chain(range(start, numbers.stop), range(split, start), range(numbers.start, split))
