"""A stage's certificate, which may be replaced on disk while the stage runs."""

import logging
import ssl
from pathlib import Path
from typing import Any

import grpc

from kubestage.flags import FlagError
from kubestage.rpc.wire import Keys, read_keys

log = logging.getLogger(__name__)


class Credentials:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._keys = self._checked(read_keys(folder))

    def _checked(self, keys: Keys) -> Keys:
        try:
            self.tls_context()
        except OSError as error:
            raise FlagError(f"--stage-cert-dir: {self._folder} is not usable: {error}") from None
        return keys

    def _current(self) -> Keys:
        try:
            if (keys := read_keys(self._folder)) != self._keys:
                self._keys = self._checked(keys)
                log.info("loaded a new stage certificate")
        except FlagError as error:
            # Caught between the writing of a key and of its certificate, most likely.
            log.warning("keeping the old stage certificate: %s", error)
        return self._keys

    def tls_context(self) -> ssl.SSLContext:
        """For a client of something that is not gRPC."""
        context = ssl.create_default_context(cafile=self._folder / "ca.crt")
        context.load_cert_chain(self._folder / "tls.crt", self._folder / "tls.key")
        return context

    def for_channel(self) -> grpc.ChannelCredentials:
        keys = self._current()
        return grpc.ssl_channel_credentials(keys.authority, keys.key, keys.certificate)

    def for_server(self) -> grpc.ServerCredentials:
        served = self._keys

        def configuration() -> grpc.ServerCertificateConfiguration:
            pair = (served.key, served.certificate)
            return grpc.ssl_server_certificate_configuration([pair], served.authority)

        def renewed() -> grpc.ServerCertificateConfiguration | None:
            nonlocal served
            previous, served = served, self._current()
            return None if served is previous else configuration()

        fetcher: Any = renewed  # The stubs do not know that None means unchanged.
        return grpc.dynamic_ssl_server_credentials(
            configuration(), fetcher, require_client_authentication=True
        )
