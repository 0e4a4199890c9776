"""What the registry serves, as other stages see it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import msgspec
import orjson

from kubestage.api.objects import GroupVersionResource, Object
from kubestage.api.resources import Resource
from kubestage.contracts.registry import GET_CATALOG
from kubestage.pb.registry_pb2 import CatalogRequest
from kubestage.rpc.methods import Transport
from kubestage.tasks import SharedCheck


@dataclass(frozen=True, eq=False)
class Catalog:
    tag: str = ""
    """Changes when anything here does, so that what is built from a catalog can be kept."""
    resources: tuple[Resource, ...] = ()
    schemas: Mapping[GroupVersionResource, Object] = field(default_factory=dict)
    """Custom resources' OpenAPI v3 schemas, if they were asked for."""


class CatalogClient:
    def __init__(self, transport: Transport, with_schemas: bool = False) -> None:
        self.last = Catalog()
        self._transport = transport
        self._with_schemas = with_schemas
        self._refresh = SharedCheck(self._fetch)

    async def current(self) -> Catalog:
        """As of now. It costs one small call, and is the same object while nothing changes."""
        return await self._refresh()

    async def _fetch(self) -> Catalog:
        request = CatalogRequest(known_tag=self.last.tag, with_schemas=self._with_schemas)
        reply = await self._transport.call(GET_CATALOG, request)
        if reply.tag != self.last.tag:
            resources = msgspec.json.decode(reply.resources, type=tuple[Resource, ...])
            schemas = {
                GroupVersionResource(*key.split("/")): schema
                for key, schema in orjson.loads(reply.schemas or b"{}").items()
            }
            self.last = Catalog(reply.tag, resources, schemas)
        return self.last
