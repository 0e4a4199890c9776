"""What the registry serves, as other stages see it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import msgspec
import orjson

from kubestage.api.objects import GroupResource, GroupVersionKind, GroupVersionResource, Object
from kubestage.api.resources import Resource, Subresource
from kubestage.contracts.registry import GET_CATALOG
from kubestage.pb import registry_pb2 as pb
from kubestage.rpc.methods import Transport
from kubestage.tasks import SharedCheck


@dataclass(frozen=True, eq=False)
class Catalog:
    tag: str = ""
    """Changes when anything here does, so that what is built from a catalog can be kept."""
    resources: tuple[Resource, ...] = ()
    schemas: Mapping[GroupVersionResource, Object] = field(default_factory=dict)
    """Custom resources' OpenAPI v3 schemas, if they were asked for."""
    unreadable: tuple[GroupResource, ...] = ()
    """Resources whose definitions cannot be read. They may exist, in any version."""


class CatalogClient:
    def __init__(self, transport: Transport, with_schemas: bool = False) -> None:
        self.last = Catalog()
        self._transport = transport
        self._with_schemas = with_schemas
        self._schemas: dict[str, Object] = {}
        """By tag. One that has not changed stays the same object."""
        self._refresh = SharedCheck(self._fetch)

    async def current(self) -> Catalog:
        """As of now. It costs one small call, and is the same object while nothing changes."""
        return await self._refresh()

    async def _fetch(self) -> Catalog:
        request = pb.CatalogRequest(
            known_tag=self.last.tag, with_schemas=self._with_schemas, typed=True
        )
        while True:
            request.known_schemas[:] = self._schemas
            reply = await self._transport.call(GET_CATALOG, request)
            if reply.tag == self.last.tag:
                return self.last
            if reply.resources:
                self.last = _from_json(reply)
                return self.last
            wanted = {served.schema_tag: served for served in reply.served if served.schema_tag}
            self._schemas = {
                tag: orjson.loads(served.schema) if served.schema else self._schemas[tag]
                for tag, served in wanted.items()
                if served.schema or tag in self._schemas
            }
            if len(self._schemas) == len(wanted):
                self.last = _from_messages(reply, self._schemas)
                return self.last


def _from_json(reply: pb.Catalog) -> Catalog:
    """As a registry of the first contract sends it."""
    resources = msgspec.json.decode(reply.resources, type=tuple[Resource, ...])
    schemas = {
        GroupVersionResource(*key.split("/")): schema
        for key, schema in orjson.loads(reply.schemas or b"{}").items()
    }
    return Catalog(reply.tag, resources, schemas)


def _from_messages(reply: pb.Catalog, by_tag: Mapping[str, Object]) -> Catalog:
    resources = tuple(map(_resource, reply.served))
    schemas = {
        resource.gvr: by_tag[served.schema_tag]
        for resource, served in zip(resources, reply.served, strict=True)
        if served.schema_tag
    }
    names = (name.partition(".") for name in reply.unreadable)
    unreadable = tuple(GroupResource(group, plural) for plural, _, group in names)
    return Catalog(reply.tag, resources, schemas, unreadable)


def _kind(kind: pb.GroupVersionKind) -> GroupVersionKind:
    return GroupVersionKind(kind.group, kind.version, kind.kind)


def _resource(served: pb.ServedResource) -> Resource:
    return Resource(
        served.group,
        served.version,
        served.plural,
        served.singular,
        served.kind,
        served.list_kind,
        served.namespaced,
        tuple(served.verbs),
        tuple(served.short_names),
        tuple(served.categories),
        tuple(Subresource(s.name, _kind(s.kind), tuple(s.verbs)) for s in served.subresources),
        served.storage_prefix,
        _kind(served.storage_kind) if served.HasField("storage_kind") else None,
        served.custom,
        served.deprecation,
    )


def as_message(resource: Resource) -> pb.ServedResource:
    fields, stored = dict(vars(resource)), resource.storage_kind
    fields["storage_kind"] = stored._asdict() if stored else None
    fields["subresources"] = [vars(s) | {"kind": s.kind._asdict()} for s in resource.subresources]
    return pb.ServedResource(**fields)
