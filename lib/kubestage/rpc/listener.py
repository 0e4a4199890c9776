"""The serving end of gRPC connections. Each call is a task, which ends when its caller leaves."""

import asyncio
import contextvars
import logging
import re
import ssl
from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import quote

from google.protobuf.message import DecodeError

from kubestage.http2 import Code, Fields, Stream
from kubestage.http2.compression import encode
from kubestage.rpc import wire
from kubestage.rpc.link import Call, CallError, Link, LinkProtocol

log = logging.getLogger(__name__)

_STREAMS = 100_000
_PATIENCE = 30
_HEAD = [(b":status", b"200"), (b"content-type", b"application/grpc")]
_TIMEOUT = re.compile(rb"(\d{1,8})([HMSmun])").fullmatch
_UNITS = {b"H": 3600.0, b"M": 60.0, b"S": 1.0, b"m": 1e-3, b"u": 1e-6, b"n": 1e-9}

Serve = Callable[["Served"], Awaitable[None]]


class Served(Call):
    task: asyncio.Task[None]

    def __init__(self, link: Link, stream: Stream, fields: Fields, caller: str) -> None:
        super().__init__(link)
        self.stream = stream
        self.metadata = dict(fields)
        self.path = self.text(b":path")
        self.caller = caller
        """The common name in its certificate."""
        self.begun = False

    def text(self, name: bytes) -> str:
        return self.metadata.get(name, b"").decode(errors="replace")

    @property
    def timeout(self) -> float | None:
        found = _TIMEOUT(self.metadata.get(b"grpc-timeout", b""))
        return int(found[1]) * _UNITS[found[2]] if found else None

    def begin(self, metadata: Fields) -> None:
        self.begun = True
        self.stream.send_head(encode(_HEAD + metadata))

    def send(self, message: bytes, last: bool = False) -> None:
        if not self.begun:
            self.begin([])
        super().send(message)

    def finish(self, status: wire.Status, why: str = "", trailers: Fields | None = None) -> None:
        fields = [(b"grpc-status", b"%d" % status), (b"grpc-message", quote(why).encode())]
        self.stream.send_trailers(encode(_HEAD * (not self.begun) + fields + (trailers or [])))

    def stop(self, failure: Exception | None = None) -> None:
        super().stop(failure)
        self.task.cancel()


class _Serving(Link):
    def __init__(self, transport: asyncio.Transport, listener: "Listener") -> None:
        super().__init__(transport, _STREAMS, _PATIENCE)
        subject = transport.get_extra_info("peercert")["subject"]
        self._caller: str = dict(pair for part in subject for pair in part).get("commonName", "")
        self._listener = listener
        listener.links.add(self)

    def opened(self, stream: Stream, fields: Fields) -> None:
        call = stream.receiver = Served(self, stream, fields, self._caller)
        call.task = self.loop.create_task(self._run(call), context=contextvars.Context())
        if stream.peer_ended:
            call.end_received()

    async def _run(self, call: Served) -> None:
        try:
            await self._listener.serve(call)
        except (CallError, DecodeError) as error:
            call.finish(wire.Status.INVALID_ARGUMENT, str(error))
        except Exception:
            log.exception("a call could not be served")
            call.stream.reset(Code.INTERNAL_ERROR)

    def lost(self) -> None:
        self._listener.links.discard(self)
        super().lost()


class Listener:
    _server: asyncio.Server

    def __init__(self, serve: Serve) -> None:
        self.serve = serve
        self.links: set[Link] = set()

    async def open(self, host: str, port: int, tls: ssl.SSLContext) -> None:
        """Raises OSError."""
        self._server = await asyncio.get_running_loop().create_server(
            lambda: LinkProtocol(lambda transport: _Serving(transport, self)),
            # Either wildcard means every interface, in both IP families.
            None if host in ("", "0.0.0.0", "::") else host,
            port,
            ssl=tls,
            ssl_handshake_timeout=10,
        )

    async def close(self, grace: float) -> None:
        """Calls that are under way have that long to finish."""
        self._server.close()
        with suppress(TimeoutError):
            async with asyncio.timeout(grace):
                while any(link.streams for link in self.links):
                    await asyncio.sleep(0.02)
        for link in list(self.links):
            link.close()
            link.lost()
        # So that the last bytes are written.
        await asyncio.sleep(0)
