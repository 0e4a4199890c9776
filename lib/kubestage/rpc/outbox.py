"""Gathers what one turn of the loop produces into one message. No timer is involved."""

from collections.abc import Callable
from typing import Generic, TypeVar

from google.protobuf.message import Message

from kubestage.rpc.link import Call

Batch = TypeVar("Batch", bound=Message)

_BATCH_BYTES = 256 << 10
# Sending these on lets the next stage work on them while this one does the rest.
_BATCH_CALLS = 16


class Outbox(Generic[Batch]):
    def __init__(self, new_batch: Callable[[], Batch], call: Call) -> None:
        self._new_batch = new_batch
        self._call = call
        self._batch: Batch | None = None
        self._size = self._count = 0

    def batch(self, adding_bytes: int) -> Batch:
        """The batch to add to."""
        if self._size > _BATCH_BYTES or self._count == _BATCH_CALLS:
            self._send()
        if self._batch is None:
            self._batch = self._new_batch()
            self._call.link.loop.call_soon(self._send)
        self._size += adding_bytes
        self._count += 1
        return self._batch

    def _send(self) -> None:
        if self._batch is not None:
            self._call.send(self._batch.SerializeToString())
            self._call.link.flush()
        self._batch, self._size, self._count = None, 0, 0
