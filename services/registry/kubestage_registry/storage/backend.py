"""What the registry needs of a store. Keys are whole: they start with the etcd prefix.

A store that cannot be reached raises a 503 ApiError, with Retry-After only if nothing was written.
"""

from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from typing import NamedTuple, Protocol

from kubestage.api.errors import ApiError

OWN_KEYS = "kubestage/"
"""The folder of the registry's own keys. It is under the prefix, to which a user may be limited."""


class Record(NamedTuple):
    key: str
    value: bytes | None
    """None in an event that deletes the key."""
    revision: int


class Page(NamedTuple):
    records: Sequence[Record]
    revision: int
    more: bool


class Events(NamedTuple):
    """Every change up to `revision` that was not yet reported, in order; perhaps none."""

    records: Sequence[Record]
    revision: int


class Compacted(Exception):
    """The store no longer has the revision that was asked for."""


class Overtaken(Exception):
    """The key's revision is not the expected one, so nothing was written."""

    is_routine = True

    def __init__(self, current: Record | None) -> None:
        self.current = current


class Denied(ApiError):
    """The store's user has no right to the key."""


class Moved(Exception):
    """Another key that the write depends on has changed, so nothing was written."""

    is_routine = True


Guards = Sequence[tuple[str, int]]
"""Other keys, and the revisions that they must have."""


class Backend(Protocol):
    async def revision(self) -> int:
        """At least that of every write acknowledged before this call."""

    async def range(self, start: str, end: str, revision: int, limit: int) -> Page:
        """Keys in [start, end) at a revision, or at the current one for 0."""

    async def commit(
        self, key: str, value: bytes | None, expected: int, ttl: int = 0, guards: Guards = ()
    ) -> int:
        """Writes, or deletes for None, if the key's revision is `expected` (0: it is absent).

        Returns the new revision, or raises Overtaken or Moved.
        """

    def watch(self, start: str, end: str, after: int) -> AsyncGenerator[Events, None]: ...

    def past(self, start: str, end: str, after: int, until: int) -> AsyncGenerator[Record, None]:
        """The changes in (after, until], apart from the watch. Raises Compacted."""

    async def size(self) -> int:
        """Of the store's file, in bytes."""

    def request_progress(self) -> None:
        """Asks the watch to report how far it has come. It may not answer."""

    async def compact(self, revision: int) -> None: ...

    async def lead(self, key: str, work: Callable[[], Awaitable[None]]) -> None:
        """Waits to be the one holder of the key, then runs `work` until it ends or that is lost."""

    async def close(self) -> None: ...


def prefix_end(prefix: str) -> str:
    """The end of the range of keys that start with a prefix, which ends in a slash."""
    return prefix[:-1] + "0"
