"""The listening sockets and their connections."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, cast

from kubestage.flags import Flag, FlagError, Settings
from kubestage.tasks import detach
from kubestage_gateway.flags import serving
from kubestage_gateway.http.exchange import IDLE_SECONDS, Application, Connection
from kubestage_gateway.http.http1 import Http1Connection
from kubestage_gateway.http.http2 import Http2Connection
from kubestage_gateway.http.tls import Tls
from kubestage_gateway.http.unverified import client_chain

_HANDSHAKE_SECONDS = 10.0


class _Handshaken(asyncio.Protocol):
    """Hands a new connection to the protocol that ALPN chose."""

    def __init__(
        self, application: Application, connections: set[Connection], streams: int
    ) -> None:
        self._application = application
        self._streams = streams
        self._connections = connections

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        session = transport.get_extra_info("ssl_object")
        given = cast(asyncio.Transport, transport), self._application, self._connections
        is_http2 = session.selected_alpn_protocol() == "h2"
        connection = Http2Connection(*given, self._streams) if is_http2 else Http1Connection(*given)
        connection.certificates = client_chain(session)
        transport.set_protocol(connection)


class _Port:
    def __init__(self, protocol: Callable[[], asyncio.Protocol], tls: Tls) -> None:
        self._protocol = protocol
        self._tls: dict[str, Any] = {"ssl": tls.front, "ssl_handshake_timeout": _HANDSHAKE_SECONDS}
        self._server: asyncio.Server | None = None

    async def bind(self, settings: Settings, flag: Flag[int], *, sharing: bool) -> None:
        host, port = settings[serving.BIND_ADDRESS], settings[flag]
        if not 0 < port < 65536:
            raise FlagError(f"--{flag.name}: {port} is not between 1 and 65535")
        try:
            self._server = await asyncio.get_running_loop().create_server(
                self._protocol,
                # Either wildcard means every interface, in both IP families.
                None if host in ("0.0.0.0", "::") else host,
                port,
                backlog=4096,
                reuse_port=sharing,
                start_serving=flag is serving.SECURE_PORT,
                **self._tls,
            )
        except OSError as error:
            raise FlagError(f"--{flag.name}: cannot listen on {host}:{port}: {error}") from None

    async def listen(self) -> None:
        if self._server is not None:
            await self._server.start_serving()

    def close(self) -> None:
        """Takes the connections that wait first, since closing would reset them."""
        server, self._server = self._server, None
        if server is None:
            return
        copies = [each.dup() for each in server.sockets]
        server.close()
        for listening in copies:
            with listening, suppress(OSError):
                listening.setblocking(False)
                while True:
                    detach(self._adopt(listening.accept()[0]))

    async def _adopt(self, accepted: socket.socket) -> None:
        with suppress(OSError):
            loop = asyncio.get_running_loop()
            await loop.connect_accepted_socket(self._protocol, accepted, **self._tls)


class Listener:
    _own: _Port
    _shared: _Port

    def __init__(self) -> None:
        self.connections: set[Connection] = set()

    async def open(self, settings: Settings, tls: Tls, application: Application) -> None:
        streams = settings[serving.HTTP2_STREAMS] or serving.HTTP2_STREAMS.default
        if not 0 < streams < 2**31:
            raise FlagError(f"--{serving.HTTP2_STREAMS.name}: {streams} is not a number of streams")
        protocol = partial(_Handshaken, application, self.connections, streams)
        self._own, self._shared = _Port(protocol, tls), _Port(protocol, tls)
        if settings[serving.SHARED_PORT]:
            await self._shared.bind(settings, serving.SHARED_PORT, sharing=True)
        sharing = settings[serving.PERMIT_PORT_SHARING]
        await self._own.bind(settings, serving.SECURE_PORT, sharing=sharing)

    async def join_shared_port(self) -> None:
        await self._shared.listen()

    async def leave_shared_port(self) -> None:
        self._shared.close()

    def stop_accepting(self) -> None:
        self._own.close()

    def close_idle(self, seconds: float) -> None:
        since = asyncio.get_running_loop().time() - seconds
        for connection in list(self.connections):
            if not connection.exchanges and connection.idle_since <= since:
                connection.close()

    async def keep_closing_idle(self) -> None:
        # One sweep costs less than a timer for each request.
        while True:
            await asyncio.sleep(IDLE_SECONDS / 9)
            self.close_idle(IDLE_SECONDS)
