"""The ways to answer a request: media types, compression, warnings and streaming."""

import asyncio
import re
from collections.abc import Callable
from time import perf_counter
from typing import Any

from isal import isal_zlib

from kubestage import codec
from kubestage.api.booleans import parse_bool
from kubestage.api.errors import ApiError
from kubestage.api.objects import Object
from kubestage.codec.accept import parse_accept
from kubestage.notes import Notes
from kubestage.pb.user_pb2 import User
from kubestage_gateway.http.exchange import Exchange, Headers
from kubestage_gateway.requestinfo import RequestInfo
from kubestage_gateway.room.holding import Download

GZIP_FROM = 128 << 10
NO_SNIFF = (b"x-content-type-options", b"nosniff")
MEDIA_TYPES = (codec.JSON, codec.YAML, codec.PROTOBUF)

_NO_CACHE = (b"cache-control", b"no-cache, private")
_GZIP = [(b"content-encoding", b"gzip"), (b"vary", b"Accept-Encoding")]
_GZIP_FORMAT = 31
_SLICE = 512 << 10
_READERS = ("curl", "Wget", "Mozilla")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_WARNINGS_LENGTH = 4096
_SHORT_WARNING = 256


class Observer:
    """Is told of a request's body and of its reply. This one does nothing with them."""

    def request_body(self, body: bytes, content_type: str) -> None: ...

    def impersonated(self, user: User) -> None: ...

    async def reply_started(self, code: int, content_type: str) -> None: ...

    def reply_part(self, part: bytes) -> None: ...


class Responder:
    observer = Observer()
    size = 0
    """Of the reply, before compression."""
    whole_reply = (b"", "")
    """The body and content type of a reply that was sent in one piece."""
    on_stream: Callable[[], None] | None = None
    """Called as a streamed reply begins."""
    on_forward: Callable[[], None] | None = None
    """Called when the work passes to a server outside."""
    download: Download | None = None
    """Accounts for the reply, once it is known whose it is."""
    slow_at = float("inf")
    """When it begins to count as slow, by `perf_counter`."""
    on_trouble: Callable[[Any, int], None] | None = None
    """Given this and the code, before the headers of a reply that is a failure or is late."""
    may_compress = True
    _compressor: "isal_zlib.Compress | None" = None

    def __init__(self, http: Exchange, notes: Notes, info: RequestInfo) -> None:
        self.http = http
        self.notes = notes
        self.info = info
        self.reply_headers: Headers = [_NO_CACHE]

    @property
    def pretty(self) -> bool:
        if asked := self.info.params.get("pretty"):
            return bool(parse_bool(asked))
        return self.http.header(b"user-agent").startswith(_READERS)

    @property
    def takes_gzip(self) -> bool:
        if not self.may_compress:
            return False
        codings = self.http.headers.get(b"accept-encoding", b"").split(b",")
        return any(coding.strip() == b"gzip" for coding in codings)

    def media_type(self) -> str | None:
        """The client's choice for an object in its own shape, or None if it takes none."""
        for accepted in parse_accept(self.http.header(b"accept")):
            if "as" not in accepted.params:
                if accepted.media_type in MEDIA_TYPES:
                    return accepted.media_type
                if accepted.media_type in ("*/*", "application/*"):
                    return codec.JSON
        return None

    def allow_caching(self, directive: bytes) -> None:
        self.reply_headers[0] = (b"cache-control", directive)

    def is_troubled(self, code: int) -> bool:
        return code >= 500 or code == 429 or perf_counter() > self.slow_at

    def _headers(self, code: int, content_type: str) -> Headers:
        if self.on_trouble is not None and self.is_troubled(code):
            self.on_trouble(self, code)
        headers = self.reply_headers.copy()
        if content_type:
            headers.append((b"content-type", content_type.encode()))
        if self.notes.warnings:
            headers += _warning_headers(self.notes.warnings)
        return headers

    def reply(self, code: int, content_type: str, body: bytes) -> None:
        headers, self.whole_reply = self._headers(code, content_type), (body, content_type)
        self.size = len(body)
        if len(body) > GZIP_FROM and self.takes_gzip:
            headers += _GZIP
            body = isal_zlib.compress(body, 1, _GZIP_FORMAT)
        self.http.respond(code, headers, body)
        if self.download is not None and self.http.unsent:
            self.download.follow()

    def reply_text(self, code: int, text: str) -> None:
        self.reply_headers.append(NO_SNIFF)
        self.reply(code, "text/plain; charset=utf-8", text.encode())

    def reply_object(self, code: int, obj: Object) -> None:
        media_type = self.media_type()
        pretty = self.pretty or media_type is None
        media_type = media_type or codec.JSON
        self.reply(code, media_type, codec.encode(obj, media_type, pretty=pretty))

    def reply_error(self, error: ApiError) -> None:
        if seconds := error.retry_after:
            self.reply_headers.append((b"retry-after", b"%d" % seconds))
        self.reply_object(error.code if 200 <= error.code < 600 else 500, error.status())

    async def start(self, code: int, content_type: str, compress: bool = False) -> None:
        headers = self._headers(code, content_type)
        if compress and self.takes_gzip:
            headers += _GZIP
            self._compressor = isal_zlib.compressobj(1, isal_zlib.DEFLATED, _GZIP_FORMAT)
        await self.observer.reply_started(code, content_type)
        self.http.start(code, headers)
        if self.download is not None:
            # A slow reader keeps no seats from others.
            self.download.on_slow = self.on_stream
            self.download.follow()
        if self.on_stream is not None and self.info.long_running:
            self.on_stream()

    async def send(self, part: bytes) -> None:
        """A part of megabytes neither holds up the loop nor fills the connection's buffers."""
        self.observer.reply_part(part)
        self.size += len(part)
        for offset in range(0, len(part), _SLICE):
            if offset:
                await asyncio.sleep(0)
            piece = part[offset : offset + _SLICE]
            await self.http.send(self._compressor.compress(piece) if self._compressor else piece)

    async def end(self) -> None:
        if self._compressor is not None:
            await self.http.send(self._compressor.flush())
        self.http.end()


def _warning_headers(warnings: list[str]) -> Headers:
    too_long = sum(map(len, warnings)) > _WARNINGS_LENGTH
    headers, room = [], _WARNINGS_LENGTH
    for warning in warnings:
        text = _CONTROL.sub(" ", warning[:_SHORT_WARNING] if too_long else warning)
        quoted = text.replace("\\", "\\\\").replace('"', '\\"')
        headers.append((b"warning", b'299 - "%s"' % quoted.encode(errors="replace")))
        if (room := room - len(text)) <= 0:
            break
    return headers
