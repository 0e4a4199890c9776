"""What a stage did for one request, noted at so little cost that every request has it."""

from collections.abc import Sequence
from contextvars import ContextVar
from time import perf_counter
from typing import Protocol

from kubestage.pb.timing_pb2 import Step

NOTABLE_SECONDS = 0.005
"""A wait or a piece of work that has no step of its own gets one from this length."""
_ROOM = 128


class Entry(Protocol):
    """Its times are `perf_counter`'s."""

    started: float
    error: str

    @property
    def expects_more(self) -> bool:
        """A call within it was given up, and the stage called may yet say what it was doing."""

    def describe(self, step: Step) -> None: ...


current: ContextVar[list[Entry] | None] = ContextVar("timeline", default=None)
"""Where the next entry goes."""


def add(entry: Entry) -> bool:
    """For one that begins. False if there is no room: offer it to `add_notable` when it ends."""
    entries = current.get()
    if entries is not None:
        if len(entries) >= _ROOM:
            return False
        entries.append(entry)
    return True


def add_notable(entry: Entry) -> None:
    entries, seconds = current.get(), perf_counter() - entry.started
    if entries and len(entries) < 2 * _ROOM and (entry.error or seconds > 10 * NOTABLE_SECONDS):
        entries.append(entry)


def describe(entries: Sequence[Entry], started: float, into: Step) -> None:
    for entry in entries:
        entry.describe(into.steps.add(after=entry.started - started))


def expect_more(entries: Sequence[Entry]) -> bool:
    return any(entry.expects_more for entry in entries)
