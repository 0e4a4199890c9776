"""What makes a request's header fields well formed."""

import re
from typing import NamedTuple

from kubestage.http2.compression import Fields

_NAME = re.compile(rb"[-a-z0-9!#$%&'*+.^_`|~]*").fullmatch
_METHOD = re.compile(rb"[-A-Za-z0-9!#$%&'*+.^_`|~]+").fullmatch
_TARGET = re.compile(rb"/[^\x00-\x20\x7f]*|\*").fullmatch
_CONTROL = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]").search
_PSEUDO = frozenset((b":method", b":path", b":scheme", b":authority"))
_REFUSED = frozenset(
    (b"", b"connection", b"keep-alive", b"proxy-connection", b"transfer-encoding", b"upgrade")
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
