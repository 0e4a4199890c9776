"""Assembles, encodes and caches the documents."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from types import MappingProxyType
from typing import NamedTuple

import orjson

from kubestage import schema
from kubestage.api.objects import GroupVersionKind, Object
from kubestage.api.resources import Resource
from kubestage.openapi import definitions
from kubestage.openapi.extensions import merge_extension
from kubestage.openapi.operations import (
    Operation,
    discovery_operations,
    resource_operations,
    root_path,
)
from kubestage.openapi.paths import v2_paths, v3_paths

V2_PROTOBUF = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf"
V3_PROTOBUF = "application/com.github.proto-openapi.spec.v3.v1.0+protobuf"

_BEARER_TOKEN = {
    "BearerToken": {
        "description": "A token, sent as `Bearer TOKEN`.",
        "type": "apiKey",
        "name": "authorization",
        "in": "header",
    }
}


class Document(NamedTuple):
    body: bytes
    hash: str

    @classmethod
    def of(cls, body: bytes) -> "Document":
        return cls(body, hashlib.sha512(body).hexdigest().upper())


def wants_protobuf(accept: str) -> bool:
    """Whether protobuf comes before JSON. Older clients spell its type with an `@`."""
    for media_type in (part.partition(";")[0].strip() for part in accept.split(",")):
        if media_type.replace("@", ".") in (V2_PROTOBUF, V3_PROTOBUF):
            return True
        if media_type in ("application/json", "application/*", "*/*"):
            break
    return False


class OpenApi:
    """The documents for one set of resources. Each is built on first use, which takes a while.

    `custom_schemas` holds each custom resource's `openAPIV3Schema`. `extension_v3` maps
    `apis/GROUP/VERSION` to the URL at which an extension server's document is proxied.
    """

    def __init__(
        self,
        resources: Sequence[Resource],
        custom_schemas: Mapping[GroupVersionKind, Object] = MappingProxyType({}),
        selectable_fields: Mapping[GroupVersionKind, Sequence[Object]] = MappingProxyType({}),
        extension_v2: Sequence[Object] = (),
        extension_v3: Mapping[str, str] = MappingProxyType({}),
        bearer_token: bool = True,
    ) -> None:
        self._built_in = tuple(resource for resource in resources if not resource.custom)
        self._custom = [resource for resource in resources if resource.custom]
        self._custom_schemas = custom_schemas
        self._selectable_fields = selectable_fields
        self._extension_v2 = extension_v2
        self._extension_v3 = extension_v3
        self._bearer_token = bearer_token
        self._protobuf: dict[str, Document] = {}

    def v3_index(self) -> Document:
        return self._v3_index

    def v3(self, path: str, protobuf: bool = False) -> Document | None:
        document = self._v3.get(path.strip("/"))
        return self._as_protobuf(document, 3) if document and protobuf else document

    def v2(self, protobuf: bool = False) -> Document:
        return self._as_protobuf(self._v2, 2) if protobuf else self._v2

    def _as_protobuf(self, document: Document, major_version: int) -> Document:
        from kubestage.openapi.protobuf import to_protobuf

        if document.hash not in self._protobuf:
            body = to_protobuf(orjson.loads(document.body), major_version)
            self._protobuf[document.hash] = Document.of(body)
        return self._protobuf[document.hash]

    def _custom_definitions(self, resources: Sequence[Resource]) -> Object:
        return definitions.custom_definitions(
            resources, self._custom_schemas, self._selectable_fields
        )

    @cached_property
    def _v3_index(self) -> Document:
        urls = {path: f"/openapi/v3/{path}?hash={its.hash}" for path, its in self._v3.items()}
        listed = sorted((urls | dict(self._extension_v3)).items())
        paths = {path: {"serverRelativeURL": url} for path, url in listed}
        return Document.of(orjson.dumps({"paths": paths}))

    @cached_property
    def _v3(self) -> dict[str, Document]:
        documents = dict(_built_in_v3(self._built_in, self._bearer_token))
        # A CRD may add a kind to a built-in version, which then shares its document.
        for root in {_root(resource) for resource in self._custom}:
            custom = [resource for resource in self._custom if _root(resource) == root]
            built_in = [resource for resource in self._built_in if _root(resource) == root]
            operations = [op for one in built_in + custom for op in resource_operations(one)]
            documents[root] = _v3_document(operations, self._custom_definitions(custom), False)
        return documents

    @cached_property
    def _v2(self) -> Document:
        operations = list(_built_in_operations(self._built_in))
        operations += (op for resource in self._custom for op in resource_operations(resource))
        paths = v2_paths(operations)
        custom = self._custom_definitions(self._custom)

        def find(name: str) -> Object | None:
            definition = custom.get(name) or definitions.built_in(name)
            return definition and definitions.as_v2(definition)

        document: Object = {
            "swagger": "2.0",
            "info": _info(),
            "paths": paths,
            "definitions": definitions.reachable(paths, find),
        }
        for extension in self._extension_v2:
            merge_extension(document, extension)
        if self._bearer_token:
            document |= {"securityDefinitions": _BEARER_TOKEN, "security": [{"BearerToken": []}]}
        return Document.of(orjson.dumps(document))


def _info() -> Object:
    return {"title": "Kubernetes", "version": "{major}.{minor}".format_map(schema.VERSION)}


def _root(resource: Resource) -> str:
    return root_path(resource.group, resource.version).lstrip("/")


def _built_in_operations(resources: Sequence[Resource]) -> Iterator[Operation]:
    yield from discovery_operations({(resource.group, resource.version) for resource in resources})
    for resource in resources:
        yield from resource_operations(resource)


@lru_cache(maxsize=1)
def _built_in_v3(resources: tuple[Resource, ...], bearer_token: bool) -> dict[str, Document]:
    """Outlives each `OpenApi`, since a new one is made whenever a CRD changes."""
    by_root: dict[str, list[Operation]] = {}
    for operation in _built_in_operations(resources):
        steps = operation.path.strip("/").split("/")
        by_root.setdefault("/".join(steps[: 2 if steps[0] == "api" else 3]), []).append(operation)
    return {root: _v3_document(its, {}, bearer_token) for root, its in by_root.items()}


def _v3_document(operations: list[Operation], custom: Object, bearer_token: bool) -> Document:
    paths = v3_paths(operations)
    schemas = definitions.reachable(
        paths, lambda name: custom.get(name) or definitions.built_in(name)
    )
    components = {"schemas": schemas} if schemas else {}
    if bearer_token:
        components["securitySchemes"] = _BEARER_TOKEN
    document = {"openapi": "3.0.0", "info": _info(), "paths": paths, "components": components}
    return Document.of(orjson.dumps(document))
