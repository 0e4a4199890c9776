"""Turns the replies on etcd's watch stream into `Events`. No I/O."""

from typing import Any

from aetcd.rpc import rpc_pb2 as pb

from kubestage.api.errors import unavailable
from kubestage_registry.storage.backend import Compacted, Events, Record

# etcd gives a watch the ID that it asks for. Its grpc-proxy numbers them itself, from 0.
_WATCH_ID = 1
_DELETE = 1
_MOST_HELD_BACK = 64
_MOST_BYTES_HELD_BACK = 1 << 20


def key_bytes(key: str) -> bytes:
    return key.encode(errors="surrogateescape")


def record_of(pair: Any) -> Record:
    return Record(pair.key.decode(errors="surrogateescape"), pair.value, pair.mod_revision)


class WatchState:
    def __init__(self, start: str, end: str, after: int) -> None:
        self.request = pb.WatchRequest(
            create_request=pb.WatchCreateRequest(
                key=key_bytes(start),
                range_end=key_bytes(end),
                start_revision=after + 1,
                watch_id=_WATCH_ID,
                # Otherwise a watch that is behind gets up to 1,000 revisions in one message.
                fragment=True,
            )
        )
        self.reached = after
        """Every change up to here has been received."""
        self.written = 0
        """The revision of this replica's last write to a key that is watched."""
        self.is_created = False
        self.is_proxied = False
        """Then requests for progress are dropped."""
        self._start, self._end = start, end
        self._held: list[Record] = []
        self._held_bytes = 0
        self._awaited = 0
        """What `written` was when the first of the held events came."""

    def wrote(self, key: str, revision: int) -> None:
        if self._start <= key < self._end:
            self.written = max(self.written, revision)

    def receive(self, reply: Any) -> Events | None:
        """What to pass on now. Raises Compacted or ApiError if the watch is over."""
        if reply.compact_revision:
            raise Compacted
        if reply.canceled:
            raise unavailable(f"etcd ended the watch: {reply.cancel_reason}")
        if reply.created:
            self.is_created, self.is_proxied = True, reply.watch_id != _WATCH_ID
            return None
        if not reply.events:
            # Until it has said `created`, etcd holds events back, but not progress.
            return self._release(reply.header.revision) if self.is_created else None
        if not self._held:
            self._awaited = self.written
        for event in reply.events:
            record = record_of(event.kv)
            self._held_bytes += len(record.value or b"")
            self._held.append(record._replace(value=None) if event.type == _DELETE else record)
        # While a watch is behind, its header is ahead of its events.
        last = self._held[-1].revision
        if reply.fragment:
            # The next fragment may have more of the last revision.
            return self._release(last - 1) if self._held[0].revision < last else None
        return None if self._more_is_due(last) else self._release(last)

    def _more_is_due(self, revision: int) -> bool:
        """Whether to hold events back, since those of this replica's later writes must follow.

        grpcio gives one message at a time. Passed on singly, they would have every write answered
        singly, and no call between stages would share a batch. Writes that are made meanwhile are
        not waited for: under a steady load there is always another.
        """
        has_room = len(self._held) < _MOST_HELD_BACK and self._held_bytes < _MOST_BYTES_HELD_BACK
        return has_room and revision < self._awaited

    def _release(self, revision: int) -> Events:
        records, self._held, self._held_bytes = self._held, [], 0
        if records and records[-1].revision > revision:
            whole = sum(each.revision <= revision for each in records)
            records, self._held = records[:whole], records[whole:]
        self.reached = revision
        return Events(records, revision)
