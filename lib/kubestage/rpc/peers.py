"""Sends each call to the least loaded replica, and to another if that one is lost."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from contextlib import aclosing, suppress
from contextvars import Context
from functools import partial
from typing import Any

from kubestage.api.errors import ApiError
from kubestage.flags import FlagError
from kubestage.pb import batch_pb2
from kubestage.rpc import scope
from kubestage.rpc.credentials import Credentials
from kubestage.rpc.discovery import resolve
from kubestage.rpc.legs import Leg
from kubestage.rpc.methods import (
    Duplex,
    Lost,
    Method,
    NeverSent,
    Reply,
    Request,
    Stream,
    Unary,
    Unreachable,
)
from kubestage.rpc.replica import Replica
from kubestage.tasks import detach, keep_running, patience
from kubestage.telemetry import metrics

log = logging.getLogger(__name__)

_ATTEMPTS = 3
_WAIT_FOR_A_REPLICA = 2.0
_HEDGE_AFTER = 0.25


class _Pool:
    """The replicas of one stage."""

    def __init__(self, stage: str, target: str, credentials: Credentials) -> None:
        self.serving: list[Replica] = []
        self.only: Replica | None = None
        """Set while there is no choice to make."""
        self._usable: list[Replica] = []
        self._stage = stage
        self._target = target
        self._credentials = credentials
        self._replicas: dict[str, Replica] = {}
        self._any_usable = asyncio.Event()
        self._turn = 0
        self._has_complained = False

    async def follow_addresses(self) -> None:
        try:
            await keep_running(f"finding {self._stage}", self._keep_resolving)
        finally:
            for replica in self._replicas.values():
                replica.task.cancel()

    async def _keep_resolving(self) -> None:
        while True:
            try:
                self._set_addresses(await resolve(self._target))
            except (OSError, FlagError) as error:
                # The known replicas stay: a name server's failure is not theirs.
                log.debug("cannot find %s: %s", self._stage, error)
            await asyncio.sleep(1.0 if self._replicas else 0.1)

    def _set_addresses(self, addresses: set[str]) -> None:
        for address, replica in list(self._replicas.items()):
            replica.wanted = address in addresses
            if replica.task.done():
                del self._replicas[address]
            elif not replica.wanted and replica.state == batch_pb2.STARTING:
                replica.task.cancel()
            else:
                replica.leave_if_idle()
        for address in addresses - self._replicas.keys():
            self._replicas[address] = Replica(self._stage, address, self._credentials, self._sort)
        self._sort()

    def _sort(self) -> None:
        wanted = [replica for replica in self._replicas.values() if replica.wanted]
        self.serving = [each for each in wanted if each.state == batch_pb2.SERVING]
        able = self.serving or [each for each in wanted if each.state == batch_pb2.IMPAIRED]
        self._usable = [each for each in able if not each.is_quiet] or able
        self.only = self._usable[0] if len(self._usable) == 1 else None
        if self._usable:
            self._any_usable.set()
            self._has_complained = False
        else:
            self._any_usable.clear()

    async def pick(self, tried: Sequence[Replica]) -> Replica:
        if not self._usable:
            with suppress(TimeoutError):
                async with asyncio.timeout(scope.time_left()), patience(_WAIT_FOR_A_REPLICA):
                    await self._any_usable.wait()
            if not self._usable:
                self._complain()
                raise Unreachable(self._stage)
        choices = [each for each in self._usable if each not in tried] or self._usable
        # Taking turns breaks ties, so that an idle system spreads its calls too.
        self._turn += 1
        first = self._turn % len(choices)
        return min(choices[first:] + choices[:first], key=lambda replica: replica.load)

    def _complain(self) -> None:
        """Once for each outage, and under no request's trace, since it concerns them all."""
        if not self._has_complained:
            self._has_complained = True
            say = partial(log.warning, "no connection to %s: no replica is ready", self._stage)
            Context().run(say)

    @property
    def connected(self) -> list[Replica]:
        return [each for each in self._replicas.values() if each.state != batch_pb2.STARTING]

    @property
    def has_several(self) -> bool:
        return len(self._replicas) > 1

    def streaming(self, method: Method[Any, Any]) -> list[Replica]:
        return [each for each in self._usable if each.streams[method]]

    def has_another(self, tried: Sequence[Replica]) -> bool:
        return len(tried) < _ATTEMPTS and any(each not in tried for each in self._usable)

    def worth_retrying(self, error: ApiError, tried: Sequence[Replica]) -> bool:
        return error.code == 503 and self.has_another(tried)


