"""Links that concern the connection or the browser, and not the API."""

import random
import re
from collections.abc import Awaitable

from kubestage.flags import FlagError, Settings
from kubestage.flags.gates import Gates
from kubestage_gateway.flags import requests
from kubestage_gateway.http.exchange import Connection
from kubestage_gateway.http.http2 import Http2Connection
from kubestage_gateway.request import Handler, Request

_HSTS_DIRECTIVE = re.compile(r"max-age=\d+|includeSubDomains|preload")
_CORS = [
    (b"access-control-allow-methods", b"POST, GET, OPTIONS, PUT, DELETE, PATCH"),
    (
        b"access-control-allow-headers",
        b"Content-Type, Content-Length, Accept-Encoding, X-CSRF-Token, Authorization, "
        b"X-Requested-With, If-Modified-Since",
    ),
    (b"access-control-expose-headers", b"Date"),
    (b"access-control-allow-credentials", b"true"),
]


def strict_transport(settings: Settings, inner: Handler) -> Handler:
    if not (directives := settings[requests.HSTS_DIRECTIVES]):
        return inner
    for directive in directives:
        if not _HSTS_DIRECTIVE.fullmatch(directive):
            raise FlagError(
                f"--{requests.HSTS_DIRECTIVES.name}: {directive!r} is not "
                "max-age=SECONDS, includeSubDomains or preload"
            )
    header = (b"strict-transport-security", "; ".join(directives).encode())

    async def handle(request: Request) -> None:
        request.reply_headers.append(header)
        await inner(request)

    return handle


def ask_to_reconnect(connection: Connection) -> None:
    if isinstance(connection, Http2Connection):
        connection.retire_after_reply()
    else:
        connection.retire()


def goaway(settings: Settings, inner: Handler) -> Handler:
    """Spreads long-lived HTTP/2 clients over the gateways behind a balancer."""
    if not (chance := settings[requests.GOAWAY_CHANCE]):
        return inner
    if not 0 < chance <= 0.02:
        raise FlagError(f"--goaway-chance: {chance} is not between 0 and 0.02")

    async def handle(request: Request) -> None:
        connection = request.http.connection
        if isinstance(connection, Http2Connection) and random.random() < chance:
            ask_to_reconnect(connection)
        await inner(request)

    return handle


def _origin_pattern(pattern: str) -> re.Pattern[str]:
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise FlagError(f"--cors-allowed-origins: {pattern!r}: {error}") from None
    if not (re.search(r"\^|//", pattern) and re.search(r"[$:]", pattern)):
        raise FlagError(
            f"--cors-allowed-origins: {pattern!r} could match part of a host name; "
            "start it with ^ or //, and end it with $ or a colon"
        )
    return compiled


def cors(settings: Settings, inner: Handler) -> Handler:
    if not (patterns := [_origin_pattern(each) for each in settings[requests.CORS_ORIGINS]]):
        return inner

    async def handle(request: Request) -> None:
        origin = request.http.header(b"origin")
        if origin and any(pattern.search(origin) for pattern in patterns):
            request.reply_headers += [(b"access-control-allow-origin", origin.encode()), *_CORS]
            if request.http.method == "OPTIONS":
                return request.reply(204, "", b"")
        return await inner(request)

    return handle


def uncompressed(gates: Gates, inner: Handler) -> Handler:
    def handle(request: Request) -> Awaitable[None]:
        request.may_compress = False
        return inner(request)

    return inner if gates["APIResponseCompression"] else handle
