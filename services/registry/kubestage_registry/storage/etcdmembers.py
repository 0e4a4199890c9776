"""Chooses among etcd's members, and decides what may be sent again."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from aetcd.rpc import rpc_pb2 as pb
from google.protobuf.message import Message

from kubestage.api.errors import ApiError, timeout, too_large, too_many_requests, unavailable
from kubestage.flags import Settings
from kubestage.rpc import time_left
from kubestage.rpc.channel import CallError
from kubestage.tasks import detach, listening_time
from kubestage_registry.flags.etcd import key_prefix
from kubestage_registry.storage.backend import Compacted, Denied
from kubestage_registry.storage.etcdmember import NEVER_SENT, SLOW_SECONDS, Member

__all__ = ["Member", "Members"]

log = logging.getLogger(__name__)

# A member that was given less time than this has not failed by running out of it.
_FAIR_SECONDS = 2.0
_HEAD_START_SECONDS = 1.0
_PROBE_SECONDS = 5.0


class Members:
    """A member is left when it fails, or when another answers sooner. Being slow is no failure."""

    def __init__(self, urls: Sequence[str], settings: Settings) -> None:
        self.all = [Member(url, settings) for url in urls]
        self.current = self.all[0]
        self.on_move: Callable[[], object] = lambda: None
        health = f"{key_prefix(settings).rstrip('/')}/health"
        self.least_read = pb.RangeRequest(key=health.encode(), count_only=True)
        """Its key is under the prefix, to which etcd's user may be limited."""
        self._racing: asyncio.Task[None] | None = None
        for member in self.all:
            member.on_slow = self._doubt

    def failed(self, member: Member, why: str | None) -> None:
        if member is self.current:
            self._move(self.all[(self.all.index(member) + 1) % len(self.all)], why)

    def _move(self, to: Member, why: str | None) -> None:
        if to is not self.current:
            left, self.current = self.current, to
            log.warning("leaving etcd at %s for %s: %s", left.url, to.url, why)
            left.abandon_reads()
            self.on_move()

    def _doubt(self) -> None:
        if len(self.all) > 1 and (self._racing is None or self._racing.done()):
            self._racing = detach(self._race())

    async def _race(self) -> None:
        """Moves to the first member to answer the same small read, which ours is asked first."""
        ours = self.current
        probes = [
            asyncio.create_task(self._probe(each, 0 if each is ours else _HEAD_START_SECONDS))
            for each in self.all
        ]
        try:
            await asyncio.wait(probes, return_when=asyncio.FIRST_COMPLETED)
        finally:
            answered = [each for each, probe in zip(self.all, probes, strict=True) if probe.done()]
            for probe in probes:
                probe.cancel()
        if ours is self.current and ours not in answered:
            self._move(answered[0], "it is slower to answer")
        # One long call is no reason to ask again and again.
        await asyncio.sleep(_HEAD_START_SECONDS)

    async def _probe(self, member: Member, pause: float) -> None:
        while True:
            await asyncio.sleep(pause)
            with suppress(CallError, TimeoutError):
                await member.connect()
                await member.call("KV/Range", self.least_read, _PROBE_SECONDS)
                return
            pause = 0.3

    async def connected(self, seconds: float) -> Member:
        """The current member, once it is connected. Raises ApiError."""
        began, refusals = listening_time(), 0
        while not (member := self.current).is_connected:
            waited = listening_time() - began
            if waited >= seconds or refusals > len(self.all):
                raise _out_of_reach(member, "it cannot be reached")
            if waited > SLOW_SECONDS:
                self._doubt()
            await asyncio.wait([dialling := member.dial()], timeout=min(0.1, seconds - waited))
            if dialling.done() and not member.is_connected and member is self.current:
                refusals += 1
                # A member that is stopping gracefully waits for its watches to end.
                self.on_move()
                self.failed(member, "it cannot be reached")
        return member

    async def call(
        self, method: str, request: Message, seconds: float, repeatable: bool = True
    ) -> Any:
        """Tries each member in turn, unless the request may have changed something."""
        why = "it cannot be reached"
        for _ in range(len(self.all) + 1):
            member = await self.connected(min(seconds, time_left()))
            if (allowed := min(seconds, time_left())) <= 0:
                break
            try:
                return await member.call(method, request, allowed)
            except (CallError, TimeoutError) as error:
                why = str(error) or "it did not answer in time"
                if refusal := _refusal(why):
                    raise refusal from None
                is_late = isinstance(error, TimeoutError)
                if is_late and allowed < _FAIR_SECONDS:
                    raise timeout("etcd did not answer within the request's time") from None
                if not is_late:
                    self.failed(member, why)
                if "no leader" in why:
                    await asyncio.sleep(0.3)
                elif not repeatable and not why.startswith(NEVER_SENT):
                    lost = f"etcd failed during the write, which may or may not be stored: {why}"
                    raise unavailable(lost, retry_after=0) from None
                elif is_late and member is self.current:
                    break
        raise _out_of_reach(self.current, why)

    def close(self) -> None:
        if self._racing is not None:
            self._racing.cancel()
        for member in self.all:
            member.close()


def _out_of_reach(member: Member, why: str) -> ApiError:
    return unavailable(f"etcd at {member.url} is not available: {why}")


def _refusal(why: str) -> Exception | None:
    """An answer that every member would give."""
    if "has been compacted" in why:
        return Compacted()
    if "too large" in why or "larger than max" in why:
        return too_large("the object is larger than etcd accepts")
    if "future revision" in why:
        return timeout("Too large resource version")
    if "too many requests" in why:
        return too_many_requests("etcd is overloaded")
    if "permission denied" in why:
        return Denied.from_status(unavailable(f"etcd refused the request: {why}").status())
    if "lease not found" in why:
        return unavailable(f"etcd refused the request: {why}")
    if "database space exceeded" in why:
        return ApiError(507, "InsufficientStorage", f"etcd is full: {why}")
    return None
