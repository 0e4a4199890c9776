"""Serving certificates: chosen by the name that a client asks for, and reloaded when changed."""

import logging
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from kubestage import configfile
from kubestage.flags import FlagError, Settings
from kubestage.reloading import Loaded
from kubestage.tls import client_context
from kubestage_gateway.flags import CLIENT_CA, serving
from kubestage_gateway.http.unverified import accept_any_chain, lets_in

log = logging.getLogger(__name__)

_TLS13_SUITE = re.compile(r"TLS_(AES_128_GCM_SHA256|AES_256_GCM_SHA384|CHACHA20_POLY1305_SHA256)")
_BROKEN_SUITE = re.compile(r"TLS_(ECDHE_)?(RSA|ECDSA)_WITH_(3DES_EDE_CBC|RC4_128)_SHA")
_TLS12_SUITE = re.compile(r"TLS_(?:RSA|(ECDHE_(?:RSA|ECDSA)))_WITH_(\w+)")


class _Pair(NamedTuple):
    flag: str
    certificate: str
    key: str
    names: tuple[str, ...] = ()


def _sni_pair(value: str) -> _Pair:
    files, _, names = value.partition(":")
    paths = [path.strip() for path in files.split(",")]
    if len(paths) != 2:
        raise FlagError(f"--tls-sni-cert-key: {value!r} is not CERT,KEY or CERT,KEY:NAME,NAME")
    listed = tuple(name.strip() for name in names.split(",") if name.strip())
    return _Pair("tls-sni-cert-key", paths[0], paths[1], listed)


@contextmanager
def _blaming(pair: _Pair) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError):
        # OpenSSL does not say which file it could not open.
        for path in (pair.certificate, pair.key):
            try:
                configfile.read_bytes(path)
            except FlagError as error:
                raise FlagError(f"--{pair.flag}: {error}") from None
        why = "are not a PEM certificate and its unencrypted key"
        raise FlagError(f"--{pair.flag}: {pair.certificate} and {pair.key} {why}") from None


def _openssl_name(suite: str) -> str:
    if match := _TLS12_SUITE.fullmatch(suite):
        cipher = re.sub(r"_CBC|(?<=POLY1305)_SHA256", "", match[2]).replace("AES_", "AES")
        name = "-".join(filter(None, (match[1], cipher))).replace("_", "-")
        known = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        known.set_ciphers("ALL")
        if any(each["name"] == name for each in known.get_ciphers()):
            return name
    raise FlagError(f"--tls-cipher-suites: {suite} is not a suite that this server has")


def _names_in(path: str) -> list[str]:
    from cryptography import x509

    from kubestage.pki.authority import certificate_hosts

    certificate = x509.load_pem_x509_certificates(Path(path).read_bytes())[0]
    common = certificate.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)
    return [*(str(name.value) for name in common), *certificate_hosts(certificate)]


class Tls:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        default = _Pair("tls-cert-file", settings[serving.CERT_FILE], settings[serving.KEY_FILE])
        if settings[serving.CERT_DIR] and not (default.certificate or default.key):
            from kubestage_gateway.http.selfsigned import self_signed

            default = _Pair("cert-dir", *self_signed(settings))
        if not (default.certificate and default.key):
            why = "are both required, unless --cert-dir is to hold a self-signed pair"
            raise FlagError(f"--tls-cert-file and --tls-private-key-file {why}")
        self._pairs = [default, *map(_sni_pair, settings[serving.SNI_CERT_KEY])]
        suites = [s for s in settings[serving.CIPHER_SUITES] if not _TLS13_SUITE.fullmatch(s)]
        if weak := [suite for suite in suites if _BROKEN_SUITE.fullmatch(suite)]:
            if weak == suites:
                raise FlagError(
                    f"--tls-cipher-suites: {weak[0]} is not a suite that this server has"
                )
            log.warning("--tls-cipher-suites: never offered, since they are broken: %s", weak)
            suites = [suite for suite in suites if suite not in weak]
        self._ciphers = ":".join(map(_openssl_name, suites))
        files = [path for pair in self._pairs for path in (pair.certificate, pair.key)]
        self._by_name = Loaded("the old serving certificates", files, self._load)
        self.keep_reloading = self._by_name.follow
        self.front = self._by_name.value[""]
        """What a handshake starts with. It moves at once to the current context for its name."""
        self.front.sni_callback = self._choose
        self._check_client_certificates(default)

    def _check_client_certificates(self, pair: _Pair) -> None:
        stranger = client_context(None, (Path(pair.certificate), Path(pair.key)), verify=False)
        if self._takes_any_chain and lets_in(self.front, stranger):
            return
        if self._takes_any_chain or not self._settings[CLIENT_CA]:
            raise FlagError(
                "this Python's ssl module cannot pass client certificates on to the authn stage: "
                "use a CPython that links OpenSSL as a shared library"
                + ("" if self._takes_any_chain else ", or give the gateway --client-ca-file")
            )
        log.warning("client certificates must chain to --client-ca-file on this Python")

    def _choose(self, session: Any, name: str | None, _: object) -> None:
        name, by_name = (name or "").lower(), self._by_name.value
        session.context = (
            by_name.get(name) or by_name.get("*." + name.partition(".")[2]) or by_name[""]
        )

    def _context(self, pair: _Pair) -> ssl.SSLContext:
        settings = self._settings
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        only_13 = settings[serving.MIN_VERSION] == "VersionTLS13"
        context.minimum_version = ssl.TLSVersion.TLSv1_3 if only_13 else ssl.TLSVersion.TLSv1_2
        # A resumed session would have lost the client's intermediate certificates.
        context.options |= ssl.OP_NO_TICKET | ssl.OP_NO_RENEGOTIATION
        context.num_tickets = 0
        if self._ciphers:
            context.set_ciphers(self._ciphers)
        context.set_alpn_protocols(["h2", "http/1.1"][settings[serving.DISABLE_HTTP2] :])
        with _blaming(pair):
            context.load_cert_chain(pair.certificate, pair.key, password=lambda: b"")
        self._takes_any_chain = accept_any_chain(context)
        if not self._takes_any_chain and (authorities := settings[CLIENT_CA]):
            try:
                context.load_verify_locations(authorities)
            except OSError:
                raise FlagError(f"--client-ca-file: {authorities} holds no certificate") from None
        return context

    def _load(self) -> dict[str, ssl.SSLContext]:
        by_name = {"": self._context(self._pairs[0])}
        # Names that the flag gives win over names that are read from a certificate.
        for pair in sorted(self._pairs[1:], key=lambda pair: not pair.names):
            context = self._context(pair)
            with _blaming(pair):
                names = pair.names or _names_in(pair.certificate)
            for name in names:
                by_name.setdefault(name.lower(), context)
        return by_name
