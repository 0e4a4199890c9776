"""One resource's changes, complete and in order, from NATS or failing that from a registry."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import aclosing

from prometheus_client import Counter

from kubestage import bus
from kubestage.api.errors import ApiError
from kubestage.contracts.registry import TAIL
from kubestage.pb.watch_pb2 import Change, Changes, TailRequest, WatchPlan
from kubestage.runtime import Context
from kubestage.tasks import detach, patience
from kubestage_gateway.watch.courier import Courier, crashed
from kubestage_gateway.watch.cursor import Cursor
from kubestage_gateway.watch.state import for_client
from kubestage_gateway.watch.station import Station

_REPAIRS = Counter(
    "kubestage_watch_repairs", "Times that a feed turned from NATS to a registry.", ("cause",)
)
_SILENCE_SECONDS = 1.5
_PASSING_FAILURES = (429, 503, 504)


class Feed:
    def __init__(
        self, context: Context, plan: WatchPlan, station_of: Callable[[str], Station]
    ) -> None:
        """`station_of` finds the station for an identity of the plan's store."""
        self.collection = plan.collection
        self.cursor = Cursor(plan.revision)
        self.station = station_of(plan.identity)
        """The cursor's revision is of its identity, which only a registry can change."""
        self.couriers: dict[bytes, Courier] = {}
        """One for each form that is watched."""
        self.closed = False
        self._context = context
        self._station_of = station_of
        self._subject = bus.changes(plan.collection)
        self._in_doubt = False
        self._tailing: asyncio.Task[None] | None = None
        self.station.add(self.collection, self)

    def receive(self, message: Changes) -> None:
        try:
            self._deliver(self.cursor.receive(message))
        except Exception as error:
            self._fail(crashed(error))
        self.repair_if_needed()

    def heartbeat(self, revision: int, last_change: int) -> None:
        try:
            self.cursor.heartbeat(revision, last_change)
            self._deliver(())
        except Exception as error:
            self._fail(crashed(error))
        self.repair_if_needed()

    def doubt(self) -> None:
        """Asks a registry, even if NATS is lively: it may be the store's original that speaks."""
        self._in_doubt = True
        self.repair_if_needed()

    def delivered(self, revision: int, watchers: int) -> None:
        self.station.deliveries.delivered(revision, watchers, self._subject)

    def _deliver(self, changes: Sequence[Change]) -> None:
        for courier in self.couriers.values():
            courier.offer(changes, self.cursor.revision, self.station.identity)

    def _needs_registry(self) -> bool:
        lacking = self.cursor.has_gap or self._in_doubt or not self.station.is_alive
        return lacking and not self.closed

    def repair_if_needed(self) -> None:
        if (self._tailing is None or self._tailing.done()) and self._needs_registry():
            _REPAIRS.labels("gap" if self.cursor.has_gap else "silence").inc()
            self._tailing = detach(self._tail())

    async def _tail(self) -> None:
        while self._needs_registry():
            try:
                await self._follow_one_registry()
            except TimeoutError:
                continue
            except ApiError as refusal:
                if (error := for_client(refusal)).code not in _PASSING_FAILURES:
                    return self._fail(error)
                await asyncio.sleep(0.1)
            except Exception as error:
                return self._fail(crashed(error))
        return None

    async def _follow_one_registry(self) -> None:
        request = TailRequest(
            collection=self.collection, since=self.cursor.revision, identity=self.station.identity
        )
        async with (
            aclosing(self._context.stream(TAIL, request)) as messages,
            patience(4 * _SILENCE_SECONDS) as silence,
        ):
            async for message in messages:
                self._in_doubt = False
                if message.identity != self.station.identity:
                    self.station.remove(self.collection)
                    self.station = self._station_of(message.identity)
                    self.station.add(self.collection, self)
                self._deliver(self.cursor.receive(message))
                if not self._needs_registry():
                    return
                # Asking the only registry again would just add to its work.
                has_choice = self._context.replicas("registry") > 1
                silence.renew(_SILENCE_SECONDS * (1 if has_choice else 4))

    def _fail(self, error: ApiError) -> None:
        """Changes are lost to it, so every watcher must list again."""
        self.close()
        for courier in list(self.couriers.values()):
            courier.end(error)

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self.station.remove(self.collection)
            if self._tailing is not None:
                self._tailing.cancel()
