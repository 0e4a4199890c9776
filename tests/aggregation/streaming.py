"""The serving end of exec, attach and port-forward over SPDY, as a node has it."""

import asyncio
import json
import mmap
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from kubestage_aggregator_proxy.nodes import spdy

CHUNK = 32 << 10


@cache
def _dictionary(kubectl):
    """SPDY's preset for header compression, which Go's clients use, and so contain."""
    with (
        Path(kubectl).open("rb") as file,
        mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as binary,
    ):
        start = binary.find(b"\0\0\0\7options\0\0\0\4head")
        return binary[start : start + 1423]


def verdict(code):
    if not code:
        return json.dumps({"metadata": {}, "status": "Success"}).encode()
    details = {"causes": [{"reason": "ExitCode", "message": str(code)}]}
    failure = {"status": "Failure", "reason": "NonZeroExitCode", "details": details}
    return json.dumps(failure | {"metadata": {}, "message": f"exit code {code}"}).encode()


async def _pump(reader, send):
    while data := await reader.read(CHUNK):
        await send(data)


class SpdySession:
    def __init__(self, reader, writer, kubectl, idle_limit=None):
        self.reader, self.writer, self._idle_limit = reader, writer, idle_limit
        self._packer, self._unpacker = (
            spdy.HeaderPacker(),
            zlib.decompressobj(zdict=_dictionary(kubectl)),
        )

    async def events(self):
        """(stream, headers) for a new stream; (stream, bytes) for data, empty at its end."""
        while frame := await self._next_frame():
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

    async def _next_frame(self):
        try:
            return await asyncio.wait_for(spdy.read_frame(self.reader), self._idle_limit)
        except TimeoutError:
            self.writer.close()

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


async def serve_process(session, count, start):
    """Waits for `count` streams beside the verdict's, and joins them to what `start` gives."""
    streams, events = {}, session.events()
    while len(streams) <= count:
        stream, event = await anext(events)
        streams[event["streamtype"]] = stream
    process = await start()

    async def take_input():
        async for stream, data in events:
            if stream == streams.get("stdin"):
                with suppress(OSError):
                    await _feed(process.stdin, data)

    reading = asyncio.create_task(take_input())
    outputs = [
        (getattr(process, name), streams[name]) for name in ("stdout", "stderr") if name in streams
    ]
    await asyncio.gather(*(_pump(pipe, session.sender(stream)) for pipe, stream in outputs))
    await session.sender(streams["error"])(verdict(await process.wait()))
    for stream in streams.values():
        await session.sender(stream)(b"")
    await asyncio.wait([reading], timeout=10)


async def serve_ports(session, host):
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
            reader, writers[stream] = await asyncio.open_connection(host, int(event["port"]))
            pumps.append(asyncio.create_task(answer(reader, stream, errors[event["requestid"]])))
    for writer in writers.values():
        writer.close()


def switch(writer, protocol, *headers):
    lines = (
        "HTTP/1.1 101 Switching Protocols",
        "Connection: Upgrade",
        f"Upgrade: {protocol}",
        *headers,
    )
    writer.write("\r\n".join((*lines, "", "")).encode())
