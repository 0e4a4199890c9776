"""Calls between stages, over real gRPC with mutual TLS."""

import asyncio
from contextlib import aclosing, nullcontext

import pytest

from kubestage import notes
from kubestage.api.errors import ApiError, bad_request
from kubestage.pb import batch_pb2
from kubestage.pb.user_pb2 import User
from kubestage.rpc import calling, set_deadline
from kubestage.rpc.credentials import Credentials
from kubestage.rpc.peers import Peers
from kubestage.rpc.wire import WINDOW
from tests.rpc.replicas import ASK, BATCHED_COUNT, CHANGE, COUNT, ECHO, FLOOD, SPELL, Replica, until


async def held(peers, method, replicas):
    """A call that is waiting in a replica, and that replica."""
    call = asyncio.create_task(peers.call(method, User(name="wait")))
    while not (busy := [each for each in replicas if not each.received.empty()]):
        await asyncio.sleep(0.01)
    return call, busy[0]


async def test_a_call_carries_its_caller_and_deadline_there_and_its_notes_back(connect):
    peers, _ = await connect()
    gathered = notes.begin()
    set_deadline(500)
    reply = await peers.call(ASK, User())
    assert (reply.uid, gathered.warnings) == ("gateway", ["noted"])
    assert 400 < float(reply.groups[0]) <= 500


@pytest.mark.parametrize(("name", "code"), [("refuse", 400), ("crash", 500)])
async def test_a_failure_is_a_status_that_quotes_no_data(connect, name, code):
    peers, _ = await connect()
    with pytest.raises(ApiError) as raised:
        await peers.call(ASK, User(name=name))
    assert raised.value.code == code
    assert "secret" not in raised.value.message


@pytest.mark.parametrize("method", [COUNT, BATCHED_COUNT])
async def test_a_stream_brings_notes_replies_and_its_failure(connect, method):
    peers, _ = await connect()
    gathered = notes.begin()
    async with aclosing(peers.stream(method, User())) as replies:
        assert ((await anext(replies)).name, gathered.warnings) == ("1", ["noted"])
        with pytest.raises(ApiError, match="no more"):
            await anext(replies)


@pytest.mark.parametrize(
    "sizes", [[], [0], [1, 2, 3], [1, 400_000], [150_000] * 9, [900_000, 0, 1]]
)
async def test_a_batched_stream_is_whole_and_opens_no_call_of_its_own(connect, monkeypatch, sizes):
    peers, _ = await connect()
    monkeypatch.delattr("kubestage.rpc.calling.replies")
    sent = [chr(65 + index) * size for index, size in enumerate(sizes)]
    assert [reply.name async for reply in peers.stream(SPELL, User(groups=sent))] == sent


async def test_a_batched_stream_outlasts_a_drain_and_fails_when_its_replica_is_lost(connect):
    peers, replica = await connect()
    # Longer than what is read here and the piece that is fetched ahead of it.
    async with aclosing(peers.stream(SPELL, User(groups=["x" * 400_000] * 30))) as replies:
        await anext(replies)
        await replica.server.set_state(batch_pb2.DRAINING)
        await until(lambda: not peers.replicas("authz"))
        for _ in range(4):
            await anext(replies)
        await replica.server.drain(0)
        with pytest.raises(ApiError, match="the authz stage is not available"):
            async for _ in replies:
                pass


async def test_a_stage_that_may_not_call_is_refused(connect):
    peers, replica = await connect(stage="authn")
    with pytest.raises(ApiError, match="the authn stage may not call"):
        await peers.call(ASK, User())
    assert replica.received.empty()


async def test_a_call_that_times_out_is_cancelled_and_holds_up_no_other(connect):
    peers, replica = await connect()
    set_deadline(1)
    call, _ = await held(peers, ASK, [replica])
    set_deadline(None)
    assert (await peers.call(ASK, User())).name == replica.address
    with pytest.raises(ApiError) as raised:
        await call
    assert raised.value.code == 504
    await replica.cancelled.wait()


async def test_calls_go_to_the_least_loaded_replica(connect):
    peers, *replicas = await connect(2)
    call, busy = await held(peers, ASK, replicas)
    assert busy.address not in {(await peers.call(ASK, User())).name for _ in range(4)}
    busy.released.set()
    await call


