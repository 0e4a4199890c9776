"""The threads that long work runs on, and whose turn it is.

Each thread that computes makes the event loop wait longer for the interpreter. So only two jobs
run at a time: one that is known to be long, and one that may be over in a moment.
"""

import heapq
import itertools
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from time import monotonic
from typing import TypeVar

T = TypeVar("T")

_TURN_SECONDS = 0.05
# The loop asks for the interpreter after each system call, and Python's own wait is 5 ms.
_SWITCH_SECONDS = 0.0002
_MOST_JOBS = 512


class Abandoned(BaseException):
    """Unwinds a job that nobody waits for."""


class _Lane:
    """A lock that goes to the lowest rank."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._waiting: list[tuple[float, int, threading.Event]] = []
        self._arrivals = itertools.count()
        self._taken = False

    def enter(self, rank: float) -> None:
        with self._guard:
            if not self._taken:
                self._taken = True
                return
            heapq.heappush(self._waiting, (rank, next(self._arrivals), turn := threading.Event()))
        turn.wait()

    def leave(self) -> None:
        with self._guard:
            if self._waiting:
                heapq.heappop(self._waiting)[2].set()
            else:
                self._taken = False


class _Switching:
    """The interval is the whole process's, which may be a user's test run, so it is put back."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._jobs = 0
        self._usual = 0.0

    @contextmanager
    def quickened(self) -> Iterator[None]:
        with self._guard:
            self._jobs += 1
            if self._jobs == 1:
                self._usual = sys.getswitchinterval()
                sys.setswitchinterval(_SWITCH_SECONDS)
        try:
            yield
        finally:
            with self._guard:
                self._jobs -= 1
                if not self._jobs:
                    sys.setswitchinterval(self._usual)


_QUICK, _SLOW = _Lane(), _Lane()
_switching = _Switching()
_threads = ThreadPoolExecutor(_MOST_JOBS, "offloop")


class Job:
    """`rank` is when its request first left the loop. The oldest goes first, to free its memory."""

    def __init__(self, rank: float, is_long: bool) -> None:
        self.abandoned = False
        self._rank = rank
        self._lane = _SLOW if is_long else _QUICK
        self._turn_ends = 0.0

    def start(self, work: Callable[[], T]) -> Future[T]:
        return _threads.submit(self._run, work)

    def checkpoint(self) -> None:
        """Stops the job if it is abandoned, and after a turn sends it to the back of the queue."""
        if not self.abandoned and monotonic() > self._turn_ends:
            self._lane.leave()
            self._lane, self._rank = _SLOW, monotonic()
            self._take_turn()
        if self.abandoned:
            raise Abandoned

    def _take_turn(self) -> None:
        self._lane.enter(self._rank)
        self._turn_ends = monotonic() + _TURN_SECONDS

    def _run(self, work: Callable[[], T]) -> T:
        with _switching.quickened():
            self._take_turn()
            try:
                self.checkpoint()
                return work()
            finally:
                self._lane.leave()
