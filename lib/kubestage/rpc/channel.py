"""The calling end of a gRPC connection."""

import asyncio
import ssl
from collections.abc import Callable
from functools import partial
from urllib.parse import unquote

from kubestage.http2 import Fields
from kubestage.http2.compression import encode
from kubestage.rpc.link import Call, CallError, Link, LinkProtocol

_LAST_STREAM = 2**31 - 1_000_000
_SILENCE_SECONDS = 10


class Request(Call):
    def __init__(self, link: Link, head: bytes) -> None:
        super().__init__(link)
        self.stream = link.open(head, self)
        self.metadata: dict[bytes, bytes] = {}
        """The server's headers and, once it has ended the call, its trailers."""

    def fields_received(self, fields: Fields) -> None:
        self.metadata.update(fields)

    def end_received(self) -> None:
        if (status := self.metadata.get(b"grpc-status")) == b"0":
            super().end_received()
            return self.stop()
        said = unquote(self.metadata.get(b"grpc-message", b"").decode(errors="replace"))
        return self.stop(CallError(said or ("it failed" if status else "it does not speak gRPC")))


class Channel:
    """One connection to a server at a time."""

    def __init__(
        self,
        place: tuple[str, int] | str,
        tls: Callable[[], ssl.SSLContext] | None,
        *,
        name: str = "",
        patience: int = 0,
    ) -> None:
        """`place` is a host and a port, or a socket's path. The server must prove `name`."""
        self._place = place
        self._tls = tls
        self._name = name or ("localhost" if isinstance(place, str) else place[0])
        self._protocol = partial(LinkProtocol, partial(Link, streams=0, patience=patience))
        self._link: Link | None = None
        self._connecting = asyncio.Lock()
        self._heads: dict[str, bytes] = {}

    @property
    def is_connected(self) -> bool:
        link = self._link
        if link is None or link.leaving or link.last_stream > _LAST_STREAM:
            return False
        return not link.transport.is_closing()

    async def connect(self, seconds: float) -> None:
        """Tries again and again for that long. Raises CallError."""
        why = "it does not answer"
        try:
            async with asyncio.timeout(seconds), self._connecting:
                while not self.is_connected:
                    try:
                        await self.dial()
                    except OSError as error:
                        why = str(error) or type(error).__name__
                        await asyncio.sleep(0.1)
        except TimeoutError:
            raise CallError(why) from None

    async def dial(self) -> None:
        """Tries once. Raises OSError."""
        loop = asyncio.get_running_loop()
        if isinstance(self._place, str):
            transport, protocol = await loop.create_unix_connection(self._protocol, self._place)
        else:
            tls, name = (self._tls(), self._name) if self._tls else (None, None)
            transport, protocol = await loop.create_connection(
                self._protocol, *self._place, ssl=tls, server_hostname=name
            )
        link = protocol.link
        try:
            # A paused server's kernel accepts connections, and a write must not be sent to it.
            if not link.greeted and not transport.is_closing():
                await link.room.wait()
            if not link.greeted or transport.is_closing():
                raise ConnectionResetError("it closed the connection")
            self._link = link
        finally:
            if self._link is not link:
                transport.abort()

    def _head(self, path: str) -> bytes:
        if path not in self._heads:
            authority = f"[{self._name}]" if ":" in self._name else self._name
            self._heads[path] = encode(
                [
                    (b":method", b"POST"),
                    (b":scheme", b"https" if self._tls else b"http"),
                    (b":path", path.encode()),
                    (b":authority", authority.encode()),
                    (b"content-type", b"application/grpc"),
                    (b"te", b"trailers"),
                ]
            )
        return self._heads[path]

    async def open(self, path: str, metadata: Fields) -> Request:
        """Raises CallError unless it is connected."""
        while (link := self._link) and self.is_connected:
            if len(link.streams) < link.most_streams:
                return Request(link, self._head(path) + encode(metadata))
            await link.room.wait()
        raise CallError("the connection was lost")

    async def unary(self, path: str, metadata: Fields, request: bytes, seconds: float) -> bytes:
        """Raises CallError or TimeoutError."""
        try:
            async with asyncio.timeout(seconds):
                call = await self.open(path, metadata)
                try:
                    call.send(request, last=True)
                    return await call.only_message()
                finally:
                    call.stop()
        except TimeoutError:
            # For a server that forbids pings. It may come back at another address.
            if self._link is not None and self._link.silent_seconds > _SILENCE_SECONDS:
                self._link.transport.abort()
            raise

    def close(self) -> None:
        if self._link is not None:
            self._link.close()