class Peers:
    """The `Transport` between processes."""

    def __init__(self, stage: str, targets: Mapping[str, str], credentials: Credentials) -> None:
        self._pools = {
            peer: _Pool(peer, target, credentials)
            for peer, target in targets.items()
            if peer != stage
        }
        self._stage = stage
        self._following: dict[str, asyncio.Task[None]] = {}

    def _pool(self, peer: str) -> _Pool:
        """Connects on first use, so that a stage dials only those that it calls."""
        if peer not in self._following:
            if peer not in self._pools:
                raise Unreachable(peer)
            self._following[peer] = detach(self._pools[peer].follow_addresses())
            gauge = metrics.PEER_REPLICAS.labels(self._stage, peer)
            gauge.set_function(lambda: self.replicas(peer))
        return self._pools[peer]

    def replicas(self, stage: str) -> int:
        return len(self._pool(stage).serving) if stage in self._pools else 0

    async def call(self, method: Unary[Request, Reply], request: Request) -> Reply:
        pool, encoded = self._pool(method.stage), request.SerializeToString()
        if method.hedged and pool.has_several:
            return method.reply.FromString(await _hedged(pool, method, encoded))
        return method.reply.FromString(await _call(pool, method, encoded, []))

    async def call_each(self, method: Unary[Request, Reply], request: Request) -> list[Reply]:
        encoded, replies = request.SerializeToString(), []

        async def ask(replica: Replica) -> None:
            leg = Leg(method)
            try:
                replies.append(method.reply.FromString(await replica.call(method, encoded, leg)))
            except (ApiError, Lost) as failure:
                leg.end(failure)
            finally:
                leg.end()

        await asyncio.gather(*map(ask, self._pool(method.stage).connected))
        return replies

    def stream(
        self, method: Stream[Request, Reply], request: Request
    ) -> AsyncGenerator[Reply, None]:
        return self._replies(method, request, method.retry)

    def duplex(
        self, method: Duplex[Request, Reply], requests: AsyncIterator[Request]
    ) -> AsyncGenerator[Reply, None]:
        return self._replies(method, requests, retry=False)

    async def _replies(
        self, method: Method[Any, Reply], request: object, retry: bool
    ) -> AsyncGenerator[Reply, None]:
        pool, repeatable = self._pool(method.stage), retry
        tried: list[Replica] = []
        while True:
            avoided = tried + pool.streaming(method) if method.hedged else tried
            leg = Leg(method)
            try:
                tried.append(pool.only or await pool.pick(avoided))
                async with aclosing(tried[-1].stream(method, request, leg)) as replies:
                    async for reply in replies:
                        retry = False
                        leg.end()
                        yield reply
                return
            except Lost as loss:
                leg.end(loss)
                is_unsent = isinstance(loss, NeverSent)
                if not ((retry or is_unsent) and len(tried) < _ATTEMPTS):
                    may_have_run = not (repeatable or is_unsent)
                    raise Unreachable(method.stage, may_have_run) from None
            except ApiError as error:
                leg.end(error)
                if not (retry and pool.worth_retrying(error, tried)):
                    raise
            finally:
                leg.end()

    async def close(self) -> None:
        for task in self._following.values():
            task.cancel()
        await asyncio.gather(*self._following.values(), return_exceptions=True)


async def _call(
    pool: _Pool, method: Method[Any, Any], request: bytes, tried: list[Replica]
) -> bytes:
    while True:
        leg = Leg(method)
        try:
            tried.append(replica := pool.only or await pool.pick(tried))
            return await replica.call(method, request, leg)
        except Lost as loss:
            leg.end(loss)
            is_harmless = method.retry or isinstance(loss, NeverSent)
            if not (is_harmless and len(tried) < _ATTEMPTS):
                raise Unreachable(method.stage, may_have_run=not is_harmless) from None
        except ApiError as error:
            leg.end(error)
            if not (method.retry and pool.worth_retrying(error, tried)):
                raise
        finally:
            leg.end()


async def _hedged(pool: _Pool, method: Method[Any, Any], request: bytes) -> bytes:
    """The first reply from any replica, or else the last failure."""
    tried: list[Replica] = []
    calls = {asyncio.create_task(_call(pool, method, request, tried))}
    try:
        while True:
            done, calls = await asyncio.wait(
                calls, timeout=_HEDGE_AFTER, return_when=asyncio.FIRST_COMPLETED
            )
            answered = [each for each in done if not each.exception()]
            if answered or not calls:
                return (answered or list(done))[0].result()
            if pool.has_another(tried):
                calls.add(asyncio.create_task(_call(pool, method, request, tried)))
    finally:
        for call in calls:
            call.cancel()
