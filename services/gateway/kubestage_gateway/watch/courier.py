"""Works through an audience's backlog: fetches what it lacks, and has its watchers write."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Sequence

from kubestage.api.errors import ApiError, internal
from kubestage.contracts.registry import RENDER
from kubestage.pb.watch_pb2 import Change, RenderRequest, Wanted
from kubestage.rpc import set_deadline
from kubestage.runtime import Context
from kubestage.tasks import detach
from kubestage_gateway.watch.audience import Audience
from kubestage_gateway.watch.state import WatcherState
from kubestage_gateway.watch.watcher import Watcher

log = logging.getLogger(__name__)


def crashed(error: Exception) -> ApiError:
    """Logs a failure that may have lost an event, and gives what its watchers are told."""
    log.error("watches were ended by a failure", exc_info=error)
    return internal(f"the gateway failed with {type(error).__name__}; see its log")


class Courier:
    def __init__(
        self, context: Context, audience: Audience, delivered: Callable[[int, int], None]
    ) -> None:
        self.audience = audience
        self._context = context
        self._delivered = delivered
        self._watchers: dict[WatcherState, Watcher] = {}
        self._working: asyncio.Task[None] | None = None

    def add(self, watcher: Watcher) -> None:
        self._watchers[watcher.state] = watcher
        self.audience.add(watcher.state)

    def remove(self, watcher: Watcher) -> None:
        del self._watchers[watcher.state]
        self.audience.remove(watcher.state)

    def end(self, error: ApiError) -> None:
        self.audience.end(error)
        self._flush_ended()

    def offer(self, changes: Sequence[Change], revision: int, identity: str) -> None:
        self.audience.offer(changes, revision, identity)
        self._flush_ended()
        if self._working is None and self.audience.backlog:
            self._working = detach(self._work())

    async def _work(self) -> None:
        try:
            while self.audience.backlog:
                try:
                    await self._deliver(self.audience.begin())
                except Exception as error:
                    self.audience.end(crashed(error))
                self.audience.settle()
                self._flush_ended()
        finally:
            self._working = None

    async def _deliver(self, wanted: Sequence[Wanted]) -> None:
        audience = self.audience
        self._flush_ended()
        while True:
            objects: Sequence[bytes] = ()
            if wanted:
                set_deadline(30)
                asked = RenderRequest(form=audience.form, wanted=wanted, identity=audience.identity)
                try:
                    objects = (await self._context.call(RENDER, asked)).objects
                except ApiError as refusal:
                    return audience.refuse(refusal)
            for event in audience.deliver(objects):
                self._flush(event.watchers)
                self._delivered(event.change.revision, len(event.watchers))
            if not (wanted := wanted[len(objects) :]):
                return None

    def _flush_ended(self) -> None:
        if self.audience.ended:
            self._flush(self.audience.take_ended())

    def _flush(self, states: Iterable[WatcherState]) -> None:
        watchers = self._watchers
        for state in states:
            # One may have left during a fetch.
            if state in watchers:
                watchers[state].flush()