async def test_a_read_moves_to_another_replica_when_its_own_is_lost(connect):
    peers, *replicas = await connect(2)
    call, lost = await held(peers, ASK, replicas)
    (other,) = set(replicas) - {lost}
    other.released.set()
    await lost.server.drain(0)
    assert (await call).name == other.address


async def test_a_write_that_may_have_run_is_never_sent_again(connect):
    peers, *replicas = await connect(2)
    call, lost = await held(peers, CHANGE, replicas)
    await lost.server.drain(0)
    with pytest.raises(ApiError, match="may or may not have run") as raised:
        await call
    assert (raised.value.code, raised.value.retry_after) == (503, 0)
    assert sum(each.received.qsize() for each in replicas) == 1


async def test_a_draining_replica_finishes_its_calls_and_gets_no_more(connect):
    peers, *replicas = await connect(2)
    call, leaving = await held(peers, CHANGE, replicas)
    draining = asyncio.create_task(leaving.server.drain(60))
    while peers.replicas("authz") > 1:
        await asyncio.sleep(0.01)
    replies = await asyncio.gather(*(peers.call(CHANGE, User()) for _ in range(8)))
    assert leaving.address not in {reply.name for reply in replies}
    leaving.released.set()
    assert (await call).name == leaving.address
    await draining


async def test_a_draining_replica_waits_for_a_stream_that_is_still_on_its_way(connect, monkeypatch):
    peers, replica = await connect()
    begun, replies = asyncio.Event(), calling.replies

    async def delayed(*arguments):
        begun.set()
        await until(lambda: not peers.replicas("authz"))
        await asyncio.sleep(0.3)  # A replica that did not wait would have stopped by now.
        async for reply in replies(*arguments):
            yield reply

    async def echoed():
        async def requests():
            yield User(name="enough")

        return [reply.name async for reply in peers.duplex(ECHO, requests())]

    monkeypatch.setattr(calling, "replies", delayed)
    call = asyncio.create_task(echoed())
    await begun.wait()
    await replica.server.drain(60)
    assert await call == ["enough"]


async def test_messages_larger_than_the_window_pass_both_ways(connect):
    peers, _ = await connect()
    sent = [User(name=str(number) * 3_000_000) for number in range(3)]

    async def requests():
        for each in sent:
            yield each

    assert [reply async for reply in peers.duplex(ECHO, requests())] == sent


@pytest.mark.parametrize("name", ["enough", "refuse"])
async def test_a_handler_may_end_while_its_caller_is_still_sending(connect, name):
    peers, _ = await connect()

    async def endless():
        while True:
            yield User(name=name, uid="x" * 300_000)

    for _ in range(30):
        ending = pytest.raises(ApiError, match="no more") if name == "refuse" else nullcontext()
        replies = []
        with ending:
            async for reply in peers.duplex(ECHO, endless()):
                replies.append(reply.name)
        assert replies == [name]


async def test_requests_that_break_off_fail_their_call(connect):
    peers, _ = await connect()

    async def broken():
        yield User()
        raise bad_request("the body broke off")

    with pytest.raises(ApiError, match="broke off"):
        async for _ in peers.duplex(ECHO, broken()):
            pass


async def test_a_burst_of_streams_is_served_whole(connect):
    peers, _ = await connect()

    async def first():
        async with aclosing(peers.stream(COUNT, User())) as replies:
            return (await anext(replies)).name

    assert await asyncio.gather(*(first() for _ in range(2000))) == ["1"] * 2000


async def test_a_stream_that_is_not_read_holds_up_no_call_and_stops_with_its_reader(connect):
    peers, replica = await connect()
    async with aclosing(peers.stream(FLOOD, User())) as replies:
        await anext(replies)
        for _ in range(200):
            await peers.call(ASK, User())
        assert replica.flooded < 3 * WINDOW
    await replica.cancelled.wait()


async def test_a_replica_must_prove_its_stage(pki):
    impostor = Replica()
    await impostor.server.start(impostor.address, Credentials(pki.stage_dir("authn")))
    await impostor.server.set_state(batch_pb2.SERVING)
    peers = Peers("gateway", {"authz": impostor.address}, Credentials(pki.stage_dir("gateway")))
    with pytest.raises(ApiError, match="the authz stage is not available"):
        await peers.call(ASK, User())
    await peers.close()
    await impostor.server.drain(0)
