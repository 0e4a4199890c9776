"""Makes lists and watch streams out of objects that are already encoded, without parsing them."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate

import orjson

from kubestage.api.errors import not_acceptable
from kubestage.api.objects import GroupVersionKind, Object
from kubestage.codec import encode
from kubestage.codec.envelope import TRAILER, opening_of, unwrap
from kubestage.codec.formats import JSON, PROTOBUF, YAML
from kubestage.codec.protowriter import WRITER
from kubestage.codec.wire import VARINTS, delimited, tag
from kubestage.schema.structs import META

CHUNK_BYTES = 256 << 10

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


def list_item(encoded_object: bytes, media_type: str, keep_type: bool) -> bytes:
    """Turns what `encode` wrote (not pretty) into one of `list_chunks`' items."""
    if media_type == PROTOBUF:
        return delimited(2, unwrap(encoded_object)[1])
    if media_type == YAML:
        own = encoded_object if keep_type else _YAML_TYPE.sub(b"", encoded_object)
        return b"- " + _YAML_LINE_BREAK.sub(b"\n  ", own or b"{}\n")
    opening = None if keep_type else _JSON_TYPE.match(encoded_object)
    return (b"{" + encoded_object[opening.end() :] if opening else encoded_object).rstrip()


def list_chunks(
    gvk_of_list: GroupVersionKind, metadata: Object, encoded_items: Sequence[bytes], media_type: str
) -> Iterator[bytes]:
    """The whole list, in pieces of about CHUNK_BYTES."""
    ends = list(accumulate(map(len, encoded_items)))
    head, separator, tail = _list_frame(gvk_of_list, metadata, ends[-1] if ends else 0, media_type)
    start = sent = 0
    while (stop := bisect_left(ends, sent + CHUNK_BYTES) + 1) < len(ends):
        yield head + separator.join(encoded_items[start:stop])
        head, start, sent = separator, stop, ends[stop - 1]
    yield b"".join((head, separator.join(encoded_items[start:]), tail))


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
