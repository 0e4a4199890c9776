"""A stage's own calls to the registry. They skip admission, and are limited by its grants."""

from collections.abc import Iterable, Sequence
from contextlib import aclosing
from urllib.parse import urlencode

import orjson

from kubestage.api.errors import ApiError
from kubestage.api.objects import GroupVersionResource, Object
from kubestage.contracts.registry import CONVERT, LIST, READ, WRITE
from kubestage.pb.registry_pb2 import Conversion, Request
from kubestage.rpc.methods import Transport


class RegistryClient:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def get(
        self, resource: GroupVersionResource, name: str, namespace: str = ""
    ) -> Object | None:
        """A consistent read."""
        try:
            reply = await self._transport.call(READ, _request("get", resource, namespace, name))
        except ApiError as error:
            if error.code == 404:
                return None
            raise
        return _parsed(reply.body)

    async def list(
        self,
        resource: GroupVersionResource,
        namespace: str = "",
        labels: str = "",
        fields: str = "",
    ) -> Sequence[Object]:
        """A consistent read. Built-in items have no apiVersion or kind."""
        request = _request("list", resource, namespace, "")
        request.query = urlencode({"labelSelector": labels, "fieldSelector": fields})
        async with aclosing(self._transport.stream(LIST, request)) as replies:
            body = b"".join([reply.body async for reply in replies])
        return _parsed(body)["items"] or []

    async def create(self, resource: GroupVersionResource, obj: Object) -> Object:
        namespace = obj["metadata"].get("namespace", "")
        return await self._write(_request("create", resource, namespace, ""), obj)

    async def update(
        self, resource: GroupVersionResource, obj: Object, subresource: str = ""
    ) -> Object:
        """Fails with 409 if the object's resourceVersion is no longer the current one."""
        metadata = obj["metadata"]
        request = _request("update", resource, metadata.get("namespace", ""), metadata["name"])
        request.subresource = subresource
        return await self._write(request, obj)

    async def delete(
        self,
        resource: GroupVersionResource,
        name: str,
        namespace: str = "",
        preconditions: Iterable[tuple[str, str]] = (),
    ) -> Object:
        options = {"preconditions": dict(preconditions)}
        return await self._write(_request("delete", resource, namespace, name), options)

    async def convert(
        self, resource: GroupVersionResource, obj: Object, api_version: str
    ) -> Object:
        """The object in a version of its resource (its own too), pruned and defaulted."""
        request = Conversion(
            group=resource.group,
            resource=resource.resource,
            object=orjson.dumps(obj),
            api_version=api_version,
        )
        return _parsed((await self._transport.call(CONVERT, request)).object)

    async def _write(self, request: Request, body: Object) -> Object:
        request.body = orjson.dumps(body)
        return _parsed((await self._transport.call(WRITE, request)).body)


def _request(verb: str, resource: GroupVersionResource, namespace: str, name: str) -> Request:
    return Request(
        verb=verb,
        group=resource.group,
        version=resource.version,
        resource=resource.resource,
        namespace=namespace,
        name=name,
        # The field manager that the reference's own writes have.
        user_agent="kube-apiserver",
    )


def _parsed(body: bytes) -> Object:
    parsed: Object = orjson.loads(body)
    return parsed
