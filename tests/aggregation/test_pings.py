"""Quiet connections are probed, and a kubelet's own pings cannot fill the proxy's memory."""

import asyncio
import socket
from pathlib import Path

from kubestage.pb.proxy_pb2 import Outbound
from kubestage_aggregator_proxy.caller import Caller
from kubestage_aggregator_proxy.egress import Egress
from kubestage_aggregator_proxy.nodes import spdy, websocket
from kubestage_aggregator_proxy.upstream import Reply, Target, Upstream
from tests.harness import eventually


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


async def test_tcp_keepalive_is_set_towards_a_server():
    server = await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1", 0)
    async with server:
        target = Target(*server.sockets[0].getsockname(), None)
        _, writer = await Upstream(Egress())._connect(target)
        assert writer.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        writer.close()


def test_tcp_keepalive_is_set_towards_clients(kubestage):
    port = int(kubestage.url.rpartition(":")[2])
    with kubestage.client() as client:
        _, own = client.get("/version").extensions["network_stream"].get_extra_info("client_addr")

        def running_timer():
            rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines())
            ends = (f"{port:04X}", f"{own:04X}")
            return next(row[5][:2] for row in rows if (row[1][-4:], row[2][-4:]) == ends)

        eventually(lambda: running_timer() == "02", timeout=10, what="the keepalive timer")
