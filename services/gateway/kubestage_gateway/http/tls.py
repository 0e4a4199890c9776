"""Serving certificates: chosen by the name that a client asks for, and reloaded when changed."""

import asyncio
import logging
import re
import ssl
from pathlib import Path
from typing import Any, NamedTuple

from kubestage.flags import FlagError, Settings
from kubestage_gateway.flags import CLIENT_CA, serving
from kubestage_gateway.http.unverified import accept_any_chain

log = logging.getLogger(__name__)

_RELOAD_SECONDS = 1.0
_TLS13_SUITE = re.compile(r"TLS_(AES_128_GCM_SHA256|AES_256_GCM_SHA384|CHACHA20_POLY1305_SHA256)")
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
        if not (default.certificate and default.key):
            raise FlagError("--tls-cert-file and --tls-private-key-file are both required")
        self._pairs = [default, *map(_sni_pair, settings[serving.SNI_CERT_KEY])]
        suites = [s for s in settings[serving.CIPHER_SUITES] if not _TLS13_SUITE.fullmatch(s)]
        self._ciphers = ":".join(map(_openssl_name, suites))
        self._loaded = self._contents()
        self._by_name = self._load()
        self.front = self._context(default)
        """What a handshake starts with. It moves at once to the current context for its name."""
        self.front.sni_callback = self._choose

    def _choose(self, session: Any, name: str | None, _: object) -> None:
        name = (name or "").lower()
        session.context = (
            self._by_name.get(name)
            or self._by_name.get("*." + name.partition(".")[2])
            or self._by_name[""]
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
        try:
            context.load_cert_chain(pair.certificate, pair.key, password=lambda: b"")
        except ssl.SSLError:
            why = "are not a PEM certificate and its unencrypted key"
            raise FlagError(f"--{pair.flag}: {pair.certificate} and {pair.key} {why}") from None
        if not accept_any_chain(context):
            log.warning("client certificates must chain to --client-ca-file on this Python")
            if authorities := settings[CLIENT_CA]:
                context.load_verify_locations(authorities)
        return context

    def _load(self) -> dict[str, ssl.SSLContext]:
        by_name = {"": self._context(self._pairs[0])}
        # Names that the flag gives win over names that are read from a certificate.
        for pair in sorted(self._pairs[1:], key=lambda pair: not pair.names):
            context = self._context(pair)
            for name in pair.names or _names_in(pair.certificate):
                by_name.setdefault(name.lower(), context)
        return by_name

    def _contents(self) -> list[bytes]:
        contents = []
        for pair in self._pairs:
            try:
                contents += [Path(pair.certificate).read_bytes(), Path(pair.key).read_bytes()]
            except OSError as error:
                raise FlagError(f"--{pair.flag}: {error.filename}: {error.strerror}") from None
        return contents

    async def keep_reloading(self) -> None:
        complaint = ""
        while True:
            await asyncio.sleep(_RELOAD_SECONDS)
            try:
                if (contents := self._contents()) != self._loaded:
                    self._by_name, self._loaded, complaint = self._load(), contents, ""
                    log.info("reloaded the serving certificates")
            except (FlagError, OSError, ValueError) as error:
                if complaint != (complaint := str(error)):
                    log.warning("keeping the old serving certificates: %s", complaint)
