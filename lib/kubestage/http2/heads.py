"""What makes a request's header fields well formed."""

import re
from typing import NamedTuple

from kubestage.http2.compression import Fields

_NAME = re.compile(rb"[-a-z0-9!#$%&'*+.^_`|~]*").fullmatch
_METHOD = re.compile(rb"[-A-Za-z0-9!#$%&'*+.^_`|~]+").fullmatch
_TARGET = re.compile(rb"/[^\x00-\x20\x7f]*|\*").fullmatch
_CONTROL = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]").search
_PSEUDO = frozenset((b":method", b":path", b":scheme", b":authority"))
_SCHEMES = (b"https", b"http")
_REFUSED = frozenset(
    (b"", b"connection", b"keep-alive", b"proxy-connection", b"transfer-encoding", b"upgrade")
)
_NOTABLE = _REFUSED | {b"content-length", b"cookie", b"host", b"te"}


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
    authority = pseudo.get(b":authority", b"")
    if not (_METHOD(method) and _TARGET(target) and pseudo.get(b":scheme") in _SCHEMES):
        return None
    if method == b"CONNECT" or b"@" in authority:
        return None
    fields = fields[len(pseudo) :]
    names, values = zip(*fields, strict=True) if fields else ((), ())
    if not _NAME(b"".join(names)) or _CONTROL(b"".join(values) + authority):
        return None
    if not _NOTABLE.isdisjoint(names):
        return _with_notable_fields(method, target, authority, fields)
    if authority:
        fields.insert(0, (b"host", authority))
    return RequestHead(method, target, fields, None)


def _with_notable_fields(
    method: bytes, target: bytes, authority: bytes, given: Fields
) -> RequestHead | None:
    fields = [(b"host", authority)] if authority else []
    length, cookies = None, []
    for field in given:
        name, value = field
        if name not in _NOTABLE:
            fields.append(field)
        elif name in _REFUSED or (name == b"te" and value.lower() not in (b"trailers", b"")):
            return None
        elif name == b"cookie":
            cookies.append(value)
        elif name == b"content-length":
            if not value.isdigit() or len(value) > 18 or length not in (None, int(value)):
                return None
            length = int(value)
            fields.append(field)
        elif name != b"host" or not authority:
            fields.append(field)
    if cookies:
        fields.append((b"cookie", b"; ".join(cookies)))
    return RequestHead(method, target, fields, length)


def valid_trailers(fields: Fields) -> bool:
    return all(
        _NAME(name) and name not in _REFUSED and not _CONTROL(value) for name, value in fields
    )
