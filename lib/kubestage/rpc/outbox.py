"""Gathers what is produced while a message is on its way into the next. No timer is involved."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

import grpc

from kubestage.codec.wire import VARINTS, tag
from kubestage.pb.batch_pb2 import Call, Result
from kubestage.rpc import wire
from kubestage.tasks import Signal

STREAM_HAS_ENDED = (grpc.aio.AioRpcError, grpc.aio.BaseError, asyncio.InvalidStateError)
"""What a write raises then. Whoever reads the stream learns why."""

_ITEM = tag(1)
_BATCH_BYTES = 256 << 10
# Sending these on lets the next stage work on them while this one does the rest.
_BATCH_CALLS = 32


def batch_of(item: Call | Result, field: int, payloads: Sequence[bytes]) -> bytes:
    """The `Calls` or `Results` that holds one item, with the payloads in that field of it.

    protobuf's own copies of a large payload would cost as much as sending it.
    """
    head, key = item.SerializeToString(), tag(field)
    parts, size = [_ITEM, b"", head], len(head)
    for payload in payloads:
        prefix = key + VARINTS[len(payload)]
        parts += prefix, payload
        size += len(prefix) + len(payload)
    parts[1] = VARINTS[size]
    return b"".join(parts)


class Outbox:
    """Holds encoded messages of one type, which protobuf reads as one when they are joined.

    Small ones overtake large ones, and let one batch of those through at each turn.
    """

    def __init__(self, stamp: Callable[[], bytes] = bytes) -> None:
        """`stamp` gives one more message for each batch of small ones, as it leaves."""
        self._stamp = stamp
        self.size = 0
        """The bytes that wait."""
        self._small: OrderedDict[int, bytes] = OrderedDict()
        self._large: OrderedDict[int, bytes] = OrderedDict()
        self._has_more = asyncio.Event()
        self._shrunk = Signal()

    def put(self, key: int, encoded: bytes) -> None:
        """Replaces whatever still waits under that key."""
        if not self.size:
            self._has_more.set()
        elif key in self._small or key in self._large:
            self.withdraw(key)
        (self._large if len(encoded) > wire.LARGE else self._small)[key] = encoded
        self.size += len(encoded)

    def withdraw(self, key: int) -> bool:
        """Whether it was still here."""
        if (encoded := self._small.pop(key, None) or self._large.pop(key, None)) is None:
            return False
        self.size -= len(encoded)
        self._shrunk.fire()
        return True

    async def until_within(self, size: int) -> None:
        while self.size > size:
            await self._shrunk.wait()

    def _take(self, lane: OrderedDict[int, bytes]) -> bytes:
        taken: list[bytes] = []
        size = 0
        while lane and size < _BATCH_BYTES and len(taken) < _BATCH_CALLS:
            taken.append(lane.popitem(last=False)[1])
            size += len(taken[-1])
        self.size -= size
        self._shrunk.fire()
        if lane is self._small:
            taken.append(self._stamp())
        return b"".join(taken)

    async def pour(self, write: Callable[[bytes], Awaitable[None]]) -> None:
        with suppress(*STREAM_HAS_ENDED):
            while True:
                await self._has_more.wait()
                for _ in range(0, len(self._small), _BATCH_CALLS):
                    if self._small:
                        await write(self._take(self._small))
                if self._large:
                    await write(self._take(self._large))
                if not self.size:
                    self._has_more.clear()
