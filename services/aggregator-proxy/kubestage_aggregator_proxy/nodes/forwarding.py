"""Carries a request to the kubelet, pod or service that the registry located."""

import asyncio
import ipaddress
from contextlib import AbstractAsyncContextManager

from kubestage.api.addresses import host_to_dial
from kubestage.api.errors import ApiError, bad_request, internal
from kubestage.api.quoting import quoted
from kubestage.flags import FlagError, Settings
from kubestage.flags.gates import FEATURE_GATES, Gates
from kubestage.pb.connect_pb2 import Location
from kubestage.webhooks import Endpoint
from kubestage_aggregator_proxy import flags
from kubestage_aggregator_proxy.caller import Caller, copy
from kubestage_aggregator_proxy.egress import authority
from kubestage_aggregator_proxy.identity import ClientKeys, Headers
from kubestage_aggregator_proxy.nodes import websocket
from kubestage_aggregator_proxy.nodes.links import relay_page
from kubestage_aggregator_proxy.upstream import Reply, Target, Upstream

_LONGEST_COMPLAINT = 50_000
_REASONS = {400: "BadRequest", 401: "Unauthorized", 403: "Forbidden", 404: "NotFound"}


async def _refuse_own_host(host: str) -> None:
    """A node's status is its own to write, and must not aim the proxy at this machine."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None)
    except (OSError, UnicodeError):
        raise bad_request(f"cannot resolve the node's address {quoted(host)}") from None
    for *_, (text, *_) in found:
        address = ipaddress.ip_address(text)
        address = getattr(address, "ipv4_mapped", None) or address
        if address.is_loopback or address.is_link_local or address.is_unspecified:
            raise bad_request("address not allowed")


class Workloads:
    def __init__(self, settings: Settings, upstream: Upstream) -> None:
        self._gates = Gates(settings[FEATURE_GATES])
        self._settings = settings
        self._upstream = upstream
        self._keys = ClientKeys(
            settings[flags.KUBELET_CERT],
            settings[flags.KUBELET_KEY],
            settings[flags.KUBELET_AUTHORITY],
        )
        known = flags.KUBELET_ADDRESS_TYPES.default
        if unknown := set(settings[flags.KUBELET_ADDRESS_TYPES]).difference(known):
            why = f"{min(unknown)!r} is not one of {', '.join(known)}"
            raise FlagError(f"--{flags.KUBELET_ADDRESS_TYPES.name}: {why}")

    def _node_host(self, location: Location) -> str:
        preferred = self._settings[flags.KUBELET_ADDRESS_TYPES]
        for kind in preferred:
            for address in location.node_addresses:
                if address.type == kind:
                    return address.address
        raise internal(f"no preferred addresses found; the node has none of {', '.join(preferred)}")

    async def _target(self, location: Location) -> Target:
        host, settings = host_to_dial(location.host or self._node_host(location)), self._settings
        if location.subresource == "proxy" and not location.host:
            await _refuse_own_host(host)
        kubelet_port = settings[flags.KUBELET_PORT]
        if not location.kubelet:
            tls = Endpoint("", verify=False).tls() if location.scheme == "https" else None
            return Target(host, location.port, tls)
        authorities, credentials = self._keys.current()
        verify = bool(authorities) and not location.skip_verification
        tls = Endpoint("", authorities, credentials, verify=verify).tls()
        return Target(host, location.port or kubelet_port, tls, "", settings[flags.KUBELET_TIMEOUT])

    async def forward(self, caller: Caller) -> None:
        location = caller.head.location
        target = await self._target(location)
        if caller.head.upgrade:
            caller.throttle(self._settings[flags.BYTES_PER_SECOND])
        name = "kubelet" if location.kubelet else "proxy"
        with caller.calling(name, name, subresource=location.subresource):
            if location.subresource == "log":
                await self._log(caller, target)
            elif location.subresource == "proxy":
                await self._proxy(caller, target)
            else:
                await self._stream(caller, target)

    def _send(
        self, caller: Caller, target: Target, headers: Headers, method: str = ""
    ) -> AbstractAsyncContextManager[Reply]:
        method, path = method or caller.head.method, caller.head.location.target
        return self._upstream.request(target, method, path, headers, caller.body)

    async def _log(self, caller: Caller, target: Target) -> None:
        async with self._send(caller, target, []) as reply:
            if reply.code // 100 != 2:
                complaint = (await reply.read_all(_LONGEST_COMPLAINT)).decode(errors="replace")
                if reply.code not in _REASONS:
                    raise internal(complaint)
                raise ApiError(reply.code, _REASONS[reply.code], complaint)
            if caller.head.upgrade.lower() == "websocket":
                return await websocket.log(caller, reply)
            await caller.start(200, [(b"content-type", b"text/plain")])
            return await copy(reply.read, caller.write)

    async def _proxy(self, caller: Caller, target: Target) -> None:
        location = caller.head.location
        own = {
            b"x-forwarded-uri": caller.head.target.partition("?")[0].encode("latin-1"),
            b"x-forwarded-host": b"".join(caller.values(b"host")[:1]),
            b"x-forwarded-proto": b"https",
        }
        if b"text/html" in caller.values(b"accept"):
            # A page's links can only be rewritten if it is not compressed.
            own[b"accept-encoding"] = b"identity"
        headers = [field for field in caller.onward_headers() if field[0] not in own]
        origin = f"{location.scheme}://{authority(target.host, target.port)}"
        async with self._send(caller, target, [*headers, *own.items()]) as reply:
            await relay_page(caller, reply, origin.encode(), location.prefix.encode())

    async def _stream(self, caller: Caller, target: Target) -> None:
        location = caller.head.location
        if not caller.head.upgrade:
            raise bad_request("Upgrade request required")
        is_forward = location.subresource == "portforward"
        gate = "PortForwardWebsockets" if is_forward else "TranslateStreamCloseWebsocketRequests"
        if not (self._gates[gate] and (versions := _spdy_versions(caller))):
            async with self._send(caller, target, caller.onward_headers()) as reply:
                return await caller.relay(reply)
        socket = websocket.WebSocket(caller)
        async with self._send(caller, target, websocket.spdy_headers(versions), "POST") as reply:
            if reply.code != 101:
                return await caller.relay(reply)
            if is_forward:
                return await websocket.tunnel(socket, reply)
            query = location.target.partition("?")[2]
            return await websocket.Translation(socket, reply, query).run()


def _spdy_versions(caller: Caller) -> list[bytes]:
    """What to offer the kubelet for a WebSocket that ends here; nothing for any other request."""
    if caller.head.upgrade.lower() != "websocket":
        return []
    offered, prefix = caller.values(b"sec-websocket-protocol"), websocket.TUNNEL_PREFIX
    if caller.head.location.subresource == "portforward":
        return [each.removeprefix(prefix) for each in offered if each.startswith(prefix)]
    return [websocket.CHANNELS_V5, b"v4.channel.k8s.io"] if websocket.CHANNELS_V5 in offered else []
