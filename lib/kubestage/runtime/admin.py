"""The plain HTTP port that probes and Prometheus use."""

import asyncio
from collections.abc import Callable, Mapping
from functools import partial

from prometheus_client import generate_latest
from starlette.types import ASGIApp

from kubestage.flags import FlagError
from kubestage.rpc.discovery import split_address
from kubestage.runtime.asgi import answer_once

Problems = Callable[[], Mapping[str, str]]

_TEXT = "text/plain; version=0.0.4; charset=utf-8"
# HAProxy's checks send OPTIONS unless they are told otherwise.
_METHODS = ["GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"]


def _application(problems: Problems) -> ASGIApp:
    # The pytest fixture's server has no admin port, and is spared a fifth of a second.
    from fastapi import FastAPI, Request, Response

    text = partial(Response, media_type=_TEXT)

    async def unknown(request: Request, error: Exception) -> Response:
        return text("the paths are /livez, /readyz and /metrics\n", 404)

    app = FastAPI(openapi_url=None, redirect_slashes=False, exception_handlers={404: unknown})
    route = partial(app.api_route, methods=_METHODS)

    @route("/livez")
    @route("/healthz")
    async def live() -> Response:
        return text("ok")

    @route("/readyz")
    async def ready() -> Response:
        lines = [f"[-]{name} failed: {problem}\n" for name, problem in problems().items()]
        return text("".join(lines), 503) if lines else text("ok")

    @route("/metrics")
    async def metrics() -> Response:
        return text(generate_latest())

    return app


async def serve_admin(address: str, problems: Problems) -> asyncio.Server:
    serve = partial(answer_once, _application(problems))
    try:
        return await asyncio.start_server(serve, *split_address(address))
    except OSError as error:
        raise FlagError(f"--admin-address: cannot listen on {address}: {error.strerror}") from None
