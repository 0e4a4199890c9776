"""Puts into a catalog the custom resources' schemas that its reader lacks, a few at a time."""

from collections.abc import Iterable, Sequence

import orjson

from kubestage.pb import registry_pb2 as pb
from kubestage_registry.served import Served

_REPLY_BYTES = 4 << 20


def add_schemas(reply: pb.Catalog, ordered: Sequence[Served], known: Iterable[str]) -> None:
    """`ordered` are the resources that `reply` lists."""
    held, size = set(known), 0
    for served, message in zip(ordered, reply.served, strict=True):
        if served.resource.custom:
            message.schema_tag = f"{served.family.tag}/{served.resource.version}"
            if message.schema_tag not in held and size < _REPLY_BYTES:
                message.schema = schema = orjson.dumps(served.version.schema())
                size += len(schema)
