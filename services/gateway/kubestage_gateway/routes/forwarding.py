"""Requests that aggregator-proxy carries on, streamed in both directions."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, nullcontext
from urllib.parse import unquote_to_bytes

from kubestage.api.errors import bad_request, method_not_allowed, no_such_path
from kubestage.api.urls import canonical_query, escape_path
from kubestage.contracts.proxy import FORWARD, LOCATE
from kubestage.pb.connect_pb2 import Connection
from kubestage.pb.proxy_pb2 import Field, Inbound, Outbound, RequestHead
from kubestage.runtime import Context
from kubestage.telemetry.tracing import waiting
from kubestage_gateway import metrics
from kubestage_gateway.request import Request
from kubestage_gateway.routes.resources import registry_request

_METHODS = {"log": ("GET",)} | dict.fromkeys(("exec", "attach", "portforward"), ("GET", "POST"))
_PART = 256 << 10


def _head(request: Request, path: str, query: str) -> RequestHead:
    http = request.http
    fields = [field for field in http.fields if field[0] != b"audit-id"]
    fields.append((b"audit-id", request.audit_id.encode()))
    return RequestHead(
        method=http.method,
        target=f"{path}?{query}" if query else path,
        fields=[Field(name=name, value=value) for name, value in fields],
        user=request.user,
        client_address=http.connection.peer_ip,
        has_body=bool(request.body or http.unread or not http.body_ended),
        upgrade=http.upgrade.decode("latin-1"),
    )


def _judged_path(request: Request) -> str:
    """With a step wherever authorization saw one, as it does at `%2F`."""
    return escape_path(unquote_to_bytes(request.info.raw_path))


def _proxied_path(request: Request) -> str:
    before = 7 if request.info.namespace else 5
    steps = request.info.raw_path[1:].split("/")
    if any("%" in step for step in steps[:before]):
        steps = _judged_path(request)[1:].split("/")
    if steps[before - 1 : before] != ["proxy"]:
        raise no_such_path()
    return "".join(f"/{step}" for step in steps[before:])


class Forwarding:
    def __init__(self, context: Context) -> None:
        self._context = context

    async def to_extension(self, request: Request, group: str, version: str) -> None:
        # The extension server must not resolve the path to something that was not authorized.
        if {".", ".."} & set(request.info.path.split("/")):
            raise bad_request('a path may not hold "." or ".." as a step')
        head = _head(request, _judged_path(request), canonical_query(request.info.query))
        head.api_service = f"{version}.{group}"
        await self._forward(request, head)

    async def to_workload(self, request: Request) -> None:
        info, method = request.info, request.http.method
        if not info.routable or info.verb == "watch" or (info.rest and info.subresource != "proxy"):
            raise no_such_path()
        if method not in _METHODS.get(info.subresource, (method,)):
            raise method_not_allowed()
        path = _proxied_path(request) if info.subresource == "proxy" else ""
        asked = Connection(request=registry_request(request), path=path)
        if info.subresource == "proxy":
            # This query is the workload's own, and nothing here has read a meaning into it.
            asked.request.query = info.raw_query
        location = await self._context.call(LOCATE, asked)
        if not location.target:
            return request.reply(204, "", b"")
        if info.subresource == "proxy" and not path and method in ("GET", "HEAD"):
            # Relative links in a page only work from a URL that ends with a slash.
            there = f"{info.raw_path}/?{info.raw_query}".removesuffix("?")
            if not request.http.upgrade:
                request.reply_headers.append((b"location", there.encode("latin-1")))
                return request.reply(301, "", b"")
        head = _head(request, info.raw_path, asked.request.query)
        head.location.CopyFrom(location)
        return await self._forward(request, head)

    async def _forward(self, request: Request, head: RequestHead) -> None:
        if request.on_forward is not None:
            request.on_forward()
        if request.download is not None:
            request.download.settle()
        upgraded = asyncio.Event()
        outbound = _outbound(request, head, upgraded)
        async with aclosing(self._context.duplex(FORWARD, outbound)) as replies:
            first = await anext(replies)
            await _start_reply(request, first)
            if first.code == 101:
                upgraded.set()
            counted = request.info.long_running and first.code < 300
            open_streams = metrics.long_running(request.info) if counted else None
            with (
                open_streams.track_inprogress() if open_streams else nullcontext(),
                waiting("passing the reply on", "a long reply"),
            ):
                async for reply in replies:
                    await request.http.send(reply.data)
        request.http.end()


async def _start_reply(request: Request, first: Inbound) -> None:
    theirs = {field.name for field in first.fields}
    request.reply_headers = [field for field in request.reply_headers if field[0] not in theirs]
    request.reply_headers += ((field.name, field.value) for field in first.fields)
    await request.start(first.code, "")


async def _outbound(
    request: Request, head: RequestHead, upgraded: asyncio.Event
) -> AsyncIterator[Outbound]:
    yield Outbound(head=head, data=request.body or b"")
    if head.upgrade:
        await upgraded.wait()
    while data := await request.http.read():
        for offset in range(0, len(data), _PART):
            yield Outbound(data=data[offset : offset + _PART])
    yield Outbound(end=True)
