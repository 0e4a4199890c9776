"""Holds the vitals that replicas send, until a gateway asks for them."""

import time
from collections.abc import Callable

from kubestage.pb.load_pb2 import Board, Nothing, Vitals
from kubestage.rpc import caller
from kubestage.runtime.meter import PERIOD_SECONDS, Meter

_KEPT_SECONDS = 3 * PERIOD_SECONDS


class LoadBoard:
    def __init__(self, own: Meter, replicas: Callable[[str], int] = lambda _: 0) -> None:
        self._replicas = replicas
        self._own = own
        self._reports: dict[tuple[str, str], tuple[float, Vitals]] = {}

    def _forget_old(self) -> None:
        since = time.monotonic() - _KEPT_SECONDS
        self._reports = {key: kept for key, kept in self._reports.items() if kept[0] > since}

    async def report(self, vitals: Vitals) -> Nothing:
        vitals.stage = caller()
        if (key := (vitals.stage, vitals.replica)) not in self._reports:
            self._forget_old()
        self._reports[key] = time.monotonic(), vitals
        return Nothing()

    async def gather(self, _: Nothing) -> Board:
        self._forget_old()
        for arrived, vitals in self._reports.values():
            vitals.age_seconds = time.monotonic() - arrived
        reports = [*self._own.latest, *(each for _, each in self._reports.values())]
        return Board(replicas=reports, admission_replicas=self._replicas("admission"))
