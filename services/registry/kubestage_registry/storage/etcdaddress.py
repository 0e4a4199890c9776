"""Where a member of etcd is, the keys to reach it with, and why it cannot be reached."""

import base64
import os
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

import grpc
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, load_pem_private_key

from kubestage import configfile
from kubestage.flags import Flag, FlagError, Settings
from kubestage.tls import client_context
from kubestage_registry.flags.etcd import ETCD_CAFILE, ETCD_CERTFILE, ETCD_KEYFILE

_PROBE_SECONDS = 2.0
# An HTTP/2 client's greeting and empty settings, which a plain gRPC server answers.
_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"
# OpenSSL's trust settings, as DER: a list of one purpose, serverAuth.
_TRUSTED_FOR_SERVERS = bytes.fromhex("300c300a06082b06010505070301")


@dataclass(frozen=True)
class Keys:
    """As PEM. Without an authority, the system's are trusted."""

    authority: bytes | None
    key: bytes | None
    certificate: bytes | None

    @classmethod
    def read(cls, settings: Settings) -> "Keys":
        if bool(settings[ETCD_CERTFILE]) != bool(settings[ETCD_KEYFILE]):
            raise FlagError("--etcd-certfile and --etcd-keyfile must be given together")
        keys = cls(
            _pem(settings, ETCD_CAFILE, x509.load_pem_x509_certificates, "certificate"),
            _pem(settings, ETCD_KEYFILE, _public_half, "private key without a password"),
            _pem(settings, ETCD_CERTFILE, x509.load_pem_x509_certificates, "certificate"),
        )
        if keys.key and keys.certificate:
            certified = x509.load_pem_x509_certificates(keys.certificate)[0].public_key()
            if certified != _public_half(keys.key):
                raise FlagError("--etcd-keyfile is not the key of --etcd-certfile")
        return keys

    def for_grpc(self) -> grpc.ChannelCredentials:
        roots = _anchors(self.authority) if self.authority else None
        return grpc.ssl_channel_credentials(roots, self.key, self.certificate)


def _anchors(pem: bytes) -> bytes:
    """grpcio ends a chain at an intermediate authority only if that is marked as trusted."""
    ders = (each.public_bytes(Encoding.DER) for each in x509.load_pem_x509_certificates(pem))
    block = b"-----BEGIN TRUSTED CERTIFICATE-----\n%b-----END TRUSTED CERTIFICATE-----\n"
    return b"".join(block % base64.encodebytes(der + _TRUSTED_FOR_SERVERS) for der in ders)


def _trusting(authority: bytes | None) -> ssl.SSLContext:
    context = client_context(authority)
    # This explains grpcio's refusals, and grpcio takes a common name.
    context.hostname_checks_common_name = True
    context.set_alpn_protocols(["h2"])
    return context


def _public_half(pem: bytes) -> object:
    return load_pem_private_key(pem, None, unsafe_skip_rsa_key_validation=True).public_key()


def _pem(
    settings: Settings, flag: Flag[str], parse: Callable[[bytes], object], what: str
) -> bytes | None:
    if not (path := settings[flag]):
        return None
    try:
        parse(content := configfile.read_text(path).encode())
    except FlagError as error:
        raise FlagError(f"--{flag.name}: {error}") from None
    except (ValueError, TypeError):
        raise FlagError(f"--{flag.name}: {path} holds no PEM {what}") from None
    return content


@dataclass(frozen=True)
class Address:
    url: str
    place: tuple[str, int] | str
    """A host and a port, or the path of a socket."""
    tls: bool

    @classmethod
    def parse(cls, url: str, keys: Keys) -> "Address":
        if url.startswith("unix://"):
            return cls(url, url.removeprefix("unix://"), tls=False)
        implied = "https" if keys.authority or keys.certificate else "http"
        with suppress(ValueError):
            parts = urlsplit(url if "://" in url else f"{implied}://{url}")
            if parts.username is not None:
                raise FlagError("--etcd-servers: a URL cannot hold a user; use --etcd-certfile")
            if parts.scheme in ("http", "https") and parts.hostname and parts.port:
                return cls(url, (parts.hostname, parts.port), tls=parts.scheme == "https")
        raise FlagError(f"--etcd-servers: {url!r} is not http[s]://HOST:PORT or unix://PATH")

    @property
    def target(self) -> str:
        """As grpcio names it."""
        if isinstance(self.place, str):
            return f"unix:{quote(self.place)}"
        host, port = self.place
        return f"ipv6:[{host}]:{port}" if ":" in host else f"dns:///{host}:{port}"

    def diagnose(self, keys: Keys) -> tuple[str, bool] | None:
        """What is wrong below gRPC, which says little, and whether waiting is of no use. Blocks."""
        if isinstance(self.place, str):
            return None
        try:
            with socket.create_connection(self.place, _PROBE_SECONDS) as raw:
                if self.tls:
                    return _shake_hands(raw, self.place[0], keys)
                raw.sendall(_GREETING)
                answer = raw.recv(9)
        except socket.gaierror:
            return "its name is not known", False
        except TimeoutError:
            return "it does not answer", False
        except OSError as error:
            return os.strerror(error.errno or 0).lower(), False
        return None if answer[3:4] == b"\4" else ("it does not speak plain gRPC; try https", False)


def _shake_hands(raw: socket.socket, host: str | None, keys: Keys) -> tuple[str, bool] | None:
    try:
        with _trusting(keys.authority).wrap_socket(raw, server_hostname=host) as connection:
            # TLS 1.3 refuses a client only after the handshake.
            connection.sendall(_GREETING)
            connection.recv(9)
    except ssl.SSLCertVerificationError as error:
        return f"its certificate is not trusted (see --etcd-cafile): {error.verify_message}", True
    except (ssl.SSLError, ConnectionError) as error:
        if "CERTIFICATE" not in str(error):
            return "the TLS handshake failed; is it plain http?", False
        if keys.certificate:
            return "it wants a client certificate, and --etcd-certfile was not accepted", False
        return "it wants a client certificate: give --etcd-certfile and --etcd-keyfile", True
    return None
