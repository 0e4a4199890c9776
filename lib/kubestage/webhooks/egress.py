"""Opens connections: directly, through an HTTP CONNECT proxy, or through Konnectivity."""

import asyncio
import socket
import ssl
from typing import Self
from urllib.parse import urlsplit

from kubestage.api.addresses import host_to_dial
from kubestage.configfile import ConfigError
from kubestage.flags import Settings
from kubestage.flags.shared import EGRESS_FILE
from kubestage.tasks import detach
from kubestage.webhooks.clientkeys import ClientKeys
from kubestage.webhooks.egressfile import Connection, read_selections
from kubestage.webhooks.endpoint import Endpoint, WebhookError
from kubestage.webhooks.failures import ProxyRefused

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]

BUFFER = 256 << 10


def authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


async def _pour(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while data := await reader.read(BUFFER):
            writer.write(data)
            await writer.drain()
    except OSError:
        pass
    finally:
        writer.close()


class Route:
    """The way into one network."""

    def __init__(self, connection: Connection) -> None:
        """Raises WebhookError for keys that cannot be used."""
        self.is_direct = connection.proxy_protocol == "Direct"
        self._is_grpc = connection.proxy_protocol == "GRPC"
        self._via = connection.transport
        self._keys: ClientKeys | None = None
        if (tcp := self._via.tcp) and (files := tcp.tls_config).client_cert:
            self._keys = ClientKeys(files.client_cert, files.client_key, files.ca_bundle)
            self._proxy_tls()

    def _proxy_tls(self) -> ssl.SSLContext | None:
        return Endpoint("", *self._keys.current()).tls() if self._keys else None

    async def connect(self, host: str, port: int) -> Streams:
        host = host_to_dial(host)
        if self.is_direct:
            return await asyncio.open_connection(host, port, limit=BUFFER)
        if not ((target := authority(host, port)).isprintable() and " " not in target):
            raise OSError(f"{host!r} is not a host name")
        if not self._is_grpc:
            return await self._through_http(target)
        return await asyncio.open_connection(sock=await self.socket_to(host, port), limit=BUFFER)

    async def socket_to(self, host: str, port: int) -> socket.socket:
        """One end of a pair, whose other end is joined to the tunnel. For a client's own TLS."""
        near, far = socket.socketpair()
        reader, writer = await asyncio.open_connection(sock=far, limit=BUFFER)
        try:
            if self._is_grpc and self._via.uds:
                from kubestage.webhooks.konnectivity import open_tunnel

                await open_tunnel(self._via.uds.uds_name, authority(host, port), reader, writer)
            else:
                from_proxy, to_proxy = await self.connect(host, port)
                detach(_pour(from_proxy, writer))
                detach(_pour(reader, to_proxy))
        except BaseException:
            near.close()
            writer.close()
            raise
        return near

    async def _through_http(self, target: str) -> Streams:
        if self._via.tcp:
            proxy, tls = urlsplit(self._via.tcp.url), self._proxy_tls()
            opening = asyncio.open_connection(proxy.hostname, proxy.port, ssl=tls, limit=BUFFER)
        elif self._via.uds:
            opening = asyncio.open_unix_connection(self._via.uds.uds_name, limit=BUFFER)
        reader, writer = await opening
        try:
            writer.write(f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n".encode())
            if (code := (await reader.readuntil(b"\r\n\r\n"))[9:12]) != b"200":
                raise ProxyRefused(f"the egress proxy answered {code.decode('latin-1')}")
        except (EOFError, asyncio.LimitOverrunError):
            writer.close()
            raise ProxyRefused("the egress proxy did not answer in HTTP") from None
        except BaseException:
            writer.close()
            raise
        return reader, writer


class EgressSelector:
    """`cluster` leads to nodes, pods and Services, and `controlplane` to webhooks' URLs."""

    def __init__(self, path: str = "") -> None:
        selections, direct = read_selections(path) if path else {}, Connection("Direct")
        try:
            self.cluster = Route(selections.get("cluster", direct))
            self.controlplane = Route(selections.get("controlplane", direct))
        except WebhookError as error:
            raise ConfigError(path, str(error), "tlsConfig") from None

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings[EGRESS_FILE])
