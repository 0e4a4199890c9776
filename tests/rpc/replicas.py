"""A stage for tests to call. As a program, it serves on an address with a folder of keys."""

import asyncio
import sys
import time
from pathlib import Path

from kubestage import notes
from kubestage.api.errors import bad_request
from kubestage.local.ports import free_address
from kubestage.pb import batch_pb2
from kubestage.pb.user_pb2 import User
from kubestage.rpc import Duplex, Stream, Unary, caller, make_room, time_left
from kubestage.rpc.credentials import Credentials
from kubestage.rpc.handlers import Handlers
from kubestage.rpc.server import Server
from kubestage.telemetry.tracing import Tracing

ASK = Unary("authz", "Test/Ask", User, User, ("gateway",))
CHANGE = Unary("authz", "Test/Change", User, User, ("gateway",), retry=False)
COUNT = Stream("authz", "Test/Count", User, User, ("gateway",))
FLOOD = Stream("authz", "Test/Flood", User, User, ("gateway",))
BATCHED_COUNT = Stream("authz", "Test/BatchedCount", User, User, ("gateway",), batched=True)
BATCHED_FLOOD = Stream("authz", "Test/BatchedFlood", User, User, ("gateway",), batched=True)
SPELL = Stream("authz", "Test/Spell", User, User, ("gateway",), batched=True)
FETCH = Unary("authz", "Test/Fetch", User, User, ("gateway",))
MEGABYTE = "x" * (1 << 20)
ECHO = Duplex("authz", "Test/Echo", User, User, ("gateway",))


class Replica:
    """Answers with its own address. What it does first depends on the request's name."""

    def __init__(self):
        self.address = free_address()
        self.received = asyncio.Queue()
        self.released = asyncio.Event()
        self.cancelled = asyncio.Event()
        handlers = Handlers("authz", Tracing("authz"))
        for method, handler in ((ASK, self.answer), (CHANGE, self.answer), (COUNT, self.count)):
            handlers.add(method, handler)
        handlers.add(FLOOD, self.flood)
        handlers.add(ECHO, self.echo)
        handlers.add(BATCHED_COUNT, self.count)
        handlers.add(BATCHED_FLOOD, self.flood)
        handlers.add(SPELL, self.spell)
        handlers.add(FETCH, self.fetch)
        self.handlers = handlers
        self.fetched = 0
        self.flooded = 0
        self.server = Server(handlers)

    async def answer(self, request):
        self.received.put_nowait(request)
        notes.warn("noted")
        if request.name == "refuse":
            raise bad_request("no")
        if request.name == "crash":
            raise KeyError("a secret")
        if request.name == "block":
            time.sleep(float(request.uid))
        if request.name == "wait":
            try:
                await self.released.wait()
            except asyncio.CancelledError:
                self.cancelled.set()
                raise
        return User(name=self.address, uid=caller(), groups=[str(time_left())])

    async def count(self, request):
        notes.warn("noted")
        yield User(name="1")
        raise bad_request("no more")

    async def spell(self, request):
        for group in request.groups:
            yield User(name=group)

    async def fetch(self, request):
        if request.name != "unannounced":
            await make_room(len(MEGABYTE))
        self.fetched += 1
        return User(name=MEGABYTE)

    async def flood(self, request):
        try:
            while True:
                self.flooded += 100_000
                yield User(name="x" * 100_000)
        finally:
            self.cancelled.set()

    async def echo(self, requests):
        async for request in requests:
            yield request
            if request.name == "enough":
                return
            if request.name == "refuse":
                raise bad_request("no more")


async def until(condition):
    async with asyncio.timeout(120):
        while not condition():
            await asyncio.sleep(0.01)


async def _serve(address, keys):
    replica = Replica()
    replica.address = address
    await replica.server.start(address, Credentials(Path(keys)))
    await replica.server.set_state(batch_pb2.SERVING)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_serve(*sys.argv[1:]))
