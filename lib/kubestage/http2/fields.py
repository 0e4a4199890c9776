"""Header fields: HPACK in both directions, and what makes a request well formed."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from jh2._hazmat import Decoder, HPACKError, OversizedHeaderListError

from kubestage.http2.frames import Code, Violation

Fields = list[tuple[bytes, bytes]]

NO_TABLE = b"\x20"
"""Opens a block to say that its sender keeps no dynamic table."""

_NAME = re.compile(rb"[-a-z0-9!#$%&'*+.^_`|~]*").fullmatch
_METHOD = re.compile(rb"[-A-Za-z0-9!#$%&'*+.^_`|~]+").fullmatch
_TARGET = re.compile(rb"/[^\x00-\x20\x7f]*|\*").fullmatch
_CONTROL = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]").search
_PSEUDO = frozenset((b":method", b":path", b":scheme", b":authority"))
_REFUSED = frozenset(
    (b"", b"connection", b"keep-alive", b"proxy-connection", b"transfer-encoding", b"upgrade")
)
_ONE_BYTE = 127


class FieldReader:
    """One for each connection, since blocks refer to earlier ones."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._decode = Decoder(most_bytes).decode

    def __call__(self, block: bytes) -> Fields:
        try:
            return [field[:2] for field in self._decode(block, True)]
        except OversizedHeaderListError:
            raise too_many_fields(self._most_bytes) from None
        except HPACKError:
            raise Violation("a header block cannot be read", Code.COMPRESSION_ERROR) from None


def too_many_fields(most_bytes: int) -> Violation:
    return Violation(f"headers may take {most_bytes} bytes", Code.ENHANCE_YOUR_CALM)


def _counted(text: bytes) -> bytes:
    if len(text) < _ONE_BYTE:
        return b"%c%b" % (len(text), text)
    length, left = bytearray([_ONE_BYTE]), len(text) - _ONE_BYTE
    while left >= 128:
        length.append(left & 127 | 128)
        left >>= 7
    return b"%b%c%b" % (bytes(length), left, text)


def encode(fields: Iterable[tuple[bytes, bytes]]) -> bytes:
    """As literals, so that a block depends on no other and can be made once for many requests."""
    return b"".join(
        [
            b"\0%c%b%c%b" % (len(name), name, len(value), value)
            if len(value) < _ONE_BYTE > len(name)
            else b"\0" + _counted(name) + _counted(value)
            for name, value in fields
        ]
    )


class RequestHead(NamedTuple):
    method: bytes
    target: bytes
    fields: Fields
    """Without the pseudo-headers. The authority is `host`."""
    length: int | None
    """Of the body, if it is declared."""


def request_head(fields: Fields) -> RequestHead | None:
    """None for a malformed request, which could mean something else once it is passed on."""
    pseudo: dict[bytes, bytes] = {}
    for name, value in fields:
        if name not in _PSEUDO or name in pseudo:
            break
        pseudo[name] = value
    method, target = pseudo.get(b":method", b""), pseudo.get(b":path", b"")
    if not (_METHOD(method) and _TARGET(target) and b":scheme" in pseudo):
        return None
    fields = fields[len(pseudo) :]
    if authority := pseudo.get(b":authority"):
        fields.insert(0, (b"host", authority))
    names, values = zip(*fields, strict=True) if fields else ((), ())
    if not (_NAME(b"".join(names)) and _REFUSED.isdisjoint(names)) or _CONTROL(b"".join(values)):
        return None
    if b"content-length" not in names:
        return RequestHead(method, target, fields, None)
    length, *others = {value for name, value in fields if name == b"content-length"}
    if others or not length.isdigit() or len(length) > 18:
        return None
    return RequestHead(method, target, fields, int(length))
