"""The `Transport` between stages that share a process. No message is encoded or copied."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from time import perf_counter
from typing import Any

from kubestage import notes
from kubestage.api.errors import ApiError
from kubestage.rpc import scope
from kubestage.rpc.deadlines import Timeouts
from kubestage.rpc.handlers import Handlers, Origin
from kubestage.rpc.legs import Leg
from kubestage.rpc.methods import (
    Duplex,
    Method,
    Reply,
    Request,
    Stream,
    Unary,
    Unreachable,
    out_of_time,
)
from kubestage.rpc.turnstile import Turnstile
from kubestage.tasks import detach, patience, without_frames

_WAIT_FOR_A_STAGE = 2.0


class Switchboard:
    """The stages that take calls."""

    def __init__(self) -> None:
        self.stages: dict[str, Handlers] = {}
        self.unready: set[str] = set()
        """They still take calls, as a lone replica does, but are not counted."""
        self.turnstile = Turnstile()
        self._joined: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)

    def join(self, handlers: Handlers) -> None:
        self.stages[handlers.stage] = handlers
        self._joined[handlers.stage].set()

    async def wait_for(self, stage: str) -> Handlers:
        try:
            async with asyncio.timeout(scope.time_left()), patience(_WAIT_FOR_A_STAGE):
                await self._joined[stage].wait()
        except TimeoutError:
            raise Unreachable(stage) from None
        return self.stages[stage]


class Direct:
    """Each call runs as a task of its own, which has its own caller, deadline and notes."""

    def __init__(self, stage: str, switchboard: Switchboard) -> None:
        self._stage = stage
        self._switchboard = switchboard
        self._timeouts = Timeouts()

    def replicas(self, stage: str) -> int:
        return int(stage in self._switchboard.stages and stage not in self._switchboard.unready)

    async def _handlers(self, stage: str) -> Handlers:
        return self._switchboard.stages.get(stage) or await self._switchboard.wait_for(stage)

    async def call(self, method: Unary[Request, Reply], request: Request) -> Reply:
        handlers, seconds = await self._handlers(method.stage), scope.time_left()
        leg, outcome = Leg(method), None
        origin, turnstile = self._origin(leg, seconds), self._switchboard.turnstile
        serving = detach(_answer(handlers, leg, request, origin, turnstile))
        try:
            with self._timeouts.after(seconds):
                outcome, noted = await serving
        except TimeoutError:
            outcome, noted = out_of_time(), b""
        finally:
            _end(leg, outcome)
        if noted:
            notes.absorb(noted)
        if isinstance(outcome, ApiError):
            raise outcome
        reply: Reply = outcome
        return reply

    async def call_each(self, method: Unary[Request, Reply], request: Request) -> list[Reply]:
        return (
            [await self.call(method, request)] if method.stage in self._switchboard.stages else []
        )

    def _origin(self, leg: Leg, timeout: float | None) -> Origin:
        return Origin(self._stage, timeout, *leg.headers, notes.explaining())

    def stream(
        self, method: Stream[Request, Reply], request: Request
    ) -> AsyncGenerator[Reply, None]:
        return self._replies(method, request)

    def duplex(
        self, method: Duplex[Request, Reply], requests: AsyncIterator[Request]
    ) -> AsyncGenerator[Reply, None]:
        return self._replies(method, requests)

    async def _replies(
        self, method: Method[Any, Reply], request: object
    ) -> AsyncGenerator[Reply, None]:
        handlers, leg = await self._handlers(method.stage), Leg(method)
        # The handler makes one reply beyond that being read, so a slow reader holds it back.
        outcomes: asyncio.Queue[tuple[Any, bytes]] = asyncio.Queue(1)
        origin, turnstile = self._origin(leg, None), self._switchboard.turnstile
        serving = detach(_pour(handlers, leg, request, origin, turnstile, outcomes))
        try:
            while True:
                outcome, noted = await outcomes.get()
                outcomes.task_done()
                _end(leg, outcome)
                if noted:
                    notes.absorb(noted)
                if isinstance(outcome, ApiError):
                    raise outcome
                if outcome is None:
                    return
                yield outcome
        finally:
            serving.cancel()
            _end(leg, None)


def _begin(leg: Leg, origin: Origin) -> notes.Notes:
    made = leg.detail = origin.enter()
    leg.served_at = made.started
    return made


def _end(leg: Leg, outcome: object) -> None:
    if leg.served_at and not leg.served:
        leg.served = perf_counter() - leg.served_at
    leg.end(outcome if isinstance(outcome, ApiError) else None)


async def _answer(
    handlers: Handlers, leg: Leg, request: Any, origin: Origin, turnstile: Turnstile
) -> tuple[Any, bytes]:
    turnstile.install()
    made = _begin(leg, origin)
    try:
        return await handlers.unary(leg.method, request, origin), made.dump()
    except ApiError as error:
        return _plain(error), made.dump()
    finally:
        leg.served = perf_counter() - made.started


async def _pour(
    handlers: Handlers,
    leg: Leg,
    request: Any,
    origin: Origin,
    turnstile: Turnstile,
    outcomes: asyncio.Queue[tuple[Any, bytes]],
) -> None:
    """Puts each reply, then None or the error. Notes go with the first of these."""
    turnstile.install()
    made, begun, ending = _begin(leg, origin), False, None
    try:
        async with aclosing(handlers.streaming(leg.method, request, origin)) as replies:
            async for reply in replies:
                await outcomes.put((reply, b"" if begun else made.dump()))
                begun = True
                await outcomes.join()
    except ApiError as error:
        ending = _plain(error)
    await outcomes.put((ending, b"" if begun else made.dump()))


def _plain(error: ApiError) -> ApiError:
    """As it would cross a network: a caller must not mistake its subclass for one of its own."""
    return ApiError.from_status(without_frames(error).status())
