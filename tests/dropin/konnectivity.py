"""A Konnectivity server on a Unix socket, which takes every address to one local port."""

import asyncio
import itertools
import tempfile
from contextlib import asynccontextmanager

import grpc

from kubestage.pb.konnectivity_pb2 import Closed, Data, Dialled, Packet


class Konnectivity:
    def __init__(self, folder):
        self.grpc_path, self.http_path = f"{folder}/grpc", f"{folder}/http"
        self.port = None
        self.dialled = []
        """The protocol and the address of each call."""
        self._numbers = itertools.count(1)

    async def proxy(self, packets, context):
        dial, number = (await context.read()).dial, next(self._numbers)
        self.dialled.append(("GRPC", dial.address))
        if "unreachable" in dial.address:
            refusal = Dialled(ticket=dial.ticket, error="no agent")
            return await context.write(Packet(type=Packet.DIALLED, dialled=refusal))
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        answer = Dialled(ticket=dial.ticket, connection=number)
        await context.write(Packet(type=Packet.DIALLED, dialled=answer))

        async def take():
            while (packet := await context.read()) and packet.type == Packet.DATA:
                writer.write(packet.data.data)
            writer.close()

        taking = asyncio.create_task(take())
        while data := await reader.read(1 << 15):
            await context.write(Packet(type=Packet.DATA, data=Data(connection=number, data=data)))
        await context.write(Packet(type=Packet.CLOSED, closed=Closed(connection=number)))
        return taking.cancel() and None

    async def connect(self, from_client, to_client):
        head = await from_client.readuntil(b"\r\n\r\n")
        self.dialled.append(("HTTPConnect", head.split()[1].decode()))
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self.port)
        to_client.write(b"HTTP/1.1 200 OK\r\n\r\n")

        async def pour(reader, writer):
            while data := await reader.read(1 << 15):
                writer.write(data)
            writer.close()

        pouring = pour(from_client, to_server), pour(from_server, to_client)
        await asyncio.gather(*pouring, return_exceptions=True)


@asynccontextmanager
async def serving_konnectivity():
    # A socket's path must be shorter than pytest's are.
    with tempfile.TemporaryDirectory() as folder:
        proxy, server = Konnectivity(folder), grpc.aio.server()
        handler = grpc.stream_stream_rpc_method_handler(
            proxy.proxy, Packet.FromString, Packet.SerializeToString
        )
        server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler("ProxyService", {"Proxy": handler})]
        )
        server.add_insecure_port(f"unix:{proxy.grpc_path}")
        await server.start()
        http = await asyncio.start_unix_server(proxy.connect, proxy.http_path)
        try:
            yield proxy
        finally:
            http.close()
            await server.stop(0)
