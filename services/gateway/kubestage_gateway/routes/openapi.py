"""`/openapi/v2` and `/openapi/v3`."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from fastapi import APIRouter, Response
from fastapi import Request as Incoming

from kubestage import codec
from kubestage.catalog import Catalog
from kubestage.codec.accept import parse_accept
from kubestage.openapi import V2_PROTOBUF, V3_PROTOBUF, Document, OpenApi, wants_protobuf
from kubestage.runtime import Context
from kubestage_gateway.extensions import Extensions, Specifications
from kubestage_gateway.routes.discovery import is_current

T = TypeVar("T")

_FOR_EVER = {"cache-control": "public, immutable, max-age=31536000"}


def _build(catalog: Catalog, extensions: Specifications) -> OpenApi:
    schemas, selectable = {}, {}
    for resource in catalog.resources:
        if (schema := catalog.schemas.get(resource.gvr)) is not None:
            schemas[resource.gvk] = own = dict(schema)
            if fields := own.pop("x-kubernetes-selectable-fields", None):
                selectable[resource.gvk] = fields
    return OpenApi(catalog.resources, schemas, selectable, extensions.v2, extensions.v3)


def _acceptable(accept: str) -> bool:
    json_types = (codec.JSON, "application/*", "*/*")
    return wants_protobuf(accept) or any(a.media_type in json_types for a in parse_accept(accept))


def _response(incoming: Incoming, document: Document, media_type: str, **more: str) -> Response:
    headers = {"etag": f'"{document.hash}"', "vary": "Accept", **more}
    if is_current(incoming.headers.get("if-none-match", ""), document):
        return Response(status_code=304, headers=headers)
    return Response(document.body, media_type=media_type, headers=headers)


def openapi_routes(context: Context, extensions: Extensions) -> APIRouter:
    router = APIRouter()
    # One thread, so that clients who ask together wait for one build.
    builder = ThreadPoolExecutor(1, "openapi")
    built: dict[tuple[str, str], OpenApi] = {}

    async def ask(question: Callable[[OpenApi], T]) -> T:
        catalog = await context.catalog_with_schemas.current()
        specifications = await extensions.specifications()
        if (key := (catalog.tag, specifications.tag)) not in built:
            built.clear()
            built[key] = _build(catalog, specifications)
        return await asyncio.get_running_loop().run_in_executor(builder, question, built[key])

    @router.get("/openapi/v2")
    async def version_2(incoming: Incoming) -> Response:
        if not _acceptable(accept := incoming.headers.get("accept", "")):
            return Response(status_code=406)
        protobuf = wants_protobuf(accept)
        document = await ask(lambda documents: documents.v2(protobuf))
        return _response(incoming, document, V2_PROTOBUF if protobuf else codec.JSON)

    @router.get("/openapi/v3")
    async def index(incoming: Incoming) -> Response:
        return _response(incoming, await ask(OpenApi.v3_index), codec.JSON)

    @router.get("/openapi/v3/{path:path}")
    async def version_3(incoming: Incoming, path: str, hash: str = "") -> Response:
        if not _acceptable(accept := incoming.headers.get("accept", "")):
            return Response(status_code=406)
        if (document := await ask(lambda documents: documents.v3(path))) is None:
            return Response(status_code=404)
        if hash and hash != document.hash:
            location = f"/openapi/v3/{path}?hash={document.hash}"
            return Response(status_code=301, headers={"location": location})
        media_type = codec.JSON
        if wants_protobuf(accept):
            media_type = V3_PROTOBUF
            document = await ask(lambda documents: documents.v3(path, protobuf=True)) or document
        return _response(incoming, document, media_type, **(_FOR_EVER if hash else {}))

    return router
