"""Gathers what is produced while a write is under way into the next one. No timer is involved."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Generic, TypeVar

import grpc

from kubestage.rpc.wire import BATCH_BYTES

Batch = TypeVar("Batch")


class Outbox(Generic[Batch]):
    def __init__(self, new_batch: Callable[[], Batch]) -> None:
        self._new_batch = new_batch
        self._batches: deque[Batch] = deque()
        self._size = 0
        self._waiting = asyncio.Event()

    def batch(self, adding_bytes: int) -> Batch:
        """The batch to add to, which will be sent as soon as the stream is free."""
        if not self._batches or self._size > BATCH_BYTES:
            self._batches.append(self._new_batch())
            self._size = 0
            self._waiting.set()
        self._size += adding_bytes
        return self._batches[-1]

    async def send_to(self, write: Callable[[Batch], Awaitable[None]]) -> None:
        # Whoever reads the stream learns that it has ended, and why.
        with suppress(grpc.RpcError, grpc.aio.BaseError, asyncio.InvalidStateError):
            while True:
                await self._waiting.wait()
                self._waiting.clear()
                while self._batches:
                    await write(self._batches.popleft())
