"""URLs and queries, read as Go reads them.

`urlsplit` drops tabs and line ends and takes almost any host, and `parse_qs` keeps parameters
that Go leaves out. What either approved could lead a Go program somewhere else.
"""

import re
from ipaddress import IPv6Address
from typing import NamedTuple
from urllib.parse import parse_qs, quote, unquote, unquote_to_bytes, urlencode

from kubestage.api.quoting import quoted

_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_BAD_ESCAPE = re.compile(r"%(?![0-9A-Fa-f]{2})")
_UNREADABLE = re.compile(rf";|{_BAD_ESCAPE.pattern}")
_SCHEME = re.compile(r"([A-Za-z][-+.A-Za-z0-9]*):")
_PLAIN = r"-A-Za-z0-9._~!$&'()*+,;=:"
_USER = re.compile(rf"[{_PLAIN}%@]*")
_ESCAPED_PATH = re.compile(rf"[{_PLAIN}%@/\[\]]*")
_IN_HOST = rf'{_PLAIN}\[\]<>"'
_HOST = re.compile(rf"(?:[{_IN_HOST}\x80-\U0010ffff]|%25|%[89A-Fa-f][0-9A-Fa-f])*")
_ZONE = re.compile(rf"[{_IN_HOST}\x80-\U0010ffff %]+")
_PORT = re.compile(r":([0-9]*)\Z")


class Url(NamedTuple):
    scheme: str = ""
    user: str | None = None
    """With its password."""
    host: str = ""
    """With its port."""
    raw_path: str = ""
    query: str = ""
    fragment: str = ""
    opaque: str = ""
    """What follows the scheme, if no slash does."""

    @property
    def hostname(self) -> str:
        name = _PORT.sub("", self.host)
        return name[1:-1] if name.startswith("[") and name.endswith("]") else name

    @property
    def port(self) -> str:
        return found[1] if (found := _PORT.search(self.host)) else ""

    @property
    def escaped_path(self) -> str:
        kept = _ESCAPED_PATH.fullmatch(self.raw_path)
        return self.raw_path if kept else escape_path(unquote_to_bytes(self.raw_path))


def parse_url(text: str) -> Url:
    """Raises ValueError."""
    text, _, fragment = text.partition("#")
    return _parse(text, relative=True)._replace(fragment=unescape(fragment))


def parse_request_url(text: str) -> Url:
    """An absolute URL or an absolute path, in which `#` is no mark. Raises ValueError."""
    return _parse(text, relative=False)


def _parse(text: str, relative: bool) -> Url:
    if _CONTROL.search(text):
        raise ValueError("net/url: invalid control character in URL")
    if text.startswith(":") or not (text or relative):
        raise ValueError("missing protocol scheme" if text else "empty url")
    named = _SCHEME.match(text)
    scheme = named[1].lower() if named else ""
    rest, _, query = text[named.end() if named else 0 :].partition("?")
    if not rest.startswith("/") and text != "*":
        if scheme:
            return Url(scheme, query=query, opaque=rest)
        if not relative:
            raise ValueError("invalid URI for request")
        if ":" in rest.partition("/")[0]:
            raise ValueError("first path segment in URL cannot contain colon")
    user, host = None, ""
    if rest.startswith("//") and (scheme or (relative and not rest.startswith("///"))):
        authority, slash, path = rest[2:].partition("/")
        before, at, host = authority.rpartition("@")
        if not _USER.fullmatch(before):
            raise ValueError("net/url: invalid userinfo")
        user, host, rest = unescape(before) if at else None, _host(host), slash + path
    unescape(rest)
    return Url(scheme, user, host, rest, query)


def _host(text: str) -> str:
    if "[" not in text:
        _check_port(text)
        if rest := _HOST.sub("", text, count=1):
            why = (
                f"URL escape {quoted(rest[:3])}"
                if rest[0] == "%"
                else f"character {quoted(rest[0])} in host name"
            )
            raise ValueError(f"invalid {why}")
        return unquote(text)
    # Go ignores whatever comes before the bracket.
    bracketed = text[text.rindex("[") :]
    if "]" not in bracketed:
        raise ValueError("missing ']' in host")
    _check_port(bracketed.rpartition("]")[2])
    literal = _PORT.sub("", bracketed)
    address, zoned, zone = literal[1:-1].partition("%25")
    if not literal.endswith("]") or "%" in address or (zoned and not _is_zone(zone)):
        raise ValueError("invalid IPv6 host in URL")
    IPv6Address(address)
    return unquote(bracketed)


def _check_port(text: str) -> None:
    if ":" in text and not _PORT.search(text):
        raise ValueError(f"invalid port {quoted(text[text.rindex(':') :])} after host")


def _is_zone(text: str) -> bool:
    escaped = unescape("".join(re.findall("%..", text)))
    return " " not in text and escaped.isascii() and bool(_ZONE.fullmatch(unescape(text)))


def unescape(text: str) -> str:
    """Raises ValueError, where `unquote` would keep a malformed escape."""
    if bad := _BAD_ESCAPE.search(text):
        raise ValueError(f"invalid URL escape {quoted(text[bad.start() : bad.start() + 3])}")
    return unquote(text)


def unescape_or_keep(text: str) -> str:
    """For the key of a user's extra, in the name of a header."""
    return text if _BAD_ESCAPE.search(text) else unquote(text)


def escape_path(path: str | bytes) -> str:
    return quote(path, "/$&+,:;=@")


def split_query(query: str) -> tuple[str, list[str]]:
    """The query that Go reads, and the parameters that it leaves out for a `;` or a stray `%`."""
    if not _UNREADABLE.search(query):
        return query, []
    pairs = query.split("&")
    readable = "&".join(pair for pair in pairs if not _UNREADABLE.search(pair))
    return readable, list(filter(_UNREADABLE.search, pairs))


def parse_query(query: str) -> dict[str, list[str]]:
    return parse_qs(split_query(query)[0], keep_blank_values=True)


def canonical_query(query: str) -> str:
    """Sorted by name and escaped in one way, which leaves no room for another reading."""
    readable = split_query(query)[0].encode().decode("latin-1")
    values = parse_qs(readable, keep_blank_values=True, encoding="latin-1")
    return urlencode(sorted(values.items()), doseq=True, encoding="latin-1")
