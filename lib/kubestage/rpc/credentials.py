"""A stage's certificate, which may be replaced on disk while the stage runs."""

import logging
import ssl
from pathlib import Path
from typing import NamedTuple

from kubestage.flags import FlagError

log = logging.getLogger(__name__)

_FILES = ("ca.crt", "tls.crt", "tls.key")


class Pems(NamedTuple):
    authorities: bytes
    certificate: bytes
    key: bytes


class Credentials:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._pems = self._checked(self._read())

    def _read(self) -> Pems:
        try:
            return Pems(*((self._folder / name).read_bytes() for name in _FILES))
        except OSError as error:
            raise FlagError(f"--stage-cert-dir: {error.filename}: {error.strerror}") from None

    def _checked(self, pems: Pems) -> Pems:
        """grpcio would say nothing of them until a handshake failed."""
        try:
            self.tls_context()
        except OSError as error:
            raise FlagError(f"--stage-cert-dir: {self._folder} is not usable: {error}") from None
        return pems

    def current(self) -> Pems:
        """For a new connection."""
        try:
            if (pems := self._read()) != self._pems:
                self._pems = self._checked(pems)
                log.info("loaded a new stage certificate")
        except FlagError as error:
            # Caught between the writing of a key and of its certificate, most likely.
            log.warning("keeping the old stage certificate: %s", error)
        return self._pems

    def tls_context(self, purpose: ssl.Purpose = ssl.Purpose.SERVER_AUTH) -> ssl.SSLContext:
        """By default, for a client of something that is not gRPC."""
        context = ssl.create_default_context(purpose, cafile=self._folder / "ca.crt")
        context.load_cert_chain(self._folder / "tls.crt", self._folder / "tls.key")
        return context
