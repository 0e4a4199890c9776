"""Finds the address of a Service without cluster DNS, which a control plane may not have."""

import random
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass

from kubestage.api.objects import Object, dig
from kubestage.webhooks.endpoint import Service, WebhookError

Address = tuple[str, int]


@dataclass(frozen=True)
class ServiceResolver:
    find_service: Callable[[str, str], Awaitable[Object | None]]
    """By name and namespace, like `Mirror.find`."""
    endpoint_slices: Callable[[str], Awaitable[Iterable[Object]]] | None = None
    """Those of a namespace. With this (`--enable-aggregator-routing`), calls go to endpoints."""

    async def resolve(self, service: Service) -> Address:
        found = await self.find_service(service.name, service.namespace)
        if found is None:
            raise WebhookError(f'service "{service.name}" not found')
        spec = found.get("spec") or {}
        if spec.get("type") == "ExternalName":
            return spec["externalName"], service.port
        port = next(
            (each for each in spec.get("ports") or () if each["port"] == service.port), None
        )
        if port is None:
            raise WebhookError(f'no service port {service.port} found for service "{service.name}"')
        if self.endpoint_slices is None:
            if spec.get("clusterIP", "None") == "None":
                raise WebhookError(f'cannot route to service "{service.name}": it has no ClusterIP')
            return spec["clusterIP"], service.port
        slices = await self.endpoint_slices(service.namespace)
        if not (ready := list(_ready(slices, service.name, port.get("name") or ""))):
            raise WebhookError(f'no endpoints available for service "{service.name}"')
        return random.choice(ready)


def _ready(slices: Iterable[Object], service: str, port_name: str) -> Iterator[Address]:
    for each in slices:
        if dig(each, "metadata", "labels", "kubernetes.io/service-name") != service:
            continue
        for port in each.get("ports") or ():
            if (port.get("name") or "") == port_name and port.get("port"):
                for endpoint in each.get("endpoints") or ():
                    if dig(endpoint, "conditions", "ready") is not False:
                        yield endpoint["addresses"][0], port["port"]
