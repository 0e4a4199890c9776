"""A watch over a WebSocket, as browsers ask for one: each event is one message."""

import asyncio
from collections.abc import Iterator
from functools import partial

from websockets.frames import CloseCode
from websockets.protocol import Protocol, Side, State
from websockets.utils import accept_key

from kubestage import codec
from kubestage.api.errors import ApiError, bad_request
from kubestage.tasks import log_failure
from kubestage_gateway.request import Request
from kubestage_gateway.watch import Watcher


def _binary_events(frames: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(frames):
        end = start + 4 + int.from_bytes(frames[start : start + 4])
        yield frames[start + 4 : end]
        start = end


async def watch_over_websocket(request: Request, watcher: Watcher) -> None:
    http, socket = request.http, Protocol(Side.SERVER, state=State.OPEN)
    binary = watcher.content_type.startswith(codec.PROTOBUF)

    async def flush() -> None:
        await http.send(b"".join(socket.data_to_send()))

    async def send(frames: bytes) -> None:
        if socket.state is State.OPEN:
            for event in _binary_events(frames) if binary else frames.splitlines(keepends=True):
                (socket.send_binary if binary else socket.send_text)(event)
            await flush()

    async def listen() -> None:
        while socket.state is State.OPEN and (data := await http.read()):
            socket.receive_data(data)
            socket.events_received()
            await flush()

    if not (key := http.header(b"sec-websocket-key")):
        raise bad_request("a WebSocket request needs a Sec-WebSocket-Key header")
    request.reply_headers += [
        (b"connection", b"Upgrade"),
        (b"upgrade", b"websocket"),
        (b"sec-websocket-accept", accept_key(key).encode()),
    ]
    if offered := http.headers.get(b"sec-websocket-protocol"):
        request.reply_headers.append((b"sec-websocket-protocol", offered.partition(b",")[0]))
    await request.start(101, "")
    listening = asyncio.create_task(listen())
    listening.add_done_callback(partial(log_failure, expected=(ApiError, OSError)))
    listening.add_done_callback(lambda _: watcher.close())
    try:
        await watcher.run(send)
    finally:
        listening.cancel()
    if socket.state is State.OPEN:
        socket.send_close(CloseCode.NORMAL_CLOSURE)
        await flush()
