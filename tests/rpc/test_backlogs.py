"""What waits between stages is bounded, and what is large holds up nothing small."""

import asyncio
from contextlib import AsyncExitStack, aclosing

import pytest

from kubestage.pb.batch_pb2 import Calls, Results
from kubestage.pb.user_pb2 import User
from kubestage.rpc import wire
from kubestage.rpc.credentials import Credentials
from kubestage.rpc.direct import Direct, Switchboard
from kubestage.rpc.exchange import LARGE_PIECES, PIECE
from kubestage.rpc.watched import StageChannel
from tests.rpc.replicas import ASK, BATCHED_FLOOD, CHANGE, FETCH, MEGABYTE, Replica, until


@pytest.fixture(params=["grpc", "direct"])
async def either(request, connect):
    if request.param == "grpc":
        return await connect()
    replica, switchboard = Replica(), Switchboard()
    switchboard.join(replica.handlers)
    return Direct("gateway", switchboard), replica


@pytest.fixture
async def deaf(connect, pki):
    """A caller that sends calls and reads nothing yet, beside an ordinary one."""
    peers, replica = await connect()
    channel = StageChannel(replica.address, "authz", Credentials(pki.stage_dir("gateway")))
    stream = channel.grpc.stream_stream(wire.EXCHANGE)(metadata=(wire.CONTRACT,))
    yield stream, peers, replica
    await channel.grpc.close()


def calls(method, ids, request, seconds=600):
    each = {"method": method.path, "request": request.SerializeToString()}
    made = [{"id": number, "timeout_seconds": seconds, **each} for number in ids]
    return Calls(calls=made).SerializeToString()


async def results(stream, count):
    found = []
    while len(found) < count:
        found += Results.FromString(await stream.read()).results
    return found


async def small_calls(peers, count=50):
    for _ in range(count):
        await peers.call(ASK, User())


@pytest.mark.parametrize(
    ("method", "sent"),
    [(FETCH, User()), (FETCH, User(name="unannounced")), (CHANGE, User(uid=MEGABYTE))],
    ids=["replies", "unannounced replies", "requests"],
)
async def test_a_small_call_overtakes_large_ones(connect, method, sent):
    peers, _ = await connect()
    large = [asyncio.create_task(peers.call(method, sent)) for _ in range(30)]
    await asyncio.wait(large, return_when=asyncio.FIRST_COMPLETED)
    await peers.call(ASK, User())
    assert sum(each.done() for each in large) < 20
    await asyncio.gather(*large)


async def test_large_replies_are_made_one_at_each_turn_of_the_loop(either):
    transport, replica = either
    large = asyncio.gather(*(transport.call(FETCH, User()) for _ in range(10)))
    while (before := replica.fetched) < 10:
        await asyncio.sleep(0)
        assert replica.fetched <= before + 1
    await large


async def test_replies_are_not_made_for_a_caller_that_does_not_read(deaf):
    stream, peers, replica = deaf
    await stream.write(calls(FETCH, range(1, 41), User()))
    await until(lambda: replica.fetched)
    await small_calls(peers)
    assert replica.fetched < 10
    assert (await peers.call(FETCH, User())).name == MEGABYTE
    assert {each.id for each in await results(stream, 40)} == set(range(1, 41))


async def test_calls_are_not_taken_from_a_caller_that_leaves_too_much_unread(deaf):
    stream, peers, replica = deaf
    for number in range(1, 61):
        await stream.write(calls(FETCH, [number], User(name="unannounced")))
        await small_calls(peers, 1)
    await small_calls(peers)
    assert replica.fetched < 45
    assert len(await results(stream, 60)) == 60


async def test_a_stream_that_is_not_read_holds_one_piece_and_stops_with_its_reader(either):
    transport, replica = either
    async with AsyncExitStack() as stack:
        for _ in range(20):
            replies = transport.stream(BATCHED_FLOOD, User())
            await anext(await stack.enter_async_context(aclosing(replies)))
        await small_calls(transport)
        assert replica.flooded <= 20 * (PIECE + 100_000)
    await replica.cancelled.wait()


async def test_a_stream_that_is_read_and_then_left_is_at_most_two_pieces_ahead(connect):
    peers, replica = await connect()
    read = 0
    async with aclosing(peers.stream(BATCHED_FLOOD, User())) as replies:
        # Into the fourth piece, which is the first of the largest size.
        while read < 8 * PIECE:
            read += (await anext(replies)).ByteSize()
        await until(lambda: replica.flooded - read > LARGE_PIECES)
        await small_calls(peers)
        assert replica.flooded - read <= 2 * (LARGE_PIECES + 100_100)


async def next_piece(stream, call_id):
    await stream.write(Calls(wanted=[call_id]).SerializeToString())
    (result,) = await results(stream, 1)
    return sum(map(len, result.replies))


async def test_a_stream_that_is_read_gets_larger_pieces_until_others_need_the_room(deaf):
    stream, _, _ = deaf
    await stream.write(calls(BATCHED_FLOOD, [1], User()))
    await results(stream, 1)
    sizes = [await next_piece(stream, 1) for _ in range(4)]
    expected = [2 * PIECE, 4 * PIECE, LARGE_PIECES, LARGE_PIECES]
    assert sizes == pytest.approx(expected, abs=100_100)

    await stream.write(calls(BATCHED_FLOOD, range(2, 9), User()))
    await results(stream, 7)
    assert await next_piece(stream, 1) == pytest.approx(PIECE, abs=100_100)
    await stream.write(Calls(cancelled=range(2, 9)).SerializeToString())
    assert max([await next_piece(stream, 1) for _ in range(4)]) > LARGE_PIECES


async def test_a_call_that_is_given_up_before_it_leaves_is_never_sent(connect):
    peers, replica = await connect()
    writes = [asyncio.create_task(peers.call(CHANGE, User(uid=MEGABYTE))) for _ in range(20)]
    await asyncio.sleep(0)
    for write in writes[1:-1]:
        write.cancel()
    await writes[-1]
    assert sum(each.ByteSize() > 0 for each in drained(replica.received)) == 2


def drained(queue):
    return [queue.get_nowait() for _ in range(queue.qsize())]


async def test_a_handler_stops_at_its_deadline_though_its_caller_says_nothing(deaf):
    stream, _, replica = deaf
    await stream.write(calls(ASK, [1], User(name="wait"), seconds=0.1))
    await until(replica.cancelled.is_set)
    assert [each.outcome.status.code for each in await results(stream, 1)] == [504]


async def test_a_handler_stops_when_its_call_is_given_up(either):
    transport, replica = either
    call = asyncio.create_task(transport.call(CHANGE, User(name="wait")))
    await replica.received.get()
    call.cancel()
    await until(replica.cancelled.is_set)


async def test_a_handler_stops_when_its_caller_has_gone(deaf):
    stream, _, replica = deaf
    await stream.write(calls(ASK, [1], User(name="wait")))
    await replica.received.get()
    stream.cancel()
    await until(replica.cancelled.is_set)
