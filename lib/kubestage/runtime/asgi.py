"""Carries a probe or a scrape to an ASGI application, on the stage's own loop.

Only the request line, and a short body, are read. Health checks are often typed by hand, and an
HTTP parser would refuse one that has no Host header.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from functools import partial
from http import HTTPStatus
from urllib.parse import unquote

from starlette.types import ASGIApp, Message, Scope

_PATIENCE_SECONDS = 10
_REQUEST_LINE = re.compile(rb"([A-Z]+) ([^ ?]++)\??([^ ]*+) HTTP/(1\.[01])\r?\n")
_SHORT_BODY = re.compile(rb"(?im)^content-length: *(\d{1,3})\r$")
_BAD_REQUEST = b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"


async def answer_once(
    application: ASGIApp,
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
    seconds: float = _PATIENCE_SECONDS,
) -> None:
    with closing(writer), suppress(OSError, EOFError, asyncio.LimitOverrunError):
        async with asyncio.timeout(seconds):
            if scope := _scope(head := await reader.readuntil(b"\r\n\r\n")):
                length = _SHORT_BODY.search(head)
                body = partial(reader.readexactly, int(length[1]) if length else 0)
                await _run(application, scope, body, writer)
            else:
                writer.write(_BAD_REQUEST)
            await writer.drain()


def _scope(head: bytes) -> Scope | None:
    if not (line := _REQUEST_LINE.match(head)):
        return None
    method, path, query, version = line.groups()
    return {
        "type": "http",
        "asgi": {"version": "3.0", "spec_version": "2.4"},
        "http_version": version.decode(),
        "method": method.decode(),
        "path": unquote(path),
        "query_string": query,
        "headers": [],
    }


async def _run(
    application: ASGIApp,
    scope: Scope,
    body: Callable[[], Awaitable[bytes]],
    writer: asyncio.StreamWriter,
) -> None:
    async def receive() -> Message:
        return {"type": "http.request", "body": await body()}

    async def send(message: Message) -> None:
        if message["type"] == "http.response.start":
            status = HTTPStatus(message["status"])
            fields = b"".join(b"%b: %b\r\n" % (name, value) for name, value in message["headers"])
            line = f"HTTP/1.1 {status.value} {status.phrase}\r\n".encode()
            writer.write(line + fields + b"connection: close\r\n\r\n")
        elif scope["method"] != "HEAD":
            writer.write(message.get("body", b""))

    await application(scope, receive, send)
