"""A server that speaks the kubelet's API, and runs commands as local processes."""

import asyncio
import json
import mmap
import zlib
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from subprocess import PIPE
from urllib.parse import parse_qs, urlsplit

from websockets.protocol import Protocol, Side, State
from websockets.utils import accept_key

from kubestage_aggregator_proxy.nodes import spdy
from tests.harness import manifest, program

NODE = "streaming-node"
CHUNK = 32 << 10


@cache
def _dictionary():
    """SPDY's preset for header compression, which Go's clients use, and so contain."""
    with (
        Path(program("kubectl")).open("rb") as file,
        mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as binary,
    ):
        start = binary.find(b"\0\0\0\7options\0\0\0\4head")
        return binary[start : start + 1423]


def _status(code):
    if not code:
        return json.dumps({"metadata": {}, "status": "Success"}).encode()
    details = {"causes": [{"reason": "ExitCode", "message": str(code)}]}
    failure = {"status": "Failure", "reason": "NonZeroExitCode", "details": details}
    return json.dumps(failure | {"metadata": {}, "message": f"exit code {code}"}).encode()


async def _pump(reader, send):
    while data := await reader.read(CHUNK):
        await send(data)


class SpdySession:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer
        self._packer, self._unpacker = spdy.HeaderPacker(), zlib.decompressobj(zdict=_dictionary())

    async def events(self):
        """(stream, headers) for a new stream; (stream, bytes) for data, empty at its end."""
        while frame := await spdy.read_frame(self.reader):
            if frame.kind == spdy.SYN_STREAM:
                block, texts = self._unpacker.decompress(frame.payload[10:])[4:], []
                while block:
                    size = int.from_bytes(block[:4])
                    texts.append(block[4 : 4 + size].decode())
                    block = block[4 + size :]
                self.writer.write(
                    spdy.control_frame(spdy.SYN_REPLY, frame.payload[:4] + self._packer.pack({}))
                )
                yield frame.stream, dict(zip(texts[::2], texts[1::2], strict=True))
            elif frame.kind == spdy.PING:
                self.writer.write(spdy.control_frame(spdy.PING, frame.payload))
            elif frame.kind == spdy.DATA:
                if frame.payload:
                    yield frame.stream, frame.payload
                if frame.flags & spdy.FIN:
                    yield frame.stream, b""

    def sender(self, stream):
        async def send(data):
            self.writer.write(spdy.data_frame(stream, data, 0 if data else spdy.FIN))
            await self.writer.drain()

        return send


async def _feed(writer, data):
    if data:
        writer.write(data)
        await writer.drain()
    else:
        writer.write_eof()


