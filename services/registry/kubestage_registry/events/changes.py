"""A collection's changes as the messages that gateways get."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import orjson

from kubestage.api.errors import ApiError
from kubestage.codec import JSON, PROTOBUF
from kubestage.pb import watch_pb2 as pb
from kubestage_registry.events.demand import in_demand
from kubestage_registry.served import Served
from kubestage_registry.storage.collection import Change
from kubestage_registry.storage.entry import Entry

# NATS takes 1 MiB at most, by default.
_LARGEST_CARRIED = 256 << 10
_MESSAGE_BYTES = 256 << 10
_MESSAGE_CHANGES = 64
_LARGE_BYTES = 32 << 10


def _selectable(served: Served, entry: Entry | None, described: pb.Change) -> bytes:
    if entry is None:
        return b""
    try:
        facts = entry.selectable(served.family)
    except ApiError:
        # Watchers that it may concern will ask for it, and be told why it cannot be read.
        described.unreadable = True
        namespace, _, name = entry.key.rpartition("/")
        return orjson.dumps(({}, {"metadata.name": name, "metadata.namespace": namespace}))
    return orjson.dumps((facts.labels, facts.fields))


async def read_large(served: Served, changes: Sequence[Change]) -> None:
    """Call it before `messages`, which would decode a large object on the event loop."""
    for change in changes:
        for entry in (change.old, change.new):
            if entry is not None and len(entry.data) > _LARGE_BYTES and not entry.sealed:
                # `messages` says that it is unreadable.
                with suppress(ApiError):
                    await served.facts(entry)


def is_confidential(served: Served) -> bool:
    name = served.family.collection
    return name == "secrets" or served.cache.cipher.protects(name)


def _carried_types(served: Served) -> set[str]:
    # An object that has no outline is read whole in any case, and then has its JSON.
    return in_demand(served.collection) | (set() if served.family.outline_paths else {JSON})


def _carry(served: Served, entry: Entry, media_types: set[str], described: pb.Change) -> int:
    """Returns how many bytes it added."""
    try:
        facts = entry.facts(served.family)
    except ApiError:
        return 0
    if len(facts.json) > _LARGEST_CARRIED:
        return 0
    size = 0
    if JSON in media_types:
        described.object, described.api_version = facts.json, facts.api_version
        size += len(facts.json)
    if PROTOBUF in media_types and (stored := entry.as_protobuf(facts)):
        described.protobuf, described.protobuf_api_version = stored, facts.api_version
        size += len(stored)
    return size


def messages(
    served: Served, changes: Sequence[Change], previous: int, revision: int, with_objects: bool
) -> Iterator[pb.Changes]:
    """`changes` are all that there are in (previous, revision]."""
    identity = served.cache.history.identity
    message, size = pb.Changes(previous=previous, identity=identity), 0
    media_types = _carried_types(served) if with_objects else set()
    for change in changes:
        full = size > _MESSAGE_BYTES or len(message.changes) >= _MESSAGE_CHANGES
        if full and change.revision > message.revision:
            yield message
            message, size = pb.Changes(previous=message.revision, identity=identity), 0
        described = message.changes.add(revision=change.revision, key=change.key)
        described.before = before = _selectable(served, change.old, described)
        described.after = after = _selectable(served, change.new, described)
        message.revision = change.revision
        size += len(before) + len(after)
        if media_types and change.new is not None and not described.unreadable:
            size += _carry(served, change.new, media_types, described)
    message.revision = revision
    yield message
