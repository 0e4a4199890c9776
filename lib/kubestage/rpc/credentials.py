"""A stage's certificate, which may be replaced on disk while the stage runs."""

import ssl
from pathlib import Path
from typing import NamedTuple

from kubestage.flags import FlagError
from kubestage.reloading import Loaded
from kubestage.tls import client_context

_FILES = ("ca.crt", "tls.crt", "tls.key")


class Pems(NamedTuple):
    authorities: bytes
    certificate: bytes
    key: bytes


class Credentials:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._paths = [folder / name for name in _FILES]
        self._pems = Loaded("the old stage certificate", self._paths, self._read)

    def _read(self) -> Pems:
        try:
            pems = Pems(*(path.read_bytes() for path in self._paths))
            # grpcio would say nothing of them until a handshake failed.
            client_context(pems.authorities, pems.certificate + b"\n" + pems.key)
        except OSError as error:
            raise FlagError(f"--stage-cert-dir: {error.filename}: {error.strerror}") from None
        except ValueError as error:
            raise FlagError(f"--stage-cert-dir: {self._folder} is not usable: {error}") from None
        return pems

    def current(self) -> Pems:
        """For a new connection."""
        return self._pems.refresh()

    def tls_context(self, purpose: ssl.Purpose = ssl.Purpose.SERVER_AUTH) -> ssl.SSLContext:
        """By default, for a client of something that is not gRPC."""
        authorities, certificate, key = self._paths
        if purpose is ssl.Purpose.SERVER_AUTH:
            return client_context(authorities.read_bytes(), (certificate, key))
        server = ssl.create_default_context(purpose, cafile=authorities)
        server.load_cert_chain(certificate, key)
        return server
