"""A TCP connection carried by a Konnectivity server, on a gRPC stream of its own."""

import asyncio
import secrets
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import grpc

from kubestage.pb.konnectivity_pb2 import Close, Data, Dial, Packet
from kubestage.tasks import detach
from kubestage.webhooks.failures import ProxyRefused

_PIECE = 32 << 10
_CLOSING_SECONDS = 10.0
_OPTIONS = [("grpc.default_authority", "localhost"), ("grpc.use_local_subchannel_pool", 1)]
_ENDED = (grpc.aio.BaseError, asyncio.InvalidStateError, OSError)


async def open_tunnel(
    path: str, address: str, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    """Returns once `address` has been reached, and joins it to the streams. Raises OSError."""
    channel = grpc.aio.insecure_channel(f"unix:{quote(path)}", _OPTIONS)
    method: Any = channel.stream_stream(
        "/ProxyService/Proxy", Packet.SerializeToString, Packet.FromString
    )
    try:
        connection = await _dial(call := method(), address)
    except BaseException:
        detach(channel.close())
        raise
    detach(_carry(channel, call, connection, reader, writer))


async def _dial(call: Any, address: str) -> int:
    dial = Dial(protocol="tcp", address=address, ticket=secrets.randbits(63))
    # If the stream has failed, reading says why.
    with suppress(*_ENDED):
        await call.write(Packet(type=Packet.DIAL, dial=dial))
    try:
        answer = await call.read()
    except grpc.aio.AioRpcError as error:
        raise ProxyRefused(f"the Konnectivity server failed: {error.details()}") from None
    if not isinstance(answer, Packet) or answer.type != Packet.DIALLED:
        raise ProxyRefused("the Konnectivity server gave up the call")
    if answer.dialled.error:
        raise ProxyRefused(f"the Konnectivity server says: {answer.dialled.error}")
    return answer.dialled.connection


async def _carry(
    channel: grpc.aio.Channel,
    call: Any,
    connection: int,
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
) -> None:
    async def send() -> None:
        with suppress(*_ENDED):
            while data := await reader.read(_PIECE):
                await call.write(
                    Packet(type=Packet.DATA, data=Data(connection=connection, data=data))
                )
        with suppress(*_ENDED):
            await call.write(Packet(type=Packet.CLOSE, close=Close(connection=connection)))
        closing.reschedule(asyncio.get_running_loop().time() + _CLOSING_SECONDS)

    closing = asyncio.timeout(None)
    sending = detach(send())
    try:
        with suppress(*_ENDED):
            async with closing:
                while (
                    isinstance(packet := await call.read(), Packet) and packet.type != Packet.CLOSED
                ):
                    if not writer.is_closing():
                        writer.write(packet.data.data)
                        await writer.drain()
    finally:
        sending.cancel()
        writer.close()
        await channel.close()
