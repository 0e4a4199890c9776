"""Which connections go when there are descriptors for no more. No I/O."""

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class Standing(NamedTuple):
    client: Hashable
    is_idle: bool
    since: float
    """When it last ended a request, or was opened."""


def least_missed(connections: Iterable[tuple[T, Standing]], count: int) -> list[T]:
    """Those of whoever has the most: the idle before the busy, and the oldest first."""
    seen: Counter[Hashable] = Counter()
    ranked = []
    for connection, standing in sorted(connections, key=lambda c: (c[1].is_idle, -c[1].since)):
        seen[standing.client] += 1
        ranked.append(((seen[standing.client], standing.is_idle, -standing.since), connection))
    ranked.sort(key=lambda each: each[0], reverse=True)
    return [connection for _, connection in ranked[:count]]
