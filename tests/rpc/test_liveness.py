"""A busy replica is told from one that is paused or cut off."""

import asyncio
import signal
import sys
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

from kubestage.api.errors import ApiError
from kubestage.local.ports import free_address
from kubestage.pb.user_pb2 import User
from kubestage.rpc.credentials import Credentials
from kubestage.rpc.peers import Peers
from tests.chaos.network import Network
from tests.rpc.replicas import ASK, CHANGE, FLOOD, until


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


class Scene:
    """The calls of a gateway to replicas that may be processes of their own."""

    def __init__(self, pki, stack):
        self._pki, self._stack = pki, stack

    async def process(self):
        address = free_address()
        command = (
            sys.executable,
            "-m",
            "tests.rpc.replicas",
            address,
            self._pki.stage_dir("authz"),
        )
        process = await asyncio.create_subprocess_exec(*command, cwd=Path(__file__).parents[2])
        self._stack.push_async_callback(process.wait)
        self._stack.callback(process.kill)
        return address, process

    async def caller(self, *addresses):
        keys = Credentials(self._pki.stage_dir("gateway"))
        peers = Peers("gateway", {"authz": ",".join(addresses)}, keys)
        self._stack.push_async_callback(peers.close)
        await until(lambda: peers.replicas("authz") == len(addresses))
        return peers


async def a_busy_one_keeps_its_calls_and_streams_and_gets_no_more(scene, other):
    address, _ = await scene.process()
    alone, choosing = await scene.caller(address), await scene.caller(address, other.address)
    stream = alone.stream(FLOOD, User())
    await anext(stream)
    write = asyncio.create_task(alone.call(CHANGE, User(name="block", uid="8.5")))
    pool = choosing._pool("authz")
    await until(lambda: pool.only and pool.only._address == other.address)
    assert {(await choosing.call(CHANGE, User())).name for _ in range(4)} == {other.address}
    assert (await write).name == address
    for _ in range(40):
        await anext(stream)
    await stream.aclose()
    await until(lambda: not pool.only)


async def a_paused_one_is_left(scene, other):
    address, process = await scene.process()
    alone, choosing = await scene.caller(address), await scene.caller(address, other.address)
    process.send_signal(signal.SIGSTOP)
    write = asyncio.create_task(alone.call(CHANGE, User()))
    reads = await asyncio.gather(*(choosing.call(ASK, User()) for _ in range(4)))
    assert {each.name for each in reads} == {other.address}
    with pytest.raises(ApiError, match="may or may not have run"):
        await write
    process.send_signal(signal.SIGCONT)
    await until(lambda: choosing.replicas("authz") == 2)


async def a_dead_connection_to_a_live_one_is_replaced(scene, other, network):
    peers = await scene.caller(await network.relay("authz", other.address))
    for link in network._links:
        link.flowing.clear()
    assert (await peers.call(ASK, User())).name == other.address


async def test_silent_replicas(pki, stack, connect):
    """Each case takes as long as a replica is waited for, so they run together."""
    scene, (_, other), network = Scene(pki, stack), await connect(), Network()
    stack.push_async_callback(network.close)
    async with asyncio.TaskGroup() as cases:
        cases.create_task(a_busy_one_keeps_its_calls_and_streams_and_gets_no_more(scene, other))
        cases.create_task(a_paused_one_is_left(scene, other))
        cases.create_task(a_dead_connection_to_a_live_one_is_replaced(scene, other, network))
