"""Everything outside `/api` and `/apis`."""

import asyncio

import orjson
from fastapi import APIRouter, FastAPI, Response
from fastapi import Request as Incoming
from prometheus_client import generate_latest

from kubestage import codec, schema
from kubestage.api.errors import ApiError, method_not_allowed
from kubestage.contracts.authn import DESCRIBE_ISSUER, DISCOVERY_PATH, KEYS_PATH
from kubestage.pb.authn_pb2 import IssuerPath
from kubestage.runtime import Context
from kubestage_gateway.extensions import Extensions
from kubestage_gateway.fairness.dumps import dump_routes
from kubestage_gateway.fairness.gate import Gate
from kubestage_gateway.flags import requests
from kubestage_gateway.request import Handler
from kubestage_gateway.routes.asgi import asgi_handler, not_found
from kubestage_gateway.routes.debug import log_routes, profiling_routes
from kubestage_gateway.routes.discovery import DiscoveryRoutes
from kubestage_gateway.routes.encryption import encryption_routes
from kubestage_gateway.routes.health import PROMETHEUS, health_paths, health_routes
from kubestage_gateway.routes.openapi import openapi_routes
from kubestage_gateway.top.route import top_routes

_PATHS = ("/metrics", "/metrics/slis", "/openapi/v2", "/openapi/v3", "/openapi/v3/", "/version")


def _indented(value: object) -> Response:
    return Response(orjson.dumps(value, option=orjson.OPT_INDENT_2), media_type=codec.JSON)


async def _refused(incoming: Incoming, error: Exception) -> Response:
    if isinstance(error, ApiError):
        headers = {"retry-after": str(error.retry_after)} if error.retry_after else None
        return Response(codec.encode(error.status(), codec.JSON), error.code, headers, codec.JSON)
    if getattr(error, "status_code", 0) == 405:
        return await _refused(incoming, method_not_allowed())
    return not_found()


def _application(context: Context, discovery: DiscoveryRoutes, *routers: APIRouter) -> FastAPI:
    app = FastAPI(
        openapi_url=None,
        redirect_slashes=False,
        exception_handlers={404: _refused, 405: _refused, ApiError: _refused},
    )
    for router in (health_routes(context), *routers):
        app.include_router(router)

    @app.get("/")
    @app.get("/index.html")
    async def index() -> Response:
        paths = [*_PATHS, DISCOVERY_PATH, KEYS_PATH, *health_paths(context)]
        return _indented({"paths": sorted(paths + (await discovery.current()).paths())})

    @app.get("/version")
    async def version() -> Response:
        return _indented(schema.VERSION)

    @app.get("/metrics")
    async def metrics() -> Response:
        return Response(await asyncio.to_thread(generate_latest), media_type=PROMETHEUS)

    @app.get(DISCOVERY_PATH)
    @app.get(KEYS_PATH)
    async def issuer(incoming: Incoming) -> Response:
        document = await context.call(DESCRIBE_ISSUER, IssuerPath(path=incoming.scope["path"]))
        headers = {"cache-control": "public, max-age=3600"}
        return Response(document.body, headers=headers, media_type=document.content_type)

    return app


def pages_handler(
    context: Context, extensions: Extensions, discovery: DiscoveryRoutes, gate: Gate | None
) -> Handler:
    routers = [openapi_routes(context, extensions), top_routes(context), encryption_routes(context)]
    if context.settings[requests.PROFILING]:
        routers += [profiling_routes(), *([dump_routes(gate)] if gate else [])]
    if context.settings[requests.LOGS_HANDLER]:
        routers.append(log_routes())
    return asgi_handler(_application(context, discovery, *routers))
