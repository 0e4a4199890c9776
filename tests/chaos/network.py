"""TCP relays on loopback, which can cut one process off from all the others."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field

import psutil

from kubestage.local.ports import LOOPBACK, free_port


@dataclass(eq=False)
class _Link:
    owner: str  # the node that listens
    caller_port: int
    transports: list = field(default_factory=list)
    flowing: asyncio.Event = field(default_factory=asyncio.Event)
    carried: int = 0  # bytes


class Network:
    """A cut link holds its bytes and says nothing, as a lost route does."""

    def __init__(self):
        self._servers = []
        self._links = set()
        self._cut = None

    async def relay(self, owner, address):
        """Open a relay to a node's `host:port`, and return the address that others should dial."""
        port = free_port()

        async def accept(reader, writer):
            await self._carry(owner, int(address.rpartition(":")[2]), reader, writer)

        self._servers.append(await asyncio.start_server(accept, LOOPBACK, port))
        return f"{LOOPBACK}:{port}"

    def cut(self, owner, pid):
        """Stop what flows to the node's ports, and over the connections that it opened."""
        self._cut = owner, pid
        for link in self._severed(self._links):
            link.flowing.clear()

    def heal(self, *, reset):
        """With `reset` the cut connections break; without it, the held bytes arrive late."""
        self._cut = None
        for link in self._links:
            if reset and not link.flowing.is_set():
                _abort(link)
            link.flowing.set()

    def traffic(self, pid, owners):
        """Bytes carried so far on a process's open connections to some nodes."""
        ports = _ports_of(pid)
        links = (link for link in self._links if link.owner in owners)
        return sum(link.carried for link in links if link.caller_port in ports)

    async def close(self):
        for server in self._servers:
            server.close()
        for link in self._links:
            _abort(link)
            link.flowing.set()
        while self._links:
            await asyncio.sleep(0.01)

    def _severed(self, links):
        if self._cut is None:
            return []
        owner, ports = self._cut[0], _ports_of(self._cut[1])
        return [link for link in links if link.owner == owner or link.caller_port in ports]

    async def _carry(self, owner, port, reader, writer):
        link = _Link(owner, writer.get_extra_info("peername")[1], [writer.transport])
        self._links.add(link)
        try:
            if not self._severed([link]):
                link.flowing.set()
            await link.flowing.wait()
            far_reader, far_writer = await asyncio.open_connection(LOOPBACK, port)
            link.transports.append(far_writer.transport)
            await asyncio.gather(_pump(link, reader, far_writer), _pump(link, far_reader, writer))
        except OSError:
            pass
        finally:
            _abort(link)
            self._links.discard(link)


def _ports_of(pid):
    return {each.laddr.port for each in psutil.Process(pid).net_connections("tcp")}


async def _pump(link, reader, writer):
    with suppress(OSError):
        while data := await reader.read(1 << 16):
            await link.flowing.wait()
            writer.write(data)
            link.carried += len(data)
            await writer.drain()
    await link.flowing.wait()
    writer.close()


def _abort(link):
    for transport in link.transports:
        transport.abort()
