"""The Registry service."""

from collections.abc import AsyncGenerator, Callable

import orjson

from kubestage import offloop
from kubestage.api.errors import no_such_path
from kubestage.api.objects import GroupVersionKind
from kubestage.pb.registry_pb2 import Conversion, Converted, Reply, Request
from kubestage_registry.requests.call import open_call
from kubestage_registry.requests.reads import serve_get, serve_list
from kubestage_registry.requests.writes import serve_write
from kubestage_registry.servedapi import ServedApi


class Registry:
    def __init__(
        self, api: ServedApi, on_write: Callable[[Request], object] = lambda _: None
    ) -> None:
        self._api = api
        self._on_write = on_write

    async def read(self, request: Request) -> Reply:
        return await serve_get(await open_call(self._api, request))

    async def write(self, request: Request) -> Reply:
        self._on_write(request)
        return await serve_write(await open_call(self._api, request))

    async def list(self, request: Request) -> AsyncGenerator[Reply, None]:
        async for reply in serve_list(await open_call(self._api, request)):
            yield reply

    async def convert(self, request: Conversion) -> Converted:
        obj = orjson.loads(request.object)
        group, version, _ = GroupVersionKind.of(obj["apiVersion"], "")
        served = await self._api.catalog.find(group, version, request.resource)
        if request.api_version not in served.family.versions:
            raise no_such_path()
        weight = offloop.weigh_json(request.object)
        obj = await offloop.run_pure(weight, served.accept, obj)
        converted = await offloop.drive(weight, served.family.in_version(obj, request.api_version))
        return Converted(object=orjson.dumps(converted))
