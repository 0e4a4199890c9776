"""Everything that a stage has of the world outside it."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Sequence
from importlib import import_module
from typing import Any, TypeVar

from kubestage.api.objects import GroupVersionResource, Object
from kubestage.catalog import CatalogClient
from kubestage.client import RegistryClient
from kubestage.flags import Settings, stage_packages
from kubestage.flags.common import TRACING_CONFIG
from kubestage.flags.gates import FEATURE_GATES, Gates
from kubestage.mirror import Mirror, MirrorStream
from kubestage.pb.mirror_pb2 import Subject
from kubestage.rpc.direct import Direct
from kubestage.rpc.handlers import Handlers
from kubestage.rpc.methods import Duplex, Reply, Request, Stream, Transport, Unary
from kubestage.runtime.meter import Meter
from kubestage.runtime.tracingfile import follow_tracing_file
from kubestage.tasks import detach, keep_running
from kubestage.telemetry.tracing import Tracing

T = TypeVar("T")

Hook = Callable[[], Awaitable[None]]
Check = Callable[[], str | None]
"""Says at once what is wrong, or None."""


class Context:
    def __init__(self, stage: str, settings: Settings, transport: Transport) -> None:
        self.stage = stage
        self.settings = settings
        self.gates = Gates(settings[FEATURE_GATES])
        if path := settings[TRACING_CONFIG]:
            follow_tracing_file(path)
        self.tracing = Tracing(stage)
        self.handlers = Handlers(stage, self.tracing)
        self.registry = RegistryClient(transport)
        self.catalog = CatalogClient(transport)
        self.catalog_with_schemas = CatalogClient(transport, with_schemas=True)
        self.checks: dict[str, Check] = {}
        """Readiness, by name. No call arrives until all have passed once."""
        self.advisories: dict[str, Check] = {}
        """Checks that leave the stage ready: only the requests that need the thing fail."""
        self.lapses: dict[str, Check] = {}
        """Readiness checks that hold back no calls: it takes them if no other replica can."""
        self.stopping = False
        self.shares_process = isinstance(transport, Direct)
        """With the other stages."""

        # Calls to other stages. They raise ApiError: the handler's own, or `Unreachable`.
        # Read a stream inside `contextlib.aclosing`.
        self.call = transport.call
        self.stream = transport.stream
        self.duplex = transport.duplex
        self.replicas = transport.replicas
        self.meter = Meter(stage, transport, lambda: not self.problems())

        self._transport = transport
        self._mirrors = MirrorStream(transport)
        self._loops: list[asyncio.Task[None]] = []
        self._drain_hooks: list[Hook] = []
        self._idle_hooks: list[Hook] = []
        self._stop_hooks: list[Hook] = []

    async def call_each(self, method: Unary[Request, Reply], request: Request) -> list[Reply]:
        """The replies of every replica that answers."""
        return await self._transport.call_each(method, request)

    def handle(
        self, method: Unary[Request, Reply], handler: Callable[[Request], Awaitable[Reply]]
    ) -> None:
        self.handlers.add(method, handler)

    def handle_stream(
        self,
        method: Stream[Request, Reply],
        handler: Callable[[Request], AsyncGenerator[Reply, None]],
    ) -> None:
        self.handlers.add(method, handler)

    def handle_duplex(
        self,
        method: Duplex[Request, Reply],
        handler: Callable[[AsyncIterator[Request]], AsyncGenerator[Reply, None]],
    ) -> None:
        self.handlers.add(method, handler)

    def mirror(
        self,
        resource: GroupVersionResource,
        parse: Callable[[Object], T],
        *,
        namespace: str = "",
        labels: str = "",
        fields: str = "",
        only: Sequence[str] = (),
    ) -> Mirror[T]:
        """Call during `start`. `parse` must not raise. A resource that is not served is empty.

        `only` promises that `parse` reads no fields but those at these dotted paths.
        """
        subject = _subject(resource, namespace, labels, fields)
        subject.only.extend(only)
        mirror = Mirror(self._transport, subject, parse)
        self._mirrors.mirrors.append(mirror)
        self.checks["informer-sync"] = self._stale_mirrors
        return mirror

    async def catch_up(self) -> None:
        """Returns once this stage's mirrors have every write acknowledged before this call."""
        await asyncio.gather(*(mirror.catch_up() for mirror in self._mirrors.mirrors))

    def background(self, name: str, work: Hook) -> None:
        """Runs `work` until it returns or the stage stops, starting it again if it raises."""
        self._loops.append(detach(keep_running(name, work)))

    def on_drain(self, hook: Hook) -> None:
        """Runs when the stage is told to stop: readiness fails, and everything still works."""
        self._drain_hooks.append(hook)

    def on_idle(self, hook: Hook) -> None:
        """Runs after the last call has ended, while background work still goes on."""
        self._idle_hooks.append(hook)

    def on_stop(self, hook: Hook) -> None:
        """Runs last, to close what the stage opened. Later hooks run first."""
        self._stop_hooks.append(hook)

    def problems(self) -> dict[str, str]:
        """The readiness checks that fail, and why."""
        checks = self.checks | self.lapses
        found = {name: problem for name, check in checks.items() if (problem := check())}
        return found | {"shutdown": "the process is shutting down"} if self.stopping else found

    def can_serve(self) -> bool:
        return self.problems().keys() <= self.lapses.keys()

    def _stale_mirrors(self) -> str | None:
        stale = [each.subject.resource for each in self._mirrors.mirrors if not each.fresh]
        return f"not up to date: {', '.join(stale)}" if stale else None

    async def start(self) -> None:
        await import_module(f"{stage_packages()[self.stage]}.main").start(self)
        self._mirrors.start()

    async def drain(self) -> None:
        self.stopping = True
        for hook in self._drain_hooks:
            await hook()

    async def stop(self) -> None:
        for hook in self._idle_hooks:
            await hook()
        self._mirrors.stop()
        for loop in self._loops:
            loop.cancel()
        await asyncio.gather(*self._loops, return_exceptions=True)
        for hook in reversed(self._stop_hooks):
            await hook()
        self.tracing.flush()


def _subject(resource: GroupVersionResource, *narrowing: str) -> Subject:
    names = ("namespace", "label_selector", "field_selector")
    fields: dict[str, Any] = resource._asdict() | dict(zip(names, narrowing, strict=False))
    return Subject(**fields)
