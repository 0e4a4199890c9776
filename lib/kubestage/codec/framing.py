"""Makes lists and watch streams out of objects that are already encoded, without parsing them."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate

import orjson

from kubestage.api.errors import not_acceptable
from kubestage.api.objects import GroupVersionKind, Object
from kubestage.codec import encode
from kubestage.codec.envelope import TRAILER, content_offset, opening_of
from kubestage.codec.formats import JSON, PROTOBUF, YAML
from kubestage.codec.protowriter import WRITER
from kubestage.codec.wire import VARINTS, delimited, tag
from kubestage.schema.structs import META

CHUNK_BYTES = 256 << 10

_WHOLE = slice(None)
_JSON_TYPE = re.compile(rb'\{"kind":"[^"]*","apiVersion":"[^"]*",?')
_YAML_TYPE = re.compile(rb"^(?:apiVersion|kind): .*\n", re.MULTILINE)
_YAML_LINE_BREAK = re.compile(rb"\n(?=[^\n])")


def watch_event(type: str, encoded_object: bytes, media_type: str) -> bytes:
    """One whole frame."""
    if media_type == JSON:
        return b'{"type":"%b","object":%b}\n' % (type.encode(), encoded_object.rstrip())
    if media_type != PROTOBUF:
        raise not_acceptable(f"only the following media types are accepted: {JSON}, {PROTOBUF}")
    inner = tag(1) + VARINTS[len(encoded_object)]
    outer = tag(2) + VARINTS[len(inner) + len(encoded_object)]
    head = delimited(1, type.encode()) + outer + inner
    return b"".join(((len(head) + len(encoded_object)).to_bytes(4), head, encoded_object))


def list_chunks(
    gvk_of_list: GroupVersionKind,
    metadata: Object,
    encoded: Sequence[bytes],
    media_type: str,
    keep_type: bool,
) -> Iterator[bytes]:
    """The whole list, in pieces of about CHUNK_BYTES, each made when it is wanted.

    `encoded` are objects of one kind and version, as `encode` wrote them (not pretty).
    """
    if media_type == YAML:
        encoded = [_yaml_item(each, keep_type) for each in encoded]
    opening, item = _item_within(encoded[0], media_type, keep_type) if encoded else (b"", _WHOLE)
    ends = list(accumulate(map(len, encoded)))
    size = ends[-1] - len(ends) * (len(encoded[0]) - len(encoded[0][item])) if ends else 0
    head, separator, tail = _list_frame(gvk_of_list, metadata, size, media_type)
    head, separator = head + opening, separator + opening
    start = sent = 0
    while (stop := bisect_left(ends, sent + CHUNK_BYTES) + 1) < len(ends):
        yield _joined(head, separator, encoded[start:stop], item)
        head, start, sent = separator, stop, ends[stop - 1]
    yield _joined(head, separator, encoded[start:], item) + tail


def _joined(head: bytes, separator: bytes, encoded: Sequence[bytes], item: slice) -> bytes:
    items = [each[item] for each in encoded] or [b""]
    items[0] = head + items[0]
    return separator.join(items)


def _item_within(encoded: bytes, media_type: str, keep_type: bool) -> tuple[bytes, slice]:
    """What an item starts with, and which part of an object follows that."""
    if media_type == PROTOBUF:
        # An envelope and a list hold an object under the same field number.
        return b"", slice(content_offset(encoded), -len(TRAILER))
    if media_type == YAML:
        return b"", _WHOLE
    own_type = None if keep_type else _JSON_TYPE.match(encoded)
    return b"{", slice(own_type.end() if own_type else 1, -1)


def _yaml_item(encoded: bytes, keep_type: bool) -> bytes:
    own = encoded if keep_type else _YAML_TYPE.sub(b"", encoded)
    return b"- " + _YAML_LINE_BREAK.sub(b"\n  ", own or b"{}\n")


def _list_frame(
    gvk: GroupVersionKind, metadata: Object, size: int, media_type: str
) -> tuple[bytes, bytes, bytes]:
    """What comes before, between and after items whose bytes add up to `size`."""
    if media_type == PROTOBUF:
        own = delimited(1, WRITER.function(f"{META}.ListMeta")(metadata))
        opening = opening_of(gvk.api_version, gvk.kind)[1]
        return opening + VARINTS[len(own) + size] + own, b"", TRAILER
    if media_type == YAML:
        head = encode({"apiVersion": gvk.api_version}, YAML)
        tail = encode({"kind": gvk.kind, "metadata": metadata}, YAML)
        return head + (b"items:\n" if size else b"items: []\n"), b"", tail
    own = orjson.dumps({"kind": gvk.kind, "apiVersion": gvk.api_version, "metadata": metadata})
    return own[:-1] + b',"items":[', b",", b"]}\n"
