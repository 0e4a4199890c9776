"""One client's watch."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractContextManager, aclosing, suppress

from kubestage import codec
from kubestage.api.errors import ApiError, expired
from kubestage.api.selectors import Selector, parse_fields, parse_labels
from kubestage.bookmarks import bookmark
from kubestage.codec.framing import watch_event
from kubestage.contracts.registry import REPLAY, UNKNOWN_HISTORY
from kubestage.pb.watch_pb2 import ReplayRequest, WatchPlan
from kubestage.runtime import Context

Send = Callable[[bytes], Awaitable[None]]
Offer = Callable[[bytes], bool]
Progress = Callable[[], int]
Join = Callable[["Watcher"], AbstractContextManager[tuple[ReplayRequest, Progress]]]
"""Adds a watcher to its audience. Gives the replay after which it gets every change, and a way
to ask up to which revision it has been given them."""

_BACKLOG_BYTES = 32 << 20
_BOOKMARK_SECONDS = 60.0
_GOODBYE_SECONDS = 2.0


def for_client(error: ApiError) -> ApiError:
    """A watch on a history that no registry knows must begin again with a list."""
    return expired(error.message) if error.reason == UNKNOWN_HISTORY else error


class Watcher:
    def __init__(self, context: Context, plan: WatchPlan, join: Join) -> None:
        self.plan = plan
        self.content_type = plan.content_type
        self.fields = parse_fields(plan.field_selector)
        self.needs_columns = plan.form.shape == "Table"
        self._labels = parse_labels(plan.label_selector)
        self._offer: Offer | None = None
        self._context = context
        self._join = join
        self._replayed = 0
        """Changes up to here came with the replay. It is 0 while that is under way."""
        self._backlog: list[tuple[int, bytes]] = []
        self._backlog_bytes = 0
        self._waiting: asyncio.Future[None] | None = None
        self._bookmark_due = False
        self._closed = False
        self._closed_at = 0
        self._progress: Progress = lambda: 0
        self._complete = True
        self._error: ApiError | None = None
        self._patience: asyncio.Timeout | None = None

    def selects(self, labels: Mapping[str, str], fields: Mapping[str, str]) -> bool:
        return self.fields.matches(fields) and self._labels.matches(labels)

    def needs_more_than(self, fields: Mapping[str, str]) -> bool:
        """Whether these fields alone leave it open if an object is selected."""
        known = tuple(each for each in self.fields.requirements if each.key in fields)
        asks_more = bool(self._labels) or len(known) < len(self.fields.requirements)
        return asks_more and Selector(known).matches(fields)

    def takes_columns(self, revision: int) -> bool:
        """Only a table watch's first event has the columns."""
        self.needs_columns = not 0 < self._replayed < revision
        return True

    def push(self, revision: int, frame: bytes) -> None:
        if self._closed:
            return
        self._backlog.append((revision, frame))
        self._backlog_bytes += len(frame)
        if self._backlog_bytes > _BACKLOG_BYTES:
            # It cannot keep up. It will come back from the last event that it did get.
            self._backlog.clear()
            self.close(complete=False)

    def flush(self) -> None:
        """Sends what was pushed. Waking the watch's task costs more than writing for it."""
        if self._waiting is None or self._waiting.done() or not self._backlog:
            return
        frames = [frame for revision, frame in self._backlog if revision > self._replayed]
        if not frames or (self._offer is not None and self._offer(b"".join(frames))):
            self._backlog, self._backlog_bytes = [], 0
        else:
            self._wake()

    def close(self, error: ApiError | None = None, complete: bool = True) -> None:
        """Ends the watch after what is waiting. `complete` says that no event was skipped."""
        self._complete &= complete
        if not self._closed:
            self._closed, self._closed_at, self._error = True, self._progress(), error
            self._wake()
            if self._patience is not None:
                self._patience.reschedule(asyncio.get_running_loop().time() + _GOODBYE_SECONDS)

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
                    if await self._replay(send, replay):
                        await self._stream(send)
                    if self._error is not None:
                        await send(self._error_event(self._error))
        finally:
            self._patience = None
            ending.cancel()

    async def _replay(self, send: Send, request: ReplayRequest) -> bool:
        try:
            async with aclosing(self._context.stream(REPLAY, request)) as replies:
                async for frames in replies:
                    if frames.data:
                        self.needs_columns &= bool(frames.revision)
                        await send(frames.data)
                    self._replayed = frames.revision
        except ApiError as error:
            self._error = for_client(error)
            return False
        return True

    async def _stream(self, send: Send) -> None:
        loop, timer = asyncio.get_running_loop(), None
        try:
            while True:
                if self.plan.bookmarks and timer is None:
                    timer = loop.call_later(_BOOKMARK_SECONDS, self._ask_for_bookmark)
                if not (self._backlog or self._closed or self._bookmark_due):
                    self._waiting = loop.create_future()
                    await self._waiting
                backlog, self._backlog, self._backlog_bytes = self._backlog, [], 0
                frames = [frame for revision, frame in backlog if revision > self._replayed]
                closed = self._closed
                if not closed and self._bookmark_due:
                    frames.append(bookmark(self.plan, max(self._progress(), self._replayed)))
                    self._bookmark_due, timer = False, None
                elif closed and self.plan.bookmarks and self._complete:
                    frames.append(bookmark(self.plan, max(self._closed_at, self._replayed)))
                if frames:
                    await send(b"".join(frames))
                if closed:
                    return
        finally:
            if timer is not None:
                timer.cancel()

    def _error_event(self, error: ApiError) -> bytes:
        media_type = self.plan.form.media_type
        return watch_event("ERROR", codec.encode(error.status(), media_type), media_type)
