"""The EgressSelectorConfiguration file."""

from typing import Literal
from urllib.parse import urlsplit

from kubestage import configfile
from kubestage.configfile import Section
from kubestage.requiring import require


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


class Connection(Section):
    proxy_protocol: Literal["Direct", "HTTPConnect", "GRPC"]
    transport: _Transport = _Transport()

    def __post_init__(self) -> None:
        given = sum(each is not None for each in (self.transport.tcp, self.transport.uds))
        why = "a proxy takes one of transport.tcp and transport.uds; Direct none"
        require(given == (self.proxy_protocol != "Direct"), why)
        require(self.proxy_protocol != "GRPC" or self.transport.uds, "GRPC needs transport.uds")


class _Selection(Section):
    name: str
    connection: Connection

    def __post_init__(self) -> None:
        if self.name.lower() not in ("cluster", "controlplane", "master", "etcd"):
            raise ValueError(f"name {self.name!r} is not cluster, controlplane or etcd")
        if self.network == "etcd" and self.connection.proxy_protocol != "Direct":
            raise ValueError("only Direct is supported for etcd")

    @property
    def network(self) -> str:
        return self.name.lower().replace("master", "controlplane")


class _File(Section):
    api_version: Literal["apiserver.k8s.io/v1alpha1", "apiserver.k8s.io/v1beta1"]
    kind: Literal["EgressSelectorConfiguration"]
    egress_selections: tuple[_Selection, ...] = ()

    def __post_init__(self) -> None:
        names = [selection.network for selection in self.egress_selections]
        if len(set(names)) < len(names):
            raise ValueError("egressSelections has one name twice")


def read_selections(path: str) -> dict[str, Connection]:
    """By `cluster`, `controlplane` or `etcd`."""
    return {
        each.network: each.connection for each in configfile.read(path, _File).egress_selections
    }
