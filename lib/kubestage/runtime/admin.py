"""The plain HTTP port that probes and Prometheus use."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from http import HTTPStatus

from prometheus_client import generate_latest

from kubestage.flags import FlagError
from kubestage.rpc.discovery import split_address

Problems = Callable[[], Mapping[str, str]]


def _answer(path: bytes, problems: Problems) -> tuple[HTTPStatus, bytes]:
    if path == b"/metrics":
        return HTTPStatus.OK, generate_latest()
    if path == b"/readyz" and (found := problems()):
        lines = "".join(f"[-]{name} failed: {problem}\n" for name, problem in found.items())
        return HTTPStatus.SERVICE_UNAVAILABLE, lines.encode()
    if path in (b"/readyz", b"/livez", b"/healthz"):
        return HTTPStatus.OK, b"ok"
    return HTTPStatus.NOT_FOUND, b"the paths are /livez, /readyz and /metrics\n"


async def serve_admin(address: str, problems: Problems) -> asyncio.Server:
    # Three fixed answers do not repay a web framework's import time and memory in each stage.
    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError, asyncio.LimitOverrunError, IndexError):
            async with asyncio.timeout(10):
                target = (await reader.readuntil(b"\r\n\r\n")).split(b" ", 2)[1]
                status, body = _answer(target.partition(b"?")[0], problems)
                head = (
                    f"HTTP/1.1 {status.value} {status.phrase}\r\n"
                    "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
                    f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n"
                )
                writer.write(head.encode() + body)
                await writer.drain()

    try:
        return await asyncio.start_server(serve, *split_address(address))
    except OSError as error:
        raise FlagError(f"--admin-address: cannot listen on {address}: {error.strerror}") from None
