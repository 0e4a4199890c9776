"""Gives a Service its addresses and ports as it is written, and takes them back."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial

from kubestage.api.errors import ApiError, invalid
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage_registry.api import Api
from kubestage_registry.kinds.services import families, shape
from kubestage_registry.kinds.services.clusterips import ClusterIps, Owner, Records, held_addresses
from kubestage_registry.kinds.services.nodeports import RANGES, Draft, NodePorts, Tenures
from kubestage_registry.kinds.services.pools import Unavailable
from kubestage_registry.kinds.services.rules import name_rule
from kubestage_registry.store import finishing
from kubestage_registry.strategy import Write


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


@dataclass
class _Stake:
    """All that one write may leave with no owner: what its Service held, and what it takes."""

    owner: Owner
    addresses: Records = field(default_factory=dict)
    ports: Tenures = field(default_factory=dict)
    taking: asyncio.Task[None] | None = None


class Allocator:
    def __init__(self, api: Api, available_families: Sequence[str], port_range: range) -> None:
        self._api = api
        self._families = available_families
        self.addresses = ClusterIps(api)
        self.ports = NodePorts(api, port_range)
        for collection in ("services/specs", "ipaddresses", RANGES):
            api.storage.of(collection).fence.cover(collection)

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
        async with self._staking(_owner(service, write), old_service, write) as stake:

            async def take() -> None:
                await self._take_addresses(service, old, write, stake.addresses)
                await self._take_ports(service, old, write, stake.ports)

            # Left to finish, it knows exactly what it took.
            stake.taking = finishing.begin(take())
            await finishing.outcome(stake.taking)
            yield

    def removal(self, service: Object, write: Write) -> AbstractAsyncContextManager[object]:
        return self._staking(_owner(service, write), service, write)

    @asynccontextmanager
    async def _staking(
        self, owner: Owner, old: Object | None, write: Write
    ) -> AsyncIterator[_Stake]:
        """However the block ends, what the stored Service then does not hold is released."""
        stake = _Stake(owner)
        if old and not write.dry_run:
            # What `old` held may have gone to another Service since it was read.
            stored = await self._api.objects("", "services").get(*owner)
            stake.addresses = self.addresses.records(held_addresses(stored))
            stake.ports = self.ports.tenures(_held_ports(stored))
        try:
            yield stake
        except asyncio.CancelledError:
            finishing.begin(self._settle(stake))
            raise
        except Exception:
            await finishing.outcome(finishing.begin(self._settle(stake)))
            raise
        if old:
            await finishing.outcome(finishing.begin(self._settle(stake)))

    async def _settle(self, stake: _Stake) -> None:
        if stake.taking is not None:
            await asyncio.wait([stake.taking])
        try:
            await self._release(stake)
        except ApiError:
            # The write's own outcome stands, and need not wait for the store to come back.
            name, namespace = stake.owner
            what = f"releasing what Service {namespace}/{name} held"
            finishing.keep_trying(what, partial(self._release, stake))

    async def _release(self, stake: _Stake) -> None:
        """Safe to repeat."""
        if not (stake.addresses or stake.ports):
            return
        for cache in self._api.storage.all:
            await cache.fence.settle()
        stored = await self._api.objects("", "services").get(*stake.owner)
        addresses = stake.addresses.keys() - held_addresses(stored)
        await self.addresses.release(addresses, stake.owner, uids=stake.addresses)
        await self.ports.release(stake.ports.keys() - _held_ports(stored), stake.ports)

    async def _take_addresses(
        self, service: Object, old: Object | None, write: Write, taken: Records
    ) -> None:
        spec, owner = service["spec"], _owner(service, write)
        if not shape.has_cluster_ip(spec) or shape.is_headless(spec):
            return
        # Validation is about to refuse a bad name, which no IPAddress could refer to.
        dry_run = write.dry_run or (old is None and bool(name_rule(write.gates)(owner[0])))
        settled = len(old.get("ipFamilies", ())) if old and shape.has_cluster_ip(old) else 0
        addresses = list(spec.get("clusterIPs", ()))
        for index, family in list(enumerate(spec["ipFamilies"]))[settled:]:
            wanted = addresses[index] if index < len(addresses) else ""
            try:
                address = await self.addresses.take(
                    wanted, family, owner, dry_run=dry_run, taken=taken
                )
            except Unavailable as why:
                detail = f"failed to allocate IP {wanted}: {why}"
                error = FieldError.invalid("spec.clusterIPs", addresses, detail)
                raise _refusal(service, error) from None
            addresses[index : index + 1] = [address]
            spec["clusterIP"], spec["clusterIPs"] = addresses[0], addresses

    async def _take_ports(
        self, service: Object, old: Object | None, write: Write, taken: Tenures
    ) -> None:
        if not shape.has_node_ports(service["spec"]):
            return
        picks: list[tuple[Object, str, int]] = []

        def pick(draft: Draft) -> None:
            picks[:] = _pick_ports(service, old, draft)

        await self.ports.take(pick, taken, dry_run=write.dry_run)
        for part, key, number in picks:
            part[key] = number
