"""Requests for objects. They go to the registry as they came, and its bytes come back."""

from contextlib import aclosing

from kubestage.api.errors import bad_request, method_not_allowed, no_such_path
from kubestage.api.urls import split_query
from kubestage.contracts.registry import LIST, READ, WRITE
from kubestage.pb import registry_pb2
from kubestage.runtime import Context
from kubestage.telemetry.tracing import waiting
from kubestage_gateway import metrics
from kubestage_gateway.request import GZIP_FROM, Request
from kubestage_gateway.watch import Watches


def registry_request(request: Request) -> registry_pb2.Request:
    info, header = request.info, request.http.header
    return registry_pb2.Request(
        verb=info.verb,
        group=info.group,
        version=info.version,
        resource=info.resource,
        subresource=info.subresource,
        namespace=info.namespace,
        name=info.path_name,
        query=info.query,
        accept=header(b"accept"),
        user_agent=header(b"user-agent"),
        user=request.user,
    )


def _refuse_widened_write(raw_query: str) -> None:
    """Without one of these, a dry run would be real, or a delete would take everything."""
    for parameter in split_query(raw_query)[1]:
        if (name := parameter.partition("=")[0]) in ("dryRun", "labelSelector", "fieldSelector"):
            raise bad_request(f"{name} holds a ';' or a '%' that is not escaped")


class Resources:
    def __init__(self, context: Context, watches: Watches) -> None:
        self._context = context
        self._watches = watches
        self.outstanding = 0
        """The gets and writes that have gone to a registry."""

    async def __call__(self, request: Request) -> None:
        info = request.info
        if info.rest or not info.routable:
            raise no_such_path()
        if not info.verb or request.http.method == "HEAD":
            raise method_not_allowed()
        asked = registry_request(request)
        if info.verb == "get":
            method = READ
        elif info.verb == "list":
            return await self._list(request, asked)
        elif info.verb == "watch":
            return await self._watch(request, asked)
        else:
            if info.query != info.raw_query:
                _refuse_widened_write(info.raw_query)
            asked.content_type = request.http.header(b"content-type")
            asked.body = await request.read_body()
            method = WRITE
        self.outstanding += 1
        try:
            reply = await self._context.call(method, asked)
        finally:
            self.outstanding -= 1
        request.created = reply.name
        return request.reply(reply.code, reply.content_type, reply.body)

    async def _list(self, request: Request, asked: registry_pb2.Request) -> None:
        async with aclosing(self._context.stream(LIST, asked)) as replies:
            first = await anext(replies)
            held = first.body
            # A short list goes out in one write. A long one is streamed, and may be compressed.
            while len(held) <= GZIP_FROM:
                if (following := await anext(replies, None)) is None:
                    return request.reply(first.code, first.content_type, held)
                held += following.body
            await request.start(first.code, first.content_type, compress=True)
            with waiting("sending the list", "a long reply"):
                await request.send(held)
                async for reply in replies:
                    await request.send(reply.body)
        return await request.end()

    async def _watch(self, request: Request, asked: registry_pb2.Request) -> None:
        watcher = await self._watches.open(asked)
        if request.download is not None:
            request.download.backlog, watcher.on_live = watcher.state, request.download.settle
        try:
            with metrics.long_running(request.info).track_inprogress():
                if request.http.upgrade.lower() == b"websocket":
                    from kubestage_gateway.routes.websocket import watch_over_websocket

                    await watch_over_websocket(request, watcher)
                else:
                    await request.start(200, watcher.content_type)
                    await watcher.run(request.http.send, request.http.offer)
        finally:
            watcher.close()
        request.http.end()
