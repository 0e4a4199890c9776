"""A TCP relay on loopback, whose two directions can be held up."""

import asyncio
from contextlib import asynccontextmanager, suppress

from kubestage.local.ports import LOOPBACK, free_port


class Direction:
    def __init__(self):
        self.open = asyncio.Event()
        self.open.set()
        self.arrived = asyncio.Event()

    def hold(self):
        self.open.clear()
        self.arrived.clear()

    async def carry(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                self.arrived.set()
                await self.open.wait()
                writer.write(data)
                await writer.drain()
        writer.close()


class Relay:
    def __init__(self, url):
        self.port, self._far_port = free_port(), int(url.rpartition(":")[2])
        self.url = f"{url.rpartition(':')[0]}:{self.port}"
        self.requests, self.replies = Direction(), Direction()
        self.connecting_takes = 0.0
        self.connections = 0
        self._tasks = set()

    async def accept(self, reader, writer):
        self._tasks.add(asyncio.current_task())
        self.connections += 1
        writers = [writer]
        try:
            with suppress(OSError, asyncio.CancelledError):
                await asyncio.sleep(self.connecting_takes)
                far_reader, far_writer = await asyncio.open_connection(LOOPBACK, self._far_port)
                writers.append(far_writer)
                await asyncio.gather(
                    self.requests.carry(reader, far_writer), self.replies.carry(far_reader, writer)
                )
        finally:
            for each in writers:
                each.transport.abort()

    async def reset(self):
        """Breaks every connection, and drops what was held."""
        tasks, self._tasks = self._tasks, set()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks)
        self.requests.open.set()
        self.replies.open.set()


@asynccontextmanager
async def relay_to(url):
    relay = Relay(url)
    server = await asyncio.start_server(relay.accept, LOOPBACK, relay.port)
    try:
        yield relay
    finally:
        server.close()
        await relay.reset()