class Kubelet:
    def __init__(self):
        self.requests = []
        """The method, target and headers of each."""
        self.more_log = asyncio.Event()

    async def start(self, tls):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=tls)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def stop(self):
        self._server.close()

    async def continue_log(self):
        self.more_log.set()
        self.more_log.clear()

    async def _serve(self, reader, writer):
        with closing(writer), suppress(OSError, EOFError):
            line, *fields = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            method, target, _ = line.split()
            headers = {
                name.lower(): value for name, value in (f.split(": ", 1) for f in reversed(fields))
            }
            self.requests.append((method, target, headers))
            query = parse_qs(urlsplit(target).query)
            if target.startswith("/containerLogs/"):
                return await self._log(writer, query)
            if headers["upgrade"] == "websocket":
                return await self._exec_over_websocket(writer, headers, query)
            version = (
                "portforward.k8s.io" if target.startswith("/portForward/") else "v4.channel.k8s.io"
            )
            _switch(writer, "SPDY/3.1", f"X-Stream-Protocol-Version: {version}")
            session = SpdySession(reader, writer)
            return await (
                self._forward(session) if "port" in version else self._exec(session, query)
            )

    async def _log(self, writer, query):
        if "previous" in query:
            writer.write(
                b"HTTP/1.1 400 Bad Request\r\nContent-Length: 21\r\n"
                b"Connection: close\r\n\r\nno previous container"
            )
            return
        writer.write(
            b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n"
            b"6\r\nfirst\n\r\n"
        )
        if "follow" in query:
            await self.more_log.wait()
        writer.write(b"7\r\nsecond\n\r\n0\r\n\r\n")

    async def _exec(self, session, query):
        """Attach finds `cat` running."""
        expected = 1 + sum(key in query for key in ("input", "output", "error"))
        streams, events = {}, session.events()
        while len(streams) < expected:
            stream, event = await anext(events)
            streams[event["streamtype"]] = stream
        command = query.get("command", ["cat"])
        process = await asyncio.create_subprocess_exec(
            *command, stdin=PIPE, stdout=PIPE, stderr=PIPE
        )

        async def take_input():
            async for stream, data in events:
                if stream == streams.get("stdin"):
                    with suppress(OSError):
                        await _feed(process.stdin, data)

        reading = asyncio.create_task(take_input())
        outputs = [
            (getattr(process, name), streams[name])
            for name in ("stdout", "stderr")
            if name in streams
        ]
        await asyncio.gather(*(_pump(pipe, session.sender(stream)) for pipe, stream in outputs))
        await session.sender(streams["error"])(_status(await process.wait()))
        for stream in streams.values():
            await session.sender(stream)(b"")
        await asyncio.wait([reading], timeout=10)

    async def _exec_over_websocket(self, writer, headers, query):
        proof = f"Sec-WebSocket-Accept: {accept_key(headers['sec-websocket-key'])}"
        _switch(writer, "websocket", proof, "Sec-WebSocket-Protocol: v4.channel.k8s.io")
        process = await asyncio.create_subprocess_exec(*query["command"], stdout=PIPE)
        output, _ = await process.communicate()
        socket = Protocol(Side.SERVER, state=State.OPEN)
        socket.send_binary(b"\1" + output)
        socket.send_binary(b"\3" + _status(process.returncode))
        socket.send_close(1000)
        writer.write(b"".join(socket.data_to_send()))

    async def _forward(self, session):
        errors, writers, pumps = {}, {}, []

        async def answer(reader, stream, error_stream):
            await _pump(reader, session.sender(stream))
            for each in (stream, error_stream):
                await session.sender(each)(b"")

        async for stream, event in session.events():
            if isinstance(event, bytes):
                if stream in writers:
                    await _feed(writers[stream], event)
            elif event["streamtype"] == "error":
                errors[event["requestid"]] = stream
            else:
                reader, writers[stream] = await asyncio.open_connection(
                    "127.0.0.1", int(event["port"])
                )
                pumps.append(
                    asyncio.create_task(answer(reader, stream, errors[event["requestid"]]))
                )
        for writer in writers.values():
            writer.close()


def _switch(writer, protocol, *headers):
    lines = (
        "HTTP/1.1 101 Switching Protocols",
        "Connection: Upgrade",
        f"Upgrade: {protocol}",
        *headers,
    )
    writer.write("\r\n".join((*lines, "", "")).encode())


def pod(name, *containers, **spec):
    listed = [{"name": each, "image": "none"} for each in containers or ("main",)]
    return manifest("v1", "Pod", name, spec={"containers": listed, **spec})


@contextmanager
def pod_on(server, kubelet):
    """The namespace of a running pod `app`, on a node whose kubelet this is."""
    status = {
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet.port}},
    }
    server.create(manifest("v1", "Node", NODE, status=status))
    namespace = server.namespace()
    server.request(
        "POST", f"/api/v1/namespaces/{namespace}/serviceaccounts", {"metadata": {"name": "default"}}
    )
    app = pod("app", nodeName=NODE)
    app["spec"]["containers"][0]["stdin"] = True
    path = server.path(server.create(app, namespace))
    running = {
        "status": {
            "phase": "Running",
            "containerStatuses": [{"name": "main", "state": {"running": {}}}],
        }
    }
    server.request(
        "PATCH", f"{path}/status", running, content_type="application/merge-patch+json"
    ).ok()
    yield namespace
    server.request("DELETE", path, params={"gracePeriodSeconds": 0}).ok()
    server.request("DELETE", f"/api/v1/nodes/{NODE}").ok()
