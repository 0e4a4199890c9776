"""Assembles, encodes and caches the documents."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from types import MappingProxyType
from typing import Any, NamedTuple

import orjson

from kubestage import offloop, schema
from kubestage.api.objects import GroupVersionKind, Object
from kubestage.api.resources import Resource
from kubestage.openapi import definitions
from kubestage.openapi.converting import as_v3
from kubestage.openapi.custom import CustomPart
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
    `apis/GROUP/VERSION` to the URL at which an extension server's document is proxied, and
    `only_v2` to the document of a server that has none in v3. What `previous` has built for a
    custom resource that has not changed is not built again.
    """

    def __init__(
        self,
        resources: Sequence[Resource],
        custom_schemas: Mapping[GroupVersionKind, Object] = MappingProxyType({}),
        selectable_fields: Mapping[GroupVersionKind, Sequence[Object]] = MappingProxyType({}),
        extension_v2: Sequence[Object] = (),
        extension_v3: Mapping[str, str] = MappingProxyType({}),
        bearer_token: bool = True,
        previous: "OpenApi | None" = None,
        only_v2: Mapping[str, Object] = MappingProxyType({}),
    ) -> None:
        self._built_in = tuple(resource for resource in resources if not resource.custom)
        self._custom: dict[Resource, CustomPart] = {}
        for resource in (each for each in resources if each.custom):
            kind, earlier = resource.gvk, previous._custom.get(resource) if previous else None
            part = CustomPart(resource, custom_schemas.get(kind), selectable_fields.get(kind) or ())
            self._custom[resource] = earlier if earlier and earlier.is_like(part) else part
        self._by_parts: dict[tuple[object, ...], Document] = previous._by_parts if previous else {}
        """Each custom group version's v3 document, by the resources in it."""
        self._extension_v2 = extension_v2
        self._extension_v3 = extension_v3
        self._only_v2 = only_v2
        self._bearer_token = bearer_token
        self._protobuf: dict[str, Document] = {}

    def v3_index(self) -> Document:
        return self._v3_index

    def v3(self, path: str, protobuf: bool = False) -> Document | None:
        from kubestage.openapi.protobuf import to_protobuf

        document = self._v3.get(path.strip("/"))
        if document is None or not protobuf:
            return document
        if document.hash not in self._protobuf:
            self._protobuf[document.hash] = Document.of(to_protobuf(orjson.loads(document.body), 3))
        return self._protobuf[document.hash]

    def v2(self, protobuf: bool = False) -> Document:
        return self._v2_protobuf if protobuf else self._v2_json

    @offloop.kept
    def _v3_index(self) -> Document:
        urls = {path: f"/openapi/v3/{path}?hash={its.hash}" for path, its in self._v3.items()}
        listed = sorted((urls | dict(self._extension_v3)).items())
        paths = {path: {"serverRelativeURL": url} for path, url in listed}
        return Document.of(orjson.dumps({"paths": paths}))

    @offloop.kept
    def _v3(self) -> dict[str, Document]:
        documents = dict(_built_in_v3(self._built_in, self._bearer_token))
        by_root: dict[str, list[CustomPart]] = {}
        for resource, part in self._custom.items():
            by_root.setdefault(_root(resource), []).append(part)
        current = {}
        for root, parts in by_root.items():
            # A CRD may add a kind to a built-in version, which then shares its document.
            built_in = [
                each for each in self._built_in if root in documents and _root(each) == root
            ]
            if (key := (*built_in, *parts)) not in self._by_parts:
                resources = [*built_in, *(part.resource for part in parts)]
                operations = [op for one in resources for op in resource_operations(one)]
                named = {name: it for part in parts for name, it in part.definitions().items()}
                self._by_parts[key] = _v3_document(operations, named, False)
            documents[root] = current[key] = self._by_parts[key]
        self._by_parts = current
        for root, document in self._only_v2.items():
            # One that is nested too deeply to write is no reason to fail the others.
            with suppress(orjson.JSONEncodeError):
                documents[root] = Document.of(orjson.dumps(as_v3(document)))
        return documents

    def _v2(self) -> Object:
        """Custom resources' paths and definitions are in it as fragments of JSON."""
        paths = v2_paths(_built_in_operations(self._built_in))
        custom: Object = {}
        for part in self._custom.values():
            paths |= part.v2_json["paths"]
            custom |= part.v2_json["definitions"]

        def find(name: str) -> Any:
            if name in custom:
                return custom[name]
            definition = definitions.built_in(name)
            return definition and definitions.as_v2(definition)

        document: Object = {
            "swagger": "2.0",
            "info": _info(),
            "paths": dict(sorted(paths.items())),
            "definitions": definitions.reachable(paths, find),
        }
        for extension in self._extension_v2:
            merge_extension(document, extension)
        if self._bearer_token:
            document |= {"securityDefinitions": _BEARER_TOKEN, "security": [{"BearerToken": []}]}
        return document

    @offloop.kept
    def _v2_json(self) -> Document:
        return Document.of(orjson.dumps(self._v2()))

    @offloop.kept
    def _v2_protobuf(self) -> Document:
        from kubestage.openapi.protobuf import to_protobuf

        rest = self._v2()
        for section in ("paths", "definitions"):
            rest[section] = {name: it for name, it in rest[section].items() if isinstance(it, dict)}
        parts = (part.v2_protobuf for part in self._custom.values())
        return Document.of(b"".join([to_protobuf(rest, 2), *parts]))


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
