"""Serves a request from an ASGI application."""

from fastapi.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message

from kubestage_gateway.request import GZIP_FROM, Handler, Request

ANY_METHOD = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]


def not_found() -> Response:
    return PlainTextResponse("404 page not found\n", 404, {"x-content-type-options": "nosniff"})


class _Call:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._code = 500
        self._content_type = ""

    async def receive(self) -> Message:
        return {"type": "http.request", "body": await self._request.read_body()}

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self._take_head(message)
        else:
            await self._take_body(message.get("body", b""), message.get("more_body", False))

    def _take_head(self, message: Message) -> None:
        self._code = message["status"]
        for name, value in message["headers"]:
            if name == b"content-type":
                self._content_type = value.decode()
            elif name == b"cache-control":
                self._request.allow_caching(value)
            elif name != b"content-length":
                self._request.reply_headers.append((name, value))

    async def _take_body(self, body: bytes, more: bool) -> None:
        request = self._request
        if not request.http.code:
            if not more and len(body) <= GZIP_FROM:
                return request.reply(self._code, self._content_type, body)
            await request.start(self._code, self._content_type, compress=self._code == 200)
        await request.send(body)
        return None if more else await request.end()


def asgi_handler(application: ASGIApp) -> Handler:
    async def handle(request: Request) -> None:
        scope = {
            "type": "http",
            "asgi": {"spec_version": "2.4"},
            "method": request.http.method,
            "path": request.info.path.rstrip("/") or "/",
            "query_string": request.info.query.encode("latin-1"),
            "headers": request.http.fields,
        }
        call = _Call(request)
        await application(scope, call.receive, call.send)

    return handle
