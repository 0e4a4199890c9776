"""Gathers what is produced while a message is on its way into the next. No timer is involved."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Generic, TypeVar

import grpc
from google.protobuf.message import Message

Batch = TypeVar("Batch", bound=Message)

STREAM_HAS_ENDED = (grpc.aio.AioRpcError, grpc.aio.BaseError, asyncio.InvalidStateError)
"""What a write raises then. Whoever reads the stream learns why."""

_BATCH_BYTES = 256 << 10
# Sending these on lets the next stage work on them while this one does the rest.
_BATCH_CALLS = 32


class Outbox(Generic[Batch]):
    def __init__(self, new_batch: Callable[[], Batch]) -> None:
        self._new_batch = new_batch
        self._batches: deque[Batch] = deque()
        self._size = self._count = 0
        self._has_more = asyncio.Event()

    def batch(self, adding_bytes: int) -> Batch:
        """The batch to add to."""
        if not self._batches or self._size > _BATCH_BYTES or self._count == _BATCH_CALLS:
            self._batches.append(self._new_batch())
            self._size = self._count = 0
            self._has_more.set()
        self._size += adding_bytes
        self._count += 1
        return self._batches[-1]

    async def pour(self, write: Callable[[bytes], Awaitable[None]]) -> None:
        with suppress(*STREAM_HAS_ENDED):
            while True:
                while self._batches:
                    await write(self._batches.popleft().SerializeToString())
                self._has_more.clear()
                await self._has_more.wait()
