"""Node ports. Those in use are a bitmap under one key, which replicas compare and swap."""

import asyncio
import base64
from collections import Counter
from collections.abc import Callable, Iterable, Set
from itertools import chain

import orjson

from kubestage import codec
from kubestage.api.errors import ApiError, internal
from kubestage.api.objects import Object
from kubestage_registry.api import Api
from kubestage_registry.flags.services import port_range
from kubestage_registry.kinds.services import shape
from kubestage_registry.kinds.services.findings import record_warning
from kubestage_registry.kinds.services.pools import Patience, Unavailable, search_order
from kubestage_registry.storage.collection import Change
from kubestage_registry.storage.entry import Entry

RANGES = "ranges"
_NAME = "servicenodeports"
_KEY = f"{RANGES}/{_NAME}"
# A port is taken a moment before its Service is stored, so one sighting proves no leak.
_SIGHTINGS_OF_A_LEAK = 3
_REPAIRER = "portallocator-repair-controller"

Tenures = dict[int, int]
"""Ports, each with the revision of the bitmap that it was taken from.

The bitmap names no owners, so this is what tells one holder of a port from the next.
"""


def _decode(data: bytes) -> set[int]:
    stored = orjson.loads(data) if data.startswith(b"{") else codec.from_protobuf(data)
    if not stored.get("range"):
        return set()
    bits = int.from_bytes(base64.b64decode(stored.get("data") or ""))
    first = port_range(stored["range"]).start
    return {first + offset for offset, bit in enumerate(f"{bits:b}"[::-1]) if bit == "1"}


def _ports_in(entry: Entry | None) -> set[int] | None:
    """None if there is no bitmap, or none that can be read."""
    if entry is None:
        return None
    try:
        return _decode(entry.data)
    except (ApiError, ValueError):
        if entry.home is not None:
            entry.home.note(entry.key, "it is not a bitmap of ports")
        return None


