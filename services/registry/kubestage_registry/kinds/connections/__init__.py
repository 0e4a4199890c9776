"""The subresources that reach past the API: the registry says where, and aggregator-proxy goes."""

from urllib.parse import unquote

import orjson

from kubestage.api.errors import no_such_path
from kubestage.api.objects import Object
from kubestage.api.urls import parse_query
from kubestage.contracts.admission import MUTATE, VALIDATE
from kubestage.contracts.proxy import LOCATE
from kubestage.pb.admission_pb2 import Review
from kubestage.pb.connect_pb2 import Connection, Location
from kubestage.pb.registry_pb2 import Request
from kubestage_registry.api import Api
from kubestage_registry.kinds.connections import kubelet, options, proxy

_PROXY_OPTIONS = {"pods": "Pod", "services": "Service", "nodes": "Node"}


async def _admitted(api: Api, request: Request, kind: str, asked: Object) -> Object:
    review = Review(
        operation="CONNECT",
        version="v1",
        resource=request.resource,
        subresource=request.subresource,
        namespace=request.namespace,
        name=request.name,
        api_version="v1",
        kind=kind,
        object=orjson.dumps({"kind": kind, "apiVersion": "v1"} | asked),
        user=request.user,
    )
    review.object = (await api.context.call(MUTATE, review)).object or review.object
    await api.context.call(VALIDATE, review)
    admitted: Object = orjson.loads(review.object)
    return admitted


def install(api: Api) -> None:
    async def locate(connection: Connection) -> Location:
        request = connection.request
        resource, subresource = request.resource, request.subresource
        served = resource in (_PROXY_OPTIONS if subresource == "proxy" else ("pods",))
        in_scope = bool(request.namespace) == (resource != "nodes")
        if not (served and in_scope and api.serves("", request.version, resource)):
            raise no_such_path()
        query = parse_query(request.query)
        if subresource == "proxy":
            asked = {"path": unquote(connection.path)} if connection.path else {}
            await _admitted(api, request, f"{_PROXY_OPTIONS[resource]}ProxyOptions", asked)
            return await proxy.locate(api, connection)
        if subresource == "log":
            return await kubelet.locate_log(api, request, options.log_options(request.name, query))
        kind, asked = options.stream_options(subresource, query)
        return await kubelet.locate_stream(api, request, await _admitted(api, request, kind, asked))

    api.context.handle(LOCATE, locate)
