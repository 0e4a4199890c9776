"""Cluster IPs. Each one in use is an IPAddress object, so etcd lets only one Service have it."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import partial
from ipaddress import IPv4Network, IPv6Network

from kubestage.api.errors import ApiError, internal
from kubestage.api.objects import Object, dig, timestamp
from kubestage_registry.api import Api
from kubestage_registry.kinds.services import shape
from kubestage_registry.kinds.services.families import family_of
from kubestage_registry.kinds.services.pools import Patience, Unavailable, search_order
from kubestage_registry.reactions import alone
from kubestage_registry.rules import parse_ip
from kubestage_registry.rules.cidrs import parse_cidr
from kubestage_registry.storage.flaws import Unreadable

NETWORKING = "networking.k8s.io"
_MANAGED_BY = "ipaddress.kubernetes.io/managed-by"
_ALLOCATOR = "ipallocator.k8s.io"
# An address is taken before its Service is stored, and no request lasts longer than this.
_LONGEST_REQUEST = timedelta(seconds=60)

Owner = tuple[str, str]
"""A Service's name and namespace."""

Records = dict[str, str]
"""Addresses, each with the uid of its IPAddress, or with none where that is not known."""


def held_addresses(service: Object | None) -> set[str]:
    """In the canonical form that names an IPAddress."""
    return {str(parse_ip(ip)) for ip in shape.cluster_ips(service["spec"])} if service else set()


def _usable(network: IPv4Network | IPv6Network) -> range:
    return range(int(network[0]) + 1, int(network[-1]) + (network.version == 6))


def _is_ready(service_cidr: Object) -> bool:
    conditions = dig(service_cidr, "status", "conditions") or ()
    refused = any(each["type"] == "Ready" and each["status"] != "True" for each in conditions)
    return not refused and "deletionTimestamp" not in service_cidr["metadata"]


def _owner_of(record: Object) -> Owner | None:
    """None for a record that someone else manages."""
    if dig(record, "metadata", "labels", _MANAGED_BY) != _ALLOCATOR:
        return None
    parent = record["spec"]["parentRef"]
    return parent["name"], parent.get("namespace", "")


class ClusterIps:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._recorded: dict[str, Owner | None] = {}
        self._uids: Records = {}
        self._held: dict[Owner, set[str]] = {}
        api.follow(NETWORKING, "ipaddresses", self._see_record, self._see_unreadable)
        api.follow("", "services", self._see_service)

    def _see_record(self, name: str, _namespace: str, record: Object | None) -> None:
        if record is None:
            self._recorded.pop(name, None)
            self._uids.pop(name, None)
        else:
            self._recorded[name] = _owner_of(record)
            self._uids[name] = record["metadata"].get("uid", "")

    def _see_unreadable(self, name: str, _namespace: str) -> None:
        """It is taken, and nobody's to release."""
        self._recorded[name] = None

    def _see_service(self, name: str, namespace: str, service: Object | None) -> None:
        if addresses := held_addresses(service):
            self._held[name, namespace] = addresses
        else:
            self._held.pop((name, namespace), None)

    async def _networks(self, family: str) -> list[IPv4Network | IPv6Network]:
        ranges = self._api.objects(NETWORKING, "servicecidrs")
        # With none that can be read, a list says why.
        ready = filter(_is_ready, await ranges.readable() or await ranges.list())
        cidrs = (cidr for each in ready for cidr in dig(each, "spec", "cidrs") or ())
        return [net for cidr in cidrs if family_of(cidr) == family and (net := parse_cidr(cidr))]

    def records(self, addresses: Iterable[str]) -> Records:
        return {address: self._uids.get(address, "") for address in addresses}

    async def take(
        self, wanted: str, family: str, owner: Owner, *, dry_run: bool, taken: Records | None = None
    ) -> str:
        """That address, or any of the family if it is empty.

        It is added to `taken`, even if this fails and it only may have been recorded.
        """
        networks = await self._networks(family)
        record = partial(self._record, owner, {} if taken is None else taken)
        if address := parse_ip(wanted):
            if not any(int(address) in _usable(network) for network in networks):
                ranges = ", ".join(map(str, networks))
                raise Unavailable(f"the provided IP is not in the valid range, which is {ranges}")
            name, patience = str(address), Patience()
            while not dry_run and (name in self._recorded or not await record(name)):
                if self._is_in_use(name) or not await patience.lasts():
                    raise Unavailable("provided IP is already allocated")
            return wanted
        for network in networks:
            reserved = min(max(16, network.num_addresses // 16), 256)
            for number in search_order(_usable(network), reserved):
                name = str(network[number - int(network[0])])
                if name not in self._recorded and (dry_run or await record(name)):
                    return name
        raise internal("failed to allocate a serviceIP: range is full")

    def _is_in_use(self, address: str) -> bool:
        """By a stored Service, or by whoever else made its record."""
        if owner := self._recorded.get(address):
            return address in self._held.get(owner, ())
        return address in self._recorded

    async def _record(self, owner: Owner, taken: Records, address: str) -> bool:
        labels = {"ipaddress.kubernetes.io/ip-family": family_of(address), _MANAGED_BY: _ALLOCATOR}
        parent = {"resource": "services", "name": owner[0], "namespace": owner[1]}
        record = {
            "apiVersion": f"{NETWORKING}/v1",
            "kind": "IPAddress",
            "metadata": {"name": address, "labels": labels},
            "spec": {"parentRef": parent},
        }
        taken[address] = ""
        try:
            stored = await self._api.objects(NETWORKING, "ipaddresses").create(record)
        except ApiError as error:
            if error.reason != "AlreadyExists":
                raise
            del taken[address]
            return False
        taken[address] = stored["metadata"]["uid"]
        return True

    async def release(
        self, addresses: Iterable[str], owner: Owner, before: str = "", uids: Records | None = None
    ) -> None:
        """Frees those that are recorded as this owner's (and were, at the time `before`)."""
        records = self._api.objects(NETWORKING, "ipaddresses")
        for address in addresses:
            try:
                record = await records.get(address)
            except Unreadable:
                continue
            if record is None or _owner_of(record) != owner:
                continue
            if not before or record["metadata"]["creationTimestamp"] < before:
                uid = (uids or {}).get(address) or record["metadata"]["uid"]
                options = {"preconditions": {"uid": uid}}
                try:
                    await records.delete(address, options=options)
                except ApiError as error:
                    # Gone already, or recorded anew by another write.
                    if error.code not in (404, 409):
                        raise

    async def repair(self) -> None:
        """Mends what the cache suggests is amiss, after asking etcd whether it really is."""
        services = self._api.objects("", "services")
        long_ago = timestamp(datetime.now(UTC) - _LONGEST_REQUEST)
        for address, owner in list(self._recorded.items()):
            suspect = owner and address not in self._held.get(owner, ())
            if owner and suspect:
                with alone(address):
                    if address not in held_addresses(await services.get(*owner)):
                        await self.release([address], owner, before=long_ago)
        for owner, addresses in list(self._held.items()):
            if missing := {each for each in addresses if each not in self._recorded}:
                with alone(f"{owner[1]}/{owner[0]}"):
                    for address in missing & held_addresses(await services.get(*owner)):
                        await self._record(owner, {}, address)
