"""`/openapi/v2` and `/openapi/v3`."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from fastapi import APIRouter, Response
from fastapi import Request as Incoming

from kubestage import codec, offloop
from kubestage.catalog import Catalog
from kubestage.codec.accept import parse_accept
from kubestage.openapi import V2_PROTOBUF, V3_PROTOBUF, Document, OpenApi, wants_protobuf
from kubestage.runtime import Context
from kubestage_gateway.extensions import Extensions, Specifications
from kubestage_gateway.routes.discovery import is_current

T = TypeVar("T")

_FOR_EVER = {"cache-control": "public, immutable, max-age=31536000"}


def _build(catalog: Catalog, extensions: Specifications, previous: OpenApi | None) -> OpenApi:
    schemas, selectable = {}, {}
    for resource in catalog.resources:
        if (schema := catalog.schemas.get(resource.gvr)) is not None:
            schemas[resource.gvk] = own = dict(schema)
            fields = own.pop("x-kubernetes-selectable-fields", ())
            selectable[resource.gvk] = [{"jsonPath": each["fieldPath"]} for each in fields]
    v2, v3 = extensions.v2, extensions.v3
    return OpenApi(
        catalog.resources,
        schemas,
        selectable,
        v2,
        v3,
        previous=previous,
        only_v2=extensions.only_v2,
    )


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
    # Clients who ask together wait for one build.
    building = asyncio.Lock()
    documents: OpenApi | None = None
    made_from = ("", "")

    async def ask(question: Callable[[OpenApi], T]) -> T:
        nonlocal documents, made_from
        catalog = await context.catalog_with_schemas.current()
        specifications = await extensions.specifications()
        async with building:
            if documents is None or made_from != (catalog.tag, specifications.tag):
                documents = _build(catalog, specifications, documents)
                made_from = (catalog.tag, specifications.tag)
            return await offloop.run(offloop.HEAVY, question, documents)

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
