"""Tells the cluster that this gateway is alive, and keeps the `kubernetes` Service leading to it.

Each gateway renews a Lease that holds its address, and sets the Service's endpoints from the
Leases that are fresh. So any live gateway takes a dead one out.
"""

import asyncio
import base64
import hashlib
import ipaddress
import logging
import socket
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from kubestage.api import names
from kubestage.api.errors import ApiError
from kubestage.api.objects import GroupVersionResource, Object, dig
from kubestage.flags import FlagError
from kubestage.runtime import Context
from kubestage_gateway.address import advertised_address, with_port
from kubestage_gateway.flags import serving

log = logging.getLogger(__name__)

_LEASES = GroupVersionResource("coordination.k8s.io", "v1", "leases")
_ENDPOINTS = GroupVersionResource("", "v1", "endpoints")
_SLICES = GroupVersionResource("discovery.k8s.io", "v1", "endpointslices")
_SYSTEM = "kube-system"
_IDENTITY = ("apiserver.kubernetes.io/identity", "kube-apiserver")
_ADDRESS = "kubestage.io/address"
_RENEW_SECONDS = 10.0
_FRESH = timedelta(seconds=25)
_LEASE_SECONDS = 3600
_FAREWELL_SECONDS = 2.0


def _age(lease: Object) -> timedelta:
    renewed = dig(lease, "spec", "renewTime") or lease["metadata"]["creationTimestamp"]
    return datetime.now(UTC) - datetime.fromisoformat(renewed)


class Presence:
    def __init__(
        self, context: Context, see_others: Callable[[Mapping[str, str]], None] = lambda _: None
    ) -> None:
        """`see_others` is told at each renewal when each other gateway last renewed."""
        settings = context.settings
        self._context = context
        self._see_others = see_others
        self._address, self._port = advertised_address(settings), settings[serving.SECURE_PORT]
        self._port = settings[serving.ADVERTISE_PORT] or self._port
        self._host = socket.gethostname()
        digest = hashlib.sha256(f"{self._host} {self._address} {self._port}".encode()).digest()
        self.name = "apiserver-" + base64.b32encode(digest[:16]).decode().lower().rstrip("=")
        self._holder = f"{self.name}_{uuid.uuid4()}"
        self._turn = asyncio.Lock()
        self._announced = False
        # Endpoints may not hold an address that means something else on each host.
        routable = not (self._address.is_loopback or self._address.is_link_local)
        self._is_endpoint = routable and settings[serving.ENDPOINT_RECONCILER] != "none"
        self._count = 0
        if settings[serving.ENDPOINT_RECONCILER] == "master-count":
            if (count := settings[serving.APISERVER_COUNT]) < 1:
                raise FlagError("--apiserver-count must be 1 or more")
            self._count = count

    async def keep_announcing(self) -> None:
        while not self._context.stopping:
            if self._context.problems():
                await asyncio.sleep(0.1)
                continue
            async with self._turn:
                self._announced = True
                await self._renew()
                await self._reconcile()
            await asyncio.sleep(_RENEW_SECONDS)

    async def withdraw(self) -> None:
        try:
            async with asyncio.timeout(_FAREWELL_SECONDS), self._turn:
                if self._announced:
                    await self._context.registry.delete(_LEASES, self.name, _SYSTEM)
                    await self._reconcile()
        except (ApiError, TimeoutError):
            log.info("could not withdraw this gateway's Lease; it will expire")

    async def _renew(self) -> None:
        labels = dict([_IDENTITY])
        if not names.label_value(self._host):
            labels["kubernetes.io/hostname"] = self._host
        address = {_ADDRESS: with_port(self._address, self._port)} if self._is_endpoint else {}
        spec = {
            "holderIdentity": self._holder,
            "leaseDurationSeconds": _LEASE_SECONDS,
            "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        }
        metadata = {"name": self.name, "namespace": _SYSTEM, "labels": labels}
        await self._put(_LEASES, "Lease", metadata | {"annotations": address}, {"spec": spec})

    async def _reconcile(self) -> None:
        registry, live, renewals = self._context.registry, set(), {}
        for lease in await registry.list(_LEASES, _SYSTEM, "=".join(_IDENTITY)):
            metadata = lease["metadata"]
            if _age(lease).total_seconds() > (dig(lease, "spec", "leaseDurationSeconds") or 0):
                unchanged = [("resourceVersion", metadata["resourceVersion"])]
                with suppress(ApiError):
                    await registry.delete(_LEASES, metadata["name"], _SYSTEM, unchanged)
            elif _age(lease) < _FRESH:
                renewals[dig(lease, "spec", "holderIdentity")] = dig(lease, "spec", "renewTime")
                host, _, port = (dig(metadata, "annotations", _ADDRESS) or "").rpartition(":")
                with suppress(ValueError):
                    if (
                        ip := ipaddress.ip_address(host.strip("[]"))
                    ).version == self._address.version:
                        live.add((int(port), str(ip)))
        renewals.pop(self._holder, None)
        self._see_others(renewals)
        if self._is_endpoint:
            await self._publish(await self._counted() if self._count else sorted(live))

    async def _counted(self) -> list[tuple[int, str]]:
        """Under master-count, nobody knows who is alive: each server adds itself, and drops
        those that follow it in order, until no more are listed than there should be."""
        stored = await self._context.registry.get(_ENDPOINTS, "kubernetes", "default")
        subsets = dig(stored, "subsets") or ()
        others = {each["ip"] for subset in subsets for each in subset.get("addresses") or ()}
        own = str(self._address)
        in_turn = sorted(others - {own}, key=lambda address: (address < own, address))
        kept = in_turn if self._context.stopping else [*in_turn, own][-self._count :]
        return [(self._port, address) for address in sorted(kept)]

    async def _publish(self, live: list[tuple[int, str]]) -> None:
        # A slice has one port for all of its addresses.
        port = live[0][0] if live else self._port
        addresses = [address for its_port, address in live if its_port == port]
        ports = [{"name": "https", "port": port, "protocol": "TCP"}]
        metadata = {"name": "kubernetes", "namespace": "default"}
        subsets = [{"addresses": [{"ip": address} for address in addresses], "ports": ports}]
        await self._put(
            _ENDPOINTS,
            "Endpoints",
            metadata | {"labels": {"endpointslice.kubernetes.io/skip-mirror": "true"}},
            {"subsets": subsets if addresses else None},
        )
        endpoints = [{"addresses": [each], "conditions": {"ready": True}} for each in addresses]
        await self._put(
            _SLICES,
            "EndpointSlice",
            metadata | {"labels": {"kubernetes.io/service-name": "kubernetes"}},
            {
                "addressType": f"IPv{self._address.version}",
                "endpoints": endpoints or None,
                "ports": ports,
            },
        )

    async def _put(
        self, resource: GroupVersionResource, kind: str, metadata: Object, content: Object
    ) -> None:
        registry = self._context.registry
        stored = await registry.get(resource, metadata["name"], metadata["namespace"])
        if stored is None:
            new = {"apiVersion": resource.api_version, "kind": kind, "metadata": metadata}
            await registry.create(resource, new | content)
        elif any(stored.get(key) != value for key, value in content.items()):
            await registry.update(
                resource, stored | content | {"metadata": stored["metadata"] | metadata}
            )
