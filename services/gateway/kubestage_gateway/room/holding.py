"""Keeps the ledgers true: what each request reserves, and what its client leaves with us."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections import Counter as Tally
from collections.abc import Callable, Hashable
from typing import Protocol

from prometheus_client import Counter, Gauge

from kubestage.api.errors import too_many_requests
from kubestage.rpc import wire
from kubestage.tasks import detach, listening_time
from kubestage.telemetry.tracing import waiting
from kubestage_gateway.http.exchange import Exchange
from kubestage_gateway.room.ledger import STALL_SECONDS, Claim, Ledger, Limits

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 0.25
# A larger write to a watch is one event, whose bytes it shares.
_OWN_EVENTS = 32 << 10
_HELD = Gauge("kubestage_client_bytes", "Bytes held or reserved for clients.", ("kind",))
_CUT = Counter("kubestage_slow_clients_cut", "Requests broken off to free memory.", ("kind",))


class Backlog(Protocol):
    """A watch's unsent events."""

    backlog_bytes: int

    @property
    def shared_by(self) -> Hashable:
        """Equal for watches that hold the very same events."""


class Book(Ledger):
    """A ledger on the event loop."""

    def __init__(self, kind: str, limits: Limits) -> None:
        super().__init__(limits)
        self.kind = kind
        self.holders: dict[Claim, Holder] = {}
        self._admitting = False
        _HELD.labels(kind).set_function(lambda: self.held)

    def leave(self, claim: Claim) -> None:
        super().leave(claim)
        self.holders.pop(claim, None)
        if self.waiting and not self._admitting:
            self._admitting = True
            asyncio.get_running_loop().call_soon(self.admit_waiting)

    def admit_waiting(self) -> None:
        self._admitting = False
        super().admit_waiting()

    def sweep(self, now: float) -> None:
        for holder in list(self.holders.values()):
            holder.measure(now)
        self._charge_backlogs()
        holders, cut = dict(self.holders) if self.slow else {}, Tally[str]()
        for claim in self.victims(now):
            holders[claim].cut()
            cut[claim.user] += 1
        for user, count in cut.items():
            _CUT.labels(self.kind).inc(count)
            log.info(
                "a slow client was cut off", extra={"user": user, "of": self.kind, "count": count}
            )
        self.admit_waiting()

    def _charge_backlogs(self) -> None:
        """Watches that share their events share the cost of the longest backlog."""
        groups: dict[Hashable, list[tuple[Claim, int]]] = {}
        for claim in self.slow:
            if (holder := self.holders[claim]).backlog is not None:
                size = holder.backlog.backlog_bytes + holder.http.blocked_bytes
                groups.setdefault(holder.backlog.shared_by, []).append((claim, size))
        for group in groups.values():
            share = max(size for _, size in group) // len(group)
            for claim, _ in group:
                self.resize(claim, claim.size + share)


class Room:
    def __init__(self, limits: Limits) -> None:
        self.replies = Book("replies", limits)
        self.bodies = Book("bodies", limits)
        self.streams = Book("streams", limits)
        """Of watches and proxied streams. They have no end to wait for, so nobody waits here."""

    def sweep(self, now: float) -> None:
        for book in (self.replies, self.bodies, self.streams):
            book.sweep(now)

    async def keep_sweeping(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            self.sweep(listening_time())


class Holder(ABC):
    """One request's entry in a book. It has none until it needs one."""

    backlog: Backlog | None = None
    _claim: Claim | None = None
    _moved = -1

    def __init__(self, book: Book, http: Exchange, user: str) -> None:
        self.http = http
        self._book = book
        self._user = user

    def _enter(self, size: int) -> Claim:
        claim = self._claim = Claim(self._user, self.http.connection, size)
        self._book.holders[claim] = self
        return claim

    async def reserve(self, size: int) -> None:
        """Waits until the client has room."""
        if not self._book.take(claim := self._enter(size)):
            admitted = asyncio.Event()
            self._book.wait(claim, admitted.set)
            try:
                with waiting("waiting for room", "client", of=self._book.kind):
                    await admitted.wait()
            except asyncio.CancelledError:
                self.release()
                raise

    def release(self) -> None:
        if self._claim is not None:
            self._book.leave(self._claim)
            self._claim = None

    def _note_progress(self, claim: Claim, moved: int | None, now: float) -> None:
        """`moved` is None unless the request is waiting for its client."""
        if moved is None:
            self._book.slow.pop(claim, None)
        elif moved != self._moved or claim not in self._book.slow:
            self._moved, self._book.slow[claim] = moved, now

    @abstractmethod
    def measure(self, now: float) -> None: ...

    @abstractmethod
    def cut(self) -> None: ...


class Upload(Holder):
    """A request's body, from before it is read until its request ends."""

    def measure(self, now: float) -> None:
        http, claim = self.http, self._claim
        if claim is not None and claim.admit is None:
            if http.body_ended:
                self._book.resize(claim, min(claim.size, http.received))
            self._note_progress(claim, http.received if http.awaits_body else None, now)

    def cut(self) -> None:
        self.http.stop_reading(too_many_requests("the request's body came too slowly to be kept"))


class Download(Holder):
    """A reply, from before it is asked for until the client has taken the last of it."""

    on_slow: Callable[[], None] | None = None
    """Called when the reply is found waiting for its client."""
    _reserved = 0
    _reserved_at = 0.0
    _is_followed = False

    def __init__(self, room: Room, http: Exchange, user: str, endless: bool) -> None:
        super().__init__(room.replies, http, user)
        self._later_book = room.streams if endless else room.replies

    async def reserve(self, size: int) -> None:
        self._follow_task()
        await super().reserve(size)
        self._reserved, self._reserved_at = size, listening_time()

    def follow(self) -> None:
        """For a reply that is streamed, or that the connection could not take at once."""
        if self._claim is None:
            self._book = self._later_book
            self._enter(0)
            self._follow_task()
        if self.http.finished and self._claim is not None:
            self._book.resize(self._claim, self.http.unsent)

    def settle(self) -> None:
        """Gives up the reservation: from here on, only what the client leaves unread counts."""
        self.release()
        self._reserved = 0
        if self.http.code:
            self.follow()

    def _follow_task(self) -> None:
        if not self._is_followed:
            self._is_followed = True
            self.http.task.add_done_callback(self._ended)

    def _ended(self, _: object) -> None:
        self.backlog = self.on_slow = None
        if self._claim in self._book.holders and self.http.code and self.http.unsent:
            self.follow()
            detach(self._linger())
        else:
            self.release()

    async def _linger(self) -> None:
        try:
            await self.http.drained()
        finally:
            self.release()

    def measure(self, now: float) -> None:
        http, claim = self.http, self._claim
        if claim is None or claim.admit is not None or not (claim.size or http.blocked_bytes):
            return
        if http.finished:
            size = unread = http.unsent
        elif unread := http.blocked_bytes:
            is_live_watch = self.backlog is not None and not self._reserved
            # The stage that feeds it has sent a window's worth more, and its next message.
            size = min(unread, _OWN_EVENTS) if is_live_watch else 2 * unread + wire.WINDOW
            if self.on_slow is not None:
                self.on_slow()
        else:
            # A reply that is this late waits for a webhook, and must not hold up others.
            is_late = self._reserved and not http.code and now - self._reserved_at > STALL_SECONDS
            size = 0 if is_late else self._reserved or (0 if http.code else claim.size)
        self._book.resize(claim, size)
        self._note_progress(claim, http.sent - http.unsent if unread else None, now)

    def cut(self) -> None:
        self.http.abandon()
        self.http.discard()
