"""Opens connections into the cluster: directly, or through an HTTP CONNECT proxy."""

import asyncio
import ssl
from typing import Literal
from urllib.parse import urlsplit

from kubestage import configfile
from kubestage.api.addresses import host_to_dial
from kubestage.configfile import ConfigError, Section
from kubestage.webhooks import Endpoint, WebhookError
from kubestage_aggregator_proxy.identity import ClientKeys

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]

BUFFER = 256 << 10


def authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class _TlsFiles(Section):
    ca_bundle: str = ""
    client_key: str = ""
    client_cert: str = ""


class _Tcp(Section):
    url: str
    tls_config: _TlsFiles = _TlsFiles()

    def __post_init__(self) -> None:
        parts, files = urlsplit(self.url), self.tls_config
        if parts.scheme not in ("http", "https") or not (parts.hostname and parts.port):
            raise ValueError("url must be http://HOST:PORT or https://HOST:PORT")
        if parts.scheme == "https" and not (files.client_cert and files.client_key):
            raise ValueError("an https url needs tlsConfig.clientCert and tlsConfig.clientKey")
        if parts.scheme == "http" and files != _TlsFiles():
            raise ValueError("tlsConfig needs an https url")


class _Uds(Section):
    uds_name: str


class _Transport(Section):
    tcp: _Tcp | None = None
    uds: _Uds | None = None


class _Connection(Section):
    proxy_protocol: Literal["Direct", "HTTPConnect", "GRPC"]
    transport: _Transport = _Transport()

    def __post_init__(self) -> None:
        if self.proxy_protocol == "GRPC":
            raise ValueError("proxyProtocol GRPC is not supported; use HTTPConnect")
        given = sum(each is not None for each in (self.transport.tcp, self.transport.uds))
        if given != (self.proxy_protocol == "HTTPConnect"):
            raise ValueError(
                "HTTPConnect takes one of transport.tcp and transport.uds; Direct none"
            )


class _Selection(Section):
    name: str
    connection: _Connection

    def __post_init__(self) -> None:
        if self.name.lower() not in ("cluster", "controlplane", "master", "etcd"):
            raise ValueError(f"name {self.name!r} is not cluster, controlplane or etcd")
        if self.name.lower() != "cluster" and self.connection.proxy_protocol != "Direct":
            raise ValueError(f"only Direct is supported for {self.name}")


class _File(Section):
    api_version: Literal["apiserver.k8s.io/v1alpha1", "apiserver.k8s.io/v1beta1"]
    kind: Literal["EgressSelectorConfiguration"]
    egress_selections: tuple[_Selection, ...] = ()

    def __post_init__(self) -> None:
        names = [selection.name.lower() for selection in self.egress_selections]
        if len(set(names)) < len(names):
            raise ValueError("egressSelections has one name twice")


class Egress:
    def __init__(self, path: str = "") -> None:
        selections = configfile.read(path, _File).egress_selections if path else ()
        cluster = (each.connection for each in selections if each.name.lower() == "cluster")
        self._via = next(cluster, _Connection("Direct")).transport
        self._keys: ClientKeys | None = None
        if (tcp := self._via.tcp) and (files := tcp.tls_config).client_cert:
            self._keys = ClientKeys(files.client_cert, files.client_key, files.ca_bundle)
            try:
                self._proxy_tls()
            except WebhookError as error:
                raise ConfigError(path, str(error), "tlsConfig") from None

    def _proxy_tls(self) -> ssl.SSLContext | None:
        return Endpoint("", *self._keys.current()).tls() if self._keys else None

    async def connect(self, host: str, port: int) -> Streams:
        host = host_to_dial(host)
        if self._via.uds:
            reader, writer = await asyncio.open_unix_connection(
                self._via.uds.uds_name, limit=BUFFER
            )
        elif self._via.tcp:
            proxy = urlsplit(self._via.tcp.url)
            reader, writer = await asyncio.open_connection(
                proxy.hostname, proxy.port, ssl=self._proxy_tls(), limit=BUFFER
            )
        else:
            return await asyncio.open_connection(host, port, limit=BUFFER)
        try:
            target = authority(host, port)
            if not (target.isprintable() and " " not in target):
                raise OSError(f"{host!r} is not a host name")
            writer.write(f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n".encode())
            if (code := (await reader.readuntil(b"\r\n\r\n"))[9:12]) != b"200":
                raise OSError(f"the egress proxy answered {code.decode('latin-1')}")
        except BaseException:
            writer.close()
            raise
        return reader, writer
