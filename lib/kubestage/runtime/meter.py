"""Turns a process's running totals into its vitals, and sends them to a registry."""

import asyncio
import os
import socket
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from typing import NamedTuple

from kubestage import STAGES
from kubestage.api.errors import ApiError
from kubestage.contracts.load import REPORT
from kubestage.pb.load_pb2 import Vitals
from kubestage.rpc import set_deadline
from kubestage.rpc.methods import Transport
from kubestage.telemetry import load

PERIOD_SECONDS = 2.0
_PERIODS_IN_A_MEAN = 2


class _Reading(NamedTuple):
    at: float
    cpu: float
    served: load.Total
    loop_lag: load.Total
    waits: dict[str, load.Total]


class Meter:
    def __init__(self, stage: str, transport: Transport, is_ready: Callable[[], bool]) -> None:
        self.latest: list[Vitals] = []
        """One, once it has measured for a period."""
        self._stage = stage
        self._transport = transport
        self._is_ready = is_ready

    def _read(self, name: str) -> _Reading:
        waits = {cause: copy(total) for cause, total in (load.waits | {name: load.own}).items()}
        totals = copy(load.served[self._stage]), copy(load.loop_lag), waits
        return _Reading(time.monotonic(), time.process_time(), *totals)

    def _vitals(self, name: str, old: _Reading, new: _Reading) -> Vitals:
        seconds, ticks = new.at - old.at, new.loop_lag.count - old.loop_lag.count
        vitals = Vitals(
            stage=name,
            replica=f"{socket.gethostname()}/{os.getpid()}",
            ready=self._is_ready(),
            calls_per_second=(new.served.count - old.served.count) / seconds,
            errors_per_second=(new.served.errors - old.served.errors) / seconds,
            cpu=(new.cpu - old.cpu) / seconds,
            loop_lag_seconds=(new.loop_lag.seconds - old.loop_lag.seconds) / max(ticks, 1),
        )
        for cause, total in new.waits.items():
            before = old.waits.get(cause, load.Total())
            if cause in STAGES and cause != name:
                vitals.peers[cause] = self._transport.replicas(cause)
            if total != before:
                wait = vitals.waits[cause]
                wait.calls_per_second = (total.count - before.count) / seconds
                wait.errors_per_second = (total.errors - before.errors) / seconds
                wait.waiting = (total.seconds - before.seconds) / seconds
        return vitals

    async def keep_measuring(self, name: str) -> None:
        """`name` is the stage's, unless the process holds them all."""
        readings = deque([self._read(name)], _PERIODS_IN_A_MEAN + 1)
        while True:
            await asyncio.sleep(PERIOD_SECONDS)
            readings.append(self._read(name))
            self.latest = [self._vitals(name, readings[0], readings[-1])]
            if name == self._stage != "registry":
                set_deadline(PERIOD_SECONDS)
                # A registry may be away, or of a release that keeps no vitals.
                with suppress(ApiError):
                    await self._transport.call(REPORT, self.latest[0])
