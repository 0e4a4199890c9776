"""One client's watch: the calls, writes and timers that its `WatcherState` asks for."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, aclosing, suppress

from kubestage.api.errors import ApiError
from kubestage.contracts.registry import REPLAY
from kubestage.pb.watch_pb2 import ReplayRequest, WatchPlan
from kubestage.runtime import Context
from kubestage_gateway.watch.state import JOINED_BYTES, WatcherState

Send = Callable[[bytes], Awaitable[None]]
Offer = Callable[[bytes], bool]
Progress = Callable[[], int]
Join = Callable[["Watcher"], AbstractContextManager[tuple[ReplayRequest, Progress]]]
"""Adds a watcher to its audience. Gives the replay after which it gets every change, and a way
to ask up to which revision it has been given them."""

_BOOKMARK_SECONDS = 60.0
_GOODBYE_SECONDS = 2.0


class Watcher:
    def __init__(self, context: Context, plan: WatchPlan, join: Join) -> None:
        self.plan = plan
        self.content_type = plan.content_type
        self.state = WatcherState(plan)
        self.on_live: Callable[[], None] = lambda: None
        """Called when its first events have been sent."""
        self._context = context
        self._join = join
        self._offer: Offer | None = None
        self._progress: Progress = lambda: 0
        self._waiting: asyncio.Future[None] | None = None
        self._bookmark_due = False
        self._patience: asyncio.Timeout | None = None

    def flush(self) -> None:
        """Acts on a change of state. Waking the watch's task costs more than writing for it."""
        state = self.state
        if state.ending is not None:
            self._wake()
            if self._patience is not None and self._patience.when() is None:
                self._patience.reschedule(asyncio.get_running_loop().time() + _GOODBYE_SECONDS)
        elif state.due and self._waiting is not None and not self._waiting.done():
            is_short = state.backlog_bytes <= JOINED_BYTES
            if is_short and self._offer is not None and self._offer(b"".join(state.due)):
                state.sent()
            else:
                self._wake()

    def close(self, error: ApiError | None = None, complete: bool = True) -> None:
        """Ends the watch after what is waiting. `complete` says that no event was skipped."""
        if complete:
            self.state.finish(self._progress(), error)
        else:
            self.state.abort(error)
        self.flush()

    def _wake(self) -> None:
        if self._waiting is not None and not self._waiting.done():
            self._waiting.set_result(None)

    def _ask_for_bookmark(self) -> None:
        self._bookmark_due = True
        self._wake()

    async def run(self, send: Send, offer: Offer | None = None) -> None:
        """Returns when the watch is over. For a slow client, `send` waits and `offer` declines."""
        self._offer = offer
        ending = asyncio.get_running_loop().call_later(self.plan.timeout_seconds, self.close)
        try:
            with self._join(self) as (replay, self._progress), suppress(TimeoutError):
                async with asyncio.timeout(None) as self._patience:
                    await self._replay(send, replay)
                    self.on_live()
                    await self._stream(send)
        finally:
            self._patience = None
            ending.cancel()

    async def _replay(self, send: Send, request: ReplayRequest) -> None:
        try:
            async with aclosing(self._context.stream(REPLAY, request)) as replies:
                async for frames in replies:
                    if data := self.state.replay(frames):
                        await send(data)
        except ApiError as error:
            self.state.replay_failed(error)
        else:
            self.state.go_live()

    async def _stream(self, send: Send) -> None:
        loop, state, timer = asyncio.get_running_loop(), self.state, None
        try:
            while True:
                if self.plan.bookmarks and timer is None:
                    timer = loop.call_later(_BOOKMARK_SECONDS, self._ask_for_bookmark)
                if not (state.due or state.ending or self._bookmark_due):
                    self._waiting = loop.create_future()
                    await self._waiting
                data = state.take(self._progress() if self._bookmark_due else None)
                is_last = state.ending is not None and not state.due
                if self._bookmark_due and not state.due:
                    self._bookmark_due, timer = False, None
                await send(data)
                # An idle watch must not keep its last event.
                del data
                if is_last:
                    return
        finally:
            if timer is not None:
                timer.cancel()
