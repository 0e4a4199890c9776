"""One resource's changes, complete and in order, from NATS or failing that from a registry."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import aclosing

from prometheus_client import Counter

from kubestage.api.errors import ApiError
from kubestage.contracts.registry import TAIL
from kubestage.pb.watch_pb2 import Change, Changes, TailRequest
from kubestage.runtime import Context
from kubestage.tasks import detach
from kubestage_gateway.watch.audience import Audience
from kubestage_gateway.watch.cursor import Cursor

_REPAIRS = Counter(
    "kubestage_watch_repairs", "Times that a feed turned from NATS to a registry.", ("cause",)
)
_SILENCE_SECONDS = 1.5


class Feed:
    def __init__(
        self, context: Context, collection: str, revision: int, bus_is_alive: Callable[[], bool]
    ) -> None:
        self.collection = collection
        self.cursor = Cursor(revision)
        self.audiences: dict[bytes, Audience] = {}
        self._context = context
        self._bus_is_alive = bus_is_alive
        self._tailing: asyncio.Task[None] | None = None

    def receive(self, payload: bytes) -> None:
        self._deliver(self.cursor.receive(Changes.FromString(payload)))
        self.repair_if_needed()

    def heartbeat(self, revision: int, last_change: int) -> None:
        self.cursor.heartbeat(revision, last_change)
        self._deliver(())
        self.repair_if_needed()

    def _deliver(self, changes: Sequence[Change]) -> None:
        for audience in self.audiences.values():
            audience.offer(changes, self.cursor.revision)

    def _needs_registry(self) -> bool:
        return self.cursor.has_gap or not self._bus_is_alive()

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
            except ApiError as error:
                if error.code == 410:
                    return self._fail(error)
                await asyncio.sleep(0.1)
        return None

    async def _follow_one_registry(self) -> None:
        request = TailRequest(collection=self.collection, since=self.cursor.revision)
        clock = asyncio.get_running_loop().time
        async with (
            aclosing(self._context.stream(TAIL, request)) as messages,
            asyncio.timeout(4 * _SILENCE_SECONDS) as silence,
        ):
            async for message in messages:
                self._deliver(self.cursor.receive(message))
                if not self._needs_registry():
                    return
                silence.reschedule(clock() + _SILENCE_SECONDS)

    def _fail(self, error: ApiError) -> None:
        """The missed changes are gone, so every watcher must list again."""
        for audience in list(self.audiences.values()):
            audience.end(error)

    def close(self) -> None:
        if self._tailing is not None:
            self._tailing.cancel()
