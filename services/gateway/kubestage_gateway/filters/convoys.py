"""While the host is short of CPU, requests that arrive close together go on together.

One by one they fill no batch, and each finds every stage's code gone from the processor's caches.
Together they cost less, which shortens the queues by more than they waited here.
"""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path
from time import perf_counter

from kubestage.meters import Spread, doubling
from kubestage.tasks import Signal
from kubestage.telemetry.tracing import note_past
from kubestage_gateway.request import Handler, Request

LARGEST = 32
"""As many as fill a batch."""
GAP_SECONDS = 0.005
"""A convoy leaves when none has joined it for this long, and after `MOST_GAPS` in any case."""
MOST_GAPS = 4

# Linux's count of the nanoseconds for which this thread has run, and has waited to.
_SCHEDULING = Path("/proc/thread-self/schedstat")
_MEASURE_SECONDS = 0.1
# Waiting to running. With cores to spare it is near 0, and with none it is over 1.
# Convoys lower it, and must not end for that.
_STARVED_FROM, _STARVED_UNTIL = 0.75, 0.3
_SIZES = Spread(
    "kubestage_convoy_size", "Requests that waited to go on together.", (), doubling(1, 6)
)


class Convoys:
    def __init__(self, outstanding: Callable[[], int]) -> None:
        """`outstanding` counts the requests that the registries are working on."""
        self.is_starved = False
        self._outstanding = outstanding
        self._gathered = 0
        self._leaving = Signal()
        self._timer: asyncio.TimerHandle | None = None

    async def keep_measuring(self) -> None:
        if not _SCHEDULING.exists():
            return
        ran = waited = 0
        # Kept open, since a busy gateway may have no descriptor to spare.
        with _SCHEDULING.open("rb") as counts:
            while True:
                ran_before, waited_before = ran, waited
                ran, waited, _ = map(int, os.pread(counts.fileno(), 100, 0).split())
                share = _STARVED_UNTIL if self.is_starved else _STARVED_FROM
                self.is_starved = waited - waited_before > share * (ran - ran_before)
                await asyncio.sleep(_MEASURE_SECONDS)

    def filter(self, inner: Handler) -> Handler:
        async def in_convoy(request: Request) -> None:
            await self.join()
            await inner(request)

        return lambda request: (in_convoy if self.is_starved else inner)(request)

    async def join(self) -> None:
        """A convoy is no larger than the work ahead of it, so the stages do not idle meanwhile."""
        self._gathered += 1
        if self._gathered >= min(self._outstanding(), LARGEST):
            self._leave()
            return
        if self._timer is None:
            self._wait_for_more(MOST_GAPS)
        started = perf_counter()
        await self._leaving.wait()
        note_past("waiting for a convoy", started)

    def _wait_for_more(self, gaps: int) -> None:
        later = asyncio.get_running_loop().call_later
        self._timer = later(GAP_SECONDS, self._look, self._gathered, gaps - 1)

    def _look(self, gathered_before: int, gaps: int) -> None:
        if gaps and self._gathered > gathered_before:
            self._wait_for_more(gaps)
        else:
            self._leave()

    def _leave(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            _SIZES.observe(self._gathered)
            self._leaving.fire()
        self._gathered, self._timer = 0, None
