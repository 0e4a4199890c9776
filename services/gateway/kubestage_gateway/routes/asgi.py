"""Serves a request from an ASGI application, whose replies are whole and fit in memory."""

from fastapi.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message

from kubestage_gateway.request import GZIP_FROM, Handler, Request

ANY_METHOD = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
REQUEST = "kubestage.request"
"""The key in the ASGI scope of the gateway's own `Request`."""


def not_found() -> Response:
    return PlainTextResponse("404 page not found\n", 404, {"x-content-type-options": "nosniff"})


def asgi_handler(application: ASGIApp) -> Handler:
    async def handle(request: Request) -> None:
        code, content_type, parts = 500, "", []

        async def receive() -> Message:
            return {"type": "http.request", "body": await request.read_body()}

        async def send(message: Message) -> None:
            nonlocal code, content_type
            parts.append(message.get("body", b""))
            code = message.get("status", code)
            for name, value in message.get("headers", ()):
                if name == b"content-type":
                    content_type = value.decode()
                elif name == b"cache-control":
                    request.allow_caching(value)
                elif name != b"content-length":
                    request.reply_headers.append((name, value))

        scope = {
            "type": "http",
            "method": request.http.method,
            "path": request.info.path.rstrip("/") or "/",
            "query_string": request.info.query.encode("latin-1"),
            "headers": request.http.fields,
            REQUEST: request,
        }
        await application(scope, receive, send)
        body = b"".join(parts)
        if code == 200 and len(body) > GZIP_FROM:
            await request.reply_large(content_type, body)
        else:
            request.reply(code, content_type, body)

    return handle
