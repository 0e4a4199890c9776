"""Node ports. Those in use are a bitmap under one key, which replicas compare and swap."""

import asyncio
import base64
from collections import Counter
from collections.abc import Callable, Set

from kubestage import codec
from kubestage.api.errors import internal
from kubestage_registry.api import Api
from kubestage_registry.flags.services import port_range
from kubestage_registry.kinds.services import shape
from kubestage_registry.kinds.services.pools import Unavailable, search_order

_KEY = "ranges/servicenodeports"
# A port is taken a moment before its Service is stored, so one sighting proves no leak.
_SIGHTINGS_OF_A_LEAK = 3


def _decode(data: bytes) -> set[int]:
    stored = codec.from_protobuf(data)
    if not stored.get("range"):
        return set()
    bits = int.from_bytes(base64.b64decode(stored.get("data") or ""))
    first = port_range(stored["range"]).start
    return {first + offset for offset, bit in enumerate(f"{bits:b}"[::-1]) if bit == "1"}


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
            raise Unavailable("provided port is already allocated")
        self.used.add(port)
        return port


class NodePorts:
    def __init__(self, api: Api, ports: range) -> None:
        self._api = api
        self._ports = ports
        self._turn = asyncio.Lock()
        self._sightings: Counter[int] = Counter()

    async def change(self, edit: Callable[[Draft], None], *, dry_run: bool = False) -> None:
        """`edit` runs again whenever another replica wrote first."""
        async with self._turn:
            while True:
                entry = await self._api.storage.read(_KEY)
                before = _decode(entry.data) if entry else set()
                draft = Draft(self._ports, set(before))
                edit(draft)
                if dry_run or (entry and draft.used == before):
                    return
                data = _encode(draft.used, self._ports)
                if await self._api.storage.write(_KEY, data, entry.revision if entry else 0):
                    return

    async def release(self, ports: Set[int]) -> None:
        if ports:
            await self.change(lambda draft: draft.used.difference_update(ports))

    async def repair(self) -> None:
        """Records the ports that Services hold, and frees those that none has held for long."""
        services = await self._api.objects("", "services").list()
        held = {port for service in services for port in shape.held_ports(service["spec"])}
        earlier = self._sightings

        def mend(draft: Draft) -> None:
            self._sightings = Counter({port: earlier[port] + 1 for port in draft.used - held})
            draft.used |= {port for port in held if port in self._ports}
            draft.used -= {p for p, n in self._sightings.items() if n >= _SIGHTINGS_OF_A_LEAK}

        await self.change(mend)
