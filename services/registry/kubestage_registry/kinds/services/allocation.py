"""Gives a Service its addresses and ports as it is written, and takes them back."""

import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from kubestage.api import names
from kubestage.api.errors import ApiError, invalid
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage_registry.api import Api
from kubestage_registry.kinds.services import families, shape
from kubestage_registry.kinds.services.clusterips import ClusterIps, Owner, held_addresses
from kubestage_registry.kinds.services.nodeports import Draft, NodePorts
from kubestage_registry.kinds.services.pools import Unavailable
from kubestage_registry.rules.addresses import parse_ip
from kubestage_registry.strategy import Write

log = logging.getLogger(__name__)


def _owner(service: Object, write: Write) -> Owner:
    return service["metadata"].get("name", ""), write.namespace or service["metadata"]["namespace"]


def _held_ports(service: Object | None) -> set[int]:
    return shape.held_ports(service["spec"]) if service else set()


def _refusal(service: Object, *errors: FieldError) -> ApiError:
    return invalid("", "Service", service["metadata"].get("name", ""), errors)


def _pick_ports(service: Object, old: Object | None, draft: Draft) -> list[tuple[Object, str, int]]:
    """Each part of the spec that needs a node port, the key for it there, and its number."""

    def take(number: int, path: str) -> int:
        try:
            return draft.take(number)
        except Unavailable as why:
            raise _refusal(service, FieldError.invalid(path, number, str(why))) from None

    spec, picks = service["spec"], []
    ports = spec.get("ports", []) if shape.has_node_ports(spec) else []
    kept = shape.node_ports(old) if old else set()
    # In a new Service, ports that differ only in protocol share a node port.
    shared = {} if old else {p["port"]: p["nodePort"] for p in ports[::-1] if p.get("nodePort")}
    taken_for: dict[int, int] = {}
    for index, port in enumerate(ports):
        number = port.get("nodePort", 0)
        if not number and not shape.is_given_node_ports(spec):
            continue
        number = number or shared.get(port["port"], 0)
        is_ours = number in kept if old else taken_for.get(number) == port["port"]
        if not is_ours:
            number = take(number, f"spec.ports[{index}].nodePort")
            kept.add(number)
            taken_for[number] = port["port"]
        if not old:
            shared.setdefault(port["port"], number)
        picks.append((port, "nodePort", number))
    if shape.has_health_check(spec) and not (old and shape.has_health_check(old)):
        number = take(spec.get("healthCheckNodePort", 0), "spec.healthCheckNodePort")
        picks.append((spec, "healthCheckNodePort", number))
    return picks


class Allocator:
    def __init__(self, api: Api, available_families: Sequence[str], port_range: range) -> None:
        self._api = api
        self._families = available_families
        self.addresses = ClusterIps(api)
        self.ports = NodePorts(api, port_range)

    @asynccontextmanager
    async def transaction(
        self, service: Object, old_service: Object | None, write: Write
    ) -> AsyncIterator[None]:
        if write.subresource:
            yield
            return
        spec, old = service["spec"], old_service["spec"] if old_service else None
        if old:
            shape.keep_allocations(spec, old)
        shape.align_cluster_ips(spec, old)
        if errors := families.settle(spec, old, self._families):
            raise _refusal(service, *errors)
        owner = _owner(service, write)
        addresses: set[str] = set()
        ports: set[int] = set()
        try:
            await self._take_addresses(service, old, write, addresses)
            await self._take_ports(service, old, write, ports)
            yield
        except Exception:
            if (addresses or ports) and not write.dry_run:
                # A write that seemed to fail may still have been stored.
                stored = await self._api.objects("", "services").get(*owner)
                await self._release(addresses, ports, stored, owner)
            raise
        if old_service and not write.dry_run:
            addresses, ports = held_addresses(old_service), _held_ports(old_service)
            await self._release(addresses, ports, service, owner)

    async def after_delete(self, service: Object, write: Write) -> None:
        if not write.dry_run:
            owner = _owner(service, write)
            await self._release(held_addresses(service), _held_ports(service), None, owner)

    async def _release(
        self, addresses: set[str], ports: set[int], keeper: Object | None, owner: Owner
    ) -> None:
        try:
            await self.addresses.release(addresses - held_addresses(keeper), owner)
            await self.ports.release(ports - _held_ports(keeper))
        except ApiError as error:
            # The write's own outcome stands, and the repair loops free what is left.
            log.warning("cannot release what Service %s/%s held: %s", *owner[::-1], error)

    async def _take_addresses(
        self, service: Object, old: Object | None, write: Write, taken: set[str]
    ) -> None:
        spec, owner = service["spec"], _owner(service, write)
        if not shape.has_cluster_ip(spec) or shape.is_headless(spec):
            return
        # Validation is about to refuse a bad name, which no IPAddress could refer to.
        dry_run = write.dry_run or (old is None and bool(names.dns_1035_label(owner[0])))
        settled = len(old.get("ipFamilies", ())) if old and shape.has_cluster_ip(old) else 0
        addresses = list(spec.get("clusterIPs", ()))
        for index, family in list(enumerate(spec["ipFamilies"]))[settled:]:
            wanted = addresses[index] if index < len(addresses) else ""
            try:
                address = await self.addresses.take(wanted, family, owner, dry_run=dry_run)
            except Unavailable as why:
                detail = f"failed to allocate IP {wanted}: {why}"
                error = FieldError.invalid("spec.clusterIPs", addresses, detail)
                raise _refusal(service, error) from None
            if not dry_run:
                taken.add(str(parse_ip(address)))
            addresses[index : index + 1] = [address]
            spec["clusterIP"], spec["clusterIPs"] = addresses[0], addresses

    async def _take_ports(
        self, service: Object, old: Object | None, write: Write, taken: set[int]
    ) -> None:
        if not shape.has_node_ports(service["spec"]):
            return
        picks: list[tuple[Object, str, int]] = []

        def pick(draft: Draft) -> None:
            picks[:] = _pick_ports(service, old, draft)

        await self.ports.change(pick, dry_run=write.dry_run)
        for part, key, number in picks:
            part[key] = number
        taken |= {number for _, _, number in picks} - (shape.held_ports(old) if old else set())
