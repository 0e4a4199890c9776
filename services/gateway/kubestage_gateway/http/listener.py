"""The listening socket and its connections."""

import asyncio
from typing import cast

from kubestage.flags import FlagError, Settings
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


class Listener:
    _server: asyncio.Server

    def __init__(self) -> None:
        self.connections: set[Connection] = set()

    async def open(self, settings: Settings, tls: Tls, application: Application) -> None:
        host, port = settings[serving.BIND_ADDRESS], settings[serving.SECURE_PORT]
        if not 0 < port < 65536:
            raise FlagError(f"--secure-port: {port} is not between 1 and 65535")
        streams = settings[serving.HTTP2_STREAMS] or serving.HTTP2_STREAMS.default
        if not 0 < streams < 2**31:
            raise FlagError(f"--{serving.HTTP2_STREAMS.name}: {streams} is not a number of streams")
        try:
            self._server = await asyncio.get_running_loop().create_server(
                lambda: _Handshaken(application, self.connections, streams),
                # Either wildcard means every interface, in both IP families.
                None if host in ("0.0.0.0", "::") else host,
                port,
                ssl=tls.front,
                backlog=4096,
                reuse_port=settings[serving.PERMIT_PORT_SHARING],
                ssl_handshake_timeout=_HANDSHAKE_SECONDS,
            )
        except OSError as error:
            raise FlagError(f"--secure-port: cannot listen on {host}:{port}: {error}") from None

    def stop_accepting(self) -> None:
        self._server.close()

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