def _encode(used: Set[int], ports: range) -> bytes:
    bits = sum(1 << (port - ports.start) for port in used if port in ports)
    stored = {
        "kind": "RangeAllocation",
        "apiVersion": "v1",
        "metadata": {},
        "range": f"{ports[0]}-{ports[-1]}",
        "data": base64.b64encode(bits.to_bytes((bits.bit_length() + 7) // 8)).decode(),
    }
    return codec.to_protobuf(stored)


class Draft:
    """The ports in use, as one request would leave them."""

    def __init__(self, ports: range, used: set[int]) -> None:
        self._ports = ports
        self.used = used
        self.refused = 0
        """The port that was found to be in use."""

    def take(self, port: int) -> int:
        """That port, or any if it is 0."""
        ports = self._ports
        if not port:
            order = search_order(ports, reserved=min(max(16, len(ports) // 32), 128))
            if not (port := next((each for each in order if each not in self.used), 0)):
                raise internal("failed to allocate a nodePort: range is full")
        elif port not in ports:
            valid = f"The range of valid ports is {ports[0]}-{ports[-1]}"
            raise Unavailable(f"provided port is not in the valid range. {valid}")
        elif port in self.used:
            self.refused = port
            raise Unavailable("provided port is already allocated")
        self.used.add(port)
        return port


class NodePorts:
    def __init__(self, api: Api, ports: range) -> None:
        self._api = api
        self._ports = ports
        self._turn = asyncio.Lock()
        self._sightings: Counter[int] = Counter()
        self._tenures: Tenures = {}
        self._held: dict[tuple[str, str], set[int]] = {}
        api.storage.main.collection(RANGES).listeners.append(self._see_bitmap)
        api.follow("", "services", self._see_service)

    def _see_bitmap(self, change: Change) -> None:
        if change.key == _NAME:
            used = _ports_in(change.new) or set()
            base = change.old.revision if change.old else 0
            self._tenures = {port: self._tenures.get(port, base) for port in used}

    def _see_service(self, name: str, namespace: str, service: Object | None) -> None:
        if service and (ports := shape.held_ports(service["spec"])):
            self._held[name, namespace] = ports
        else:
            self._held.pop((name, namespace), None)

    def _is_held(self, port: int) -> bool:
        return any(port in ports for ports in self._held.values())

    def tenures(self, ports: Iterable[int]) -> Tenures:
        return {port: self._tenures[port] for port in ports if port in self._tenures}

    async def change(
        self, edit: Callable[[Draft], None], *, dry_run: bool = False, taken: Tenures | None = None
    ) -> None:
        """`edit` runs again whenever another replica wrote first.

        What it takes is added to `taken`, even if this fails and only may have been stored.
        """
        taken = {} if taken is None else taken
        async with self._turn:
            while True:
                entry = await self._api.storage.read(_KEY)
                stored, base = _ports_in(entry), entry.revision if entry else 0
                before = set(chain.from_iterable(self._held.values())) if stored is None else stored
                draft = Draft(self._ports, set(before))
                edit(draft)
                if dry_run or draft.used == stored:
                    return
                taken |= dict.fromkeys(draft.used - before, base)
                if await self._api.storage.write(_KEY, _encode(draft.used, self._ports), base):
                    return
                for port in draft.used - before:
                    del taken[port]

    async def take(self, pick: Callable[[Draft], None], taken: Tenures, *, dry_run: bool) -> None:
        patience, is_contested = Patience(), False

        def edit(draft: Draft) -> None:
            nonlocal is_contested
            try:
                pick(draft)
            finally:
                is_contested = draft.refused in self._tenures and not self._is_held(draft.refused)

        while True:
            try:
                return await self.change(edit, dry_run=dry_run, taken=taken)
            except ApiError as error:
                if not (error.code == 422 and is_contested and await patience.lasts()):
                    raise

    async def release(self, ports: Set[int], tenures: Tenures | None = None) -> None:
        """Frees those that have not changed hands, and that no stored Service holds."""
        tenures = tenures or self.tenures(ports)

        def free(draft: Draft) -> None:
            for port in ports:
                if self._tenures.get(port) == tenures.get(port) and not self._is_held(port):
                    draft.used.discard(port)

        if ports:
            await self.change(free)

    async def repair(self) -> None:
        """Records the ports that Services hold, and frees those that none has held for long."""
        services = await self._api.objects("", "services").list()
        held = {port for service in services for port in shape.held_ports(service["spec"])}
        earlier, unrecorded = self._sightings, set[int]()

        def mend(draft: Draft) -> None:
            nonlocal unrecorded
            self._sightings = Counter({port: earlier[port] + 1 for port in draft.used - held})
            # One that was released since the list was made must stay free.
            still_held = held.intersection(chain.from_iterable(self._held.values()))
            unrecorded = {port for port in still_held if port in self._ports} - draft.used
            leaked = {p for p, n in self._sightings.items() if n >= _SIGHTINGS_OF_A_LEAK}
            draft.used = (draft.used | unrecorded) - leaked

        await self.change(mend)
        seen = set[int]()
        for service in services:
            for port in sorted(shape.held_ports(service["spec"])):
                if finding := self._finding(port, seen, unrecorded):
                    await record_warning(self._api, service, _REPAIRER, *finding)
                seen.add(port)

    def _finding(self, port: int, seen: Set[int], unrecorded: Set[int]) -> tuple[str, str] | None:
        """The reason and the note of an Event for a Service that holds it."""
        again = "make the Service again"
        if port not in self._ports:
            valid = f"{self._ports[0]}-{self._ports[-1]}"
            return "PortOutOfRange", f"Port {port} is not within the port range {valid}: {again}"
        if port in seen:
            return "PortAlreadyAllocated", f"Port {port} belongs to another Service too: {again}"
        if port in unrecorded:
            return "PortNotAllocated", f"Port {port} was not recorded as in use, and now is"
        return None
