"""The listening sockets and their connections."""

import asyncio
import errno
import logging
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import cast

from prometheus_client import Counter

from kubestage.flags import Flag, FlagError, Settings
from kubestage.keepalive import keep_alive
from kubestage.runtime.files import open_files_limit
from kubestage.tasks import detach
from kubestage_gateway.flags import serving
from kubestage_gateway.http.crowding import Standing, least_missed
from kubestage_gateway.http.exchange import IDLE_SECONDS, Application, Connection
from kubestage_gateway.http.http1 import Http1Connection
from kubestage_gateway.http.http2 import Http2Connection
from kubestage_gateway.http.tls import Tls
from kubestage_gateway.http.unverified import client_chain

log = logging.getLogger(__name__)

_HANDSHAKE_SECONDS = 10.0
_KEEPALIVE_SECONDS = 180
_BACKLOG = 4096
_ACCEPTED_AT_ONCE = 16
_PAUSE_SECONDS = 0.05
_RESERVED_FILES = 1024
_SHED_SHARE = 32
_COMPLAIN_SECONDS = 60.0
_SHED = Counter("kubestage_connections_shed", "Connections closed for want of descriptors.")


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
    """Accepts for itself: asyncio gives no hold on a connection until its handshake is over."""

    def __init__(
        self, adopt: Callable[[socket.socket, str], None], shed: Callable[[], None]
    ) -> None:
        self._adopt = adopt
        self._shed = shed
        self._sockets: list[socket.socket] = []
        self._loop = asyncio.get_running_loop()

    async def bind(self, settings: Settings, flag: Flag[int], *, sharing: bool) -> None:
        host, port = settings[serving.BIND_ADDRESS], settings[flag]
        if not 0 < port < 65536:
            raise FlagError(f"--{flag.name}: {port} is not between 1 and 65535")
        try:
            server = await self._loop.create_server(
                asyncio.Protocol,
                # Either wildcard means every interface, in both IP families.
                None if host in ("0.0.0.0", "::") else host,
                port,
                reuse_port=sharing,
                start_serving=False,
            )
            self._sockets = [each.dup() for each in server.sockets]
            server.close()
            if flag is serving.SECURE_PORT:
                self.listen()
        except OSError as error:
            raise FlagError(f"--{flag.name}: cannot listen on {host}:{port}: {error}") from None

    def listen(self) -> None:
        for listening in self._sockets:
            listening.setblocking(False)
            listening.listen(_BACKLOG)
            self._loop.add_reader(listening.fileno(), self._accept, listening)

    def _accept(self, listening: socket.socket, most: int = _ACCEPTED_AT_ONCE) -> None:
        for _ in range(most):
            try:
                accepted, address = listening.accept()
            except OSError as error:
                if error.errno in (errno.EMFILE, errno.ENFILE):
                    self._shed()
                    self._loop.remove_reader(listening.fileno())
                    self._loop.call_later(_PAUSE_SECONDS, self.listen)
                return
            self._adopt(accepted, address[0])

    def close(self) -> None:
        """Takes the connections that wait first, since closing would reset them."""
        sockets, self._sockets = self._sockets, []
        for listening in sockets:
            with listening:
                listening.setblocking(False)
                self._accept(listening, _BACKLOG)
                self._loop.remove_reader(listening.fileno())


class Listener:
    _own: _Port
    _shared: _Port
    _protocol: Callable[[], asyncio.Protocol]
    _tls: Tls

    def __init__(self) -> None:
        self.connections: set[Connection] = set()
        self._handshakes: dict[asyncio.Task[None], Standing] = {}
        files = open_files_limit()
        # The rest are for calls to other stages, certificates and the audit log.
        self._capacity = files - min(files // 4, _RESERVED_FILES)
        self._shed_at = float("-inf")

    async def open(self, settings: Settings, tls: Tls, application: Application) -> None:
        streams = settings[serving.HTTP2_STREAMS] or serving.HTTP2_STREAMS.default
        if not 0 < streams < 2**31:
            raise FlagError(f"--{serving.HTTP2_STREAMS.name}: {streams} is not a number of streams")
        self._protocol, self._tls = (
            partial(_Handshaken, application, self.connections, streams),
            tls,
        )
        self._own, self._shared = _Port(self._adopt, self._shed), _Port(self._adopt, self._shed)
        if settings[serving.SHARED_PORT]:
            await self._shared.bind(settings, serving.SHARED_PORT, sharing=True)
        sharing = settings[serving.PERMIT_PORT_SHARING]
        await self._own.bind(settings, serving.SECURE_PORT, sharing=sharing)

    def _adopt(self, accepted: socket.socket, peer_ip: str) -> None:
        if len(self.connections) + len(self._handshakes) >= self._capacity:
            self._shed()
        task = detach(self._shake_hands(accepted))
        self._handshakes[task] = Standing(("", peer_ip), True, task.get_loop().time())
        task.add_done_callback(lambda _: self._handshakes.pop(task, None))

    async def _shake_hands(self, accepted: socket.socket) -> None:
        with suppress(OSError):
            accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            keep_alive(accepted, _KEEPALIVE_SECONDS)
            await asyncio.get_running_loop().connect_accepted_socket(
                self._protocol,
                accepted,
                ssl=self._tls.front,
                ssl_handshake_timeout=_HANDSHAKE_SECONDS,
            )

    def _shed(self) -> None:
        """Closes many at once, since choosing them takes a look at all."""
        everyone: list[tuple[Connection | asyncio.Task[None], Standing]] = [
            (each, Standing((each.user, each.peer_ip), not each.exchanges, each.idle_since))
            for each in self.connections
        ]
        everyone += self._handshakes.items()
        closing = least_missed(everyone, len(everyone) // _SHED_SHARE + 1)
        for each in closing:
            if isinstance(each, Connection):
                self.connections.discard(each)
                each.transport.abort()
            else:
                del self._handshakes[each]
                # Once it has begun, so that its socket has a transport to close it.
                each.get_loop().call_soon(each.cancel)
        _SHED.inc(len(closing))
        if (now := time.monotonic()) - self._shed_at > _COMPLAIN_SECONDS:
            self._shed_at = now
            log.warning(
                "closing connections to stay under the limit on open files; raise `ulimit -Hn`",
                extra={"limit": open_files_limit()},
            )

    async def join_shared_port(self) -> None:
        self._shared.listen()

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
