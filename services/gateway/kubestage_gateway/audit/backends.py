"""How events reach a sink: at once or in batches, whole or cut to size."""

import asyncio
import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from prometheus_client import Counter

from kubestage.api.objects import Object
from kubestage.flags import Flag, FlagError
from kubestage.runtime import Context
from kubestage.tasks import Signal, detach
from kubestage.webhooks import WebhookError
from kubestage_gateway.flags.audit import Delivery

log = logging.getLogger(__name__)

_LAST_FLUSH_SECONDS = 10.0
_BUFFER_BYTES = 64 << 20
_BATCH_BYTES = 8 << 20
_SENT = Counter("apiserver_audit_event", "Audit events that were handed to a backend.")
_LOST = Counter("apiserver_audit_error", "Audit events that a backend lost.", ("plugin",))


class Sink(Protocol):
    def encode(self, event: Object) -> bytes: ...

    async def write(self, events: Sequence[bytes]) -> None:
        """Raises OSError or WebhookError."""


class Backend:
    def __init__(self, name: str, sink: Sink, flags: Delivery, context: Context) -> None:
        settings = context.settings
        self._name = name
        self._sink = sink
        self._mode = settings[flags.mode]
        truncates, throttles = settings[flags.truncate], settings[flags.throttle]
        self._largest_event = settings[flags.largest_event] if truncates else float("inf")
        self._largest_batch = settings[flags.largest_batch] if truncates else float("inf")
        if not 0 < self._largest_event <= self._largest_batch:
            raise FlagError(f"--{flags.largest_event.name} must be from 1 to the batch's size")
        if self._mode != "batch":
            return
        sizes = (flags.buffer_size, flags.batch_size)
        rates: tuple[Flag[Any], ...] = (flags.throttle_rate, flags.throttle_burst)
        for flag in sizes + rates if throttles else sizes:
            if settings[flag] <= 0:
                raise FlagError(f"--{flag.name} must be above 0")
        self._room, self._batch_size = (settings[flag] for flag in sizes)
        self._wait = settings[flags.batch_wait]
        self._interval = 1 / settings[flags.throttle_rate] if throttles else 0.0
        self._burst = settings[flags.throttle_burst]
        self._waiting: list[bytes] = []
        self._sending: dict[asyncio.Task[bool], int] = {}
        self._waiting_bytes = self._sending_bytes = 0
        self._arrival = Signal()
        context.background(f"audit {name}", self._send_batches)
        context.on_stop(self._flush)

    async def take(self, event: Object) -> bool:
        _SENT.inc()
        encoded = self._sink.encode(event)
        if len(encoded) > self._largest_event:
            kept = {key: value for key, value in event.items() if not key.endswith("Object")}
            kept["annotations"] = event.get("annotations", {}) | {"audit.k8s.io/truncated": "true"}
            encoded = self._sink.encode(kept)
        if len(encoded) > self._largest_event:
            stored = self._lose(1, "the event is too large, even without its objects")
        elif self._mode != "batch":
            stored = await self._write([encoded])
        elif self._is_full():
            stored = self._lose(1, "the buffer is full")
        else:
            self._waiting.append(encoded)
            self._waiting_bytes += len(encoded)
            self._arrival.fire()
            stored = True
        return stored or self._mode != "blocking-strict"

    def _is_full(self) -> bool:
        count = len(self._waiting) + sum(self._sending.values())
        return count >= self._room or self._waiting_bytes + self._sending_bytes >= _BUFFER_BYTES

    def _lose(self, count: int, why: str) -> bool:
        _LOST.labels(self._name).inc(count)
        log.error("audit events were lost", extra={"to": self._name, "count": count, "why": why})
        return False

    async def _write(self, events: Sequence[bytes]) -> bool:
        try:
            await self._sink.write(events)
        except (OSError, WebhookError) as error:
            return self._lose(len(events), str(error))
        return True

    def _split(self, events: Sequence[bytes]) -> Iterator[Sequence[bytes]]:
        start = size = 0
        for index, event in enumerate(events):
            if (size := size + len(event)) > self._largest_batch:
                yield events[start:index]
                start, size = index, len(event)
        yield events[start:]

    def _send_one_batch(self) -> None:
        """Without waiting for it: a batch that is being retried must not hold up the next."""
        batch = self._waiting[: self._batch_size]
        del self._waiting[: self._batch_size]
        for part in self._split(batch):
            size = sum(map(len, part))
            self._waiting_bytes -= size
            self._sending_bytes += size
            self._sending[task := detach(self._write(part))] = len(part)
            task.add_done_callback(partial(self._sent, size))

    def _sent(self, size: int, task: asyncio.Task[bool]) -> None:
        self._sending_bytes -= size
        del self._sending[task]

    async def _send_batches(self) -> None:
        next_turn = 0.0
        while True:
            while not self._waiting:
                await self._arrival.wait()
            with suppress(TimeoutError):
                async with asyncio.timeout(self._wait):
                    while (
                        len(self._waiting) < self._batch_size and self._waiting_bytes < _BATCH_BYTES
                    ):
                        await self._arrival.wait()
            now = time.monotonic()
            next_turn = max(next_turn, now - self._burst * self._interval) + self._interval
            await asyncio.sleep(max(0.0, next_turn - now))
            self._send_one_batch()

    async def _flush(self) -> None:
        while self._waiting:
            self._send_one_batch()
        if self._sending:
            await asyncio.wait(list(self._sending), timeout=_LAST_FLUSH_SECONDS)
        if unsent := sum(count for task, count in self._sending.items() if not task.done()):
            self._lose(unsent, "the gateway stopped before they were delivered")
