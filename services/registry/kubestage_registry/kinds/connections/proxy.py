"""Where `proxy` leads for a pod, a service or a node, each named as `[scheme:]name[:port]`."""

import ipaddress
import random
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import quote

from kubestage.api.errors import bad_request, unavailable
from kubestage.api.objects import Object, dig
from kubestage.api.quoting import quoted
from kubestage.pb.connect_pb2 import Connection, Location
from kubestage_registry.api import Api
from kubestage_registry.kinds.connections.kubelet import existing, kubelet_of

_KUBELET_PORT = 10250


class _Named(NamedTuple):
    scheme: str
    name: str
    port: str
    namespace: str

    def port_number(self, default: int) -> int:
        if not self.port:
            return default
        if not (re.fullmatch("[0-9]{1,9}", self.port) and 0 < int(self.port) < 65536):
            raise bad_request(f"{quoted(self.port)} is not a port number")
        return int(self.port)


def _parse(resource: str, text: str, namespace: str) -> _Named:
    match text.split(":"):
        case [name] if name:
            return _Named("", name, "", namespace)
        case [name, port] if name:
            return _Named("", name, port, namespace)
        case ["" | "http" | "https" as scheme, name, port] if name:
            return _Named(scheme, name, port, namespace)
    raise bad_request(f'invalid {resource.removesuffix("s")} request "{text}"')


def _is_proxyable(text: str) -> bool:
    """A pod's address is its node's to write, and must not aim the proxy at this machine."""
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return False
    address = getattr(address, "ipv4_mapped", None) or address
    local = address.is_loopback or address.is_link_local
    return not (local or address.is_unspecified or address.is_multicast)


def _addresses(pod: Object) -> list[str]:
    return [each.get("ip", "") for each in dig(pod, "status", "podIPs") or ()]


async def _pod(api: Api, named: _Named) -> Location:
    pod = await existing(api, "pods", named.name, named.namespace)
    declared = (port for each in pod["spec"]["containers"] for port in each.get("ports") or ())
    by_scheme = 443 if named.scheme == "https" else 80
    usual = next((port.get("containerPort", by_scheme) for port in declared), by_scheme)
    if not _is_proxyable(host := next(iter(_addresses(pod)), "")):
        raise bad_request("address not allowed")
    return Location(scheme=named.scheme or "http", host=host, port=named.port_number(usual))


def _backends(endpoints: Object, port_name: str) -> Iterator[tuple[Object, int]]:
    for subset in endpoints.get("subsets") or ():
        for port in subset.get("ports") or ():
            if port.get("name", "") == port_name:
                yield from ((address, port["port"]) for address in subset.get("addresses") or ())


async def _service(api: Api, named: _Named) -> Location:
    port_name = named.port
    if named.port.isdigit():
        service = await existing(api, "services", named.name, named.namespace)
        ports = (p for p in service["spec"].get("ports") or () if str(p["port"]) == named.port)
        if (port := next(ports, None)) is None:
            why = f'no service port {named.port} found for service "{named.name}"'
            raise unavailable(why, retry_after=0)
        port_name = port.get("name", "")
    endpoints = await existing(api, "endpoints", named.name, named.namespace, asked="services")
    backends = list(_backends(endpoints, port_name))
    random.shuffle(backends)
    for address, number in backends:
        # Anybody who can write Endpoints could name any address, so it must be that of a pod.
        pod_name, namespace = (
            dig(address, "targetRef", "name"),
            dig(address, "targetRef", "namespace"),
        )
        pod = pod_name and await api.objects("", "pods").get(pod_name, namespace or named.namespace)
        if pod and address["ip"] in _addresses(pod):
            return Location(scheme=named.scheme or "http", host=address["ip"], port=number)
    raise unavailable(f'no endpoints available for service "{named.name}"', retry_after=0)


async def _node(api: Api, named: _Named) -> Location:
    location = await kubelet_of(api, named.name)
    kubelet_port = location.port or _KUBELET_PORT
    if (port := named.port_number(kubelet_port)) != kubelet_port:
        location.kubelet, location.port, location.scheme = False, port, named.scheme or "http"
    return location


async def locate(api: Api, connection: Connection) -> Location:
    request = connection.request
    find = {"pods": _pod, "services": _service, "nodes": _node}[request.resource]
    location = await find(api, _parse(request.resource, request.name, request.namespace))
    location.subresource = "proxy"
    location.target = (connection.path or "/") + (f"?{request.query}" if request.query else "")
    scope = f"/namespaces/{request.namespace}" if request.namespace else ""
    location.prefix = quote(f"/api/v1{scope}/{request.resource}/{request.name}/proxy", safe="/:")
    return location
