"""A stage's certificate, which may be replaced on disk while the stage runs."""

import logging
import ssl
from pathlib import Path
from typing import NamedTuple

from kubestage.flags import FlagError

log = logging.getLogger(__name__)

_FILES = ("ca.crt", "tls.crt", "tls.key")


class _Loaded(NamedTuple):
    files: list[bytes]
    client: ssl.SSLContext
    server: ssl.SSLContext


class Credentials:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._loaded = self._load(self._read())

    def _read(self) -> list[bytes]:
        try:
            return [(self._folder / name).read_bytes() for name in _FILES]
        except OSError as error:
            raise FlagError(f"--stage-cert-dir: {error.filename}: {error.strerror}") from None

    def _load(self, files: list[bytes]) -> _Loaded:
        try:
            client, server = self.tls_context(), self.tls_context(ssl.Purpose.CLIENT_AUTH)
        except OSError as error:
            raise FlagError(f"--stage-cert-dir: {self._folder} is not usable: {error}") from None
        server.verify_mode = ssl.CERT_REQUIRED
        # A resumed session would show no certificate.
        server.num_tickets = 0
        for context in (client, server):
            context.minimum_version = ssl.TLSVersion.TLSv1_3
            context.set_alpn_protocols(["h2"])
        return _Loaded(files, client, server)

    def _current(self) -> _Loaded:
        try:
            if (files := self._read()) != self._loaded.files:
                self._loaded = self._load(files)
                log.info("loaded a new stage certificate")
        except FlagError as error:
            # Caught between the writing of a key and of its certificate, most likely.
            log.warning("keeping the old stage certificate: %s", error)
        return self._loaded

    def tls_context(self, purpose: ssl.Purpose = ssl.Purpose.SERVER_AUTH) -> ssl.SSLContext:
        """By default, for a client of something that is not gRPC."""
        context = ssl.create_default_context(purpose, cafile=self._folder / "ca.crt")
        context.load_cert_chain(self._folder / "tls.crt", self._folder / "tls.key")
        return context

    def for_channel(self) -> ssl.SSLContext:
        return self._current().client

    def for_server(self) -> ssl.SSLContext:
        """Each handshake goes on with the certificate and the authorities of that moment."""

        def renew(session: ssl.SSLObject | ssl.SSLSocket, name: str | None, _: object) -> None:
            session.context = self._current().server

        first = self._current().server
        first.sni_callback = renew
        return first
