"""A kubelet that sends pings and reads nothing cannot fill the proxy's memory."""

import asyncio
import socket

from kubestage.pb.proxy_pb2 import Outbound
from kubestage_aggregator_proxy.caller import Caller
from kubestage_aggregator_proxy.nodes import spdy, websocket
from kubestage_aggregator_proxy.upstream import Reply


async def test_answers_to_pings_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(websocket, "_MOST_UNSENT", 10_000, raising=False)
    ours, kubelets = socket.socketpair()
    ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
    reader, writer = await asyncio.open_connection(sock=ours)
    _, kubelet = await asyncio.open_connection(sock=kubelets)
    kubelet.transport.pause_reading()
    kubelet.write(spdy.control_frame(spdy.PING, bytes(4)) * 10_000)
    kubelet.write_eof()

    first = Outbound()
    first.head.fields.add(name=b"sec-websocket-key", value=b"key")
    client = websocket.WebSocket(Caller(first, following=None))
    await websocket.Translation(client, Reply((reader, writer)), "").run()

    assert 10_000 <= writer.transport.get_write_buffer_size() < 11_000
    writer.transport.abort()
    kubelet.transport.abort()
