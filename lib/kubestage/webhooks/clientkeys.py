"""A client's certificate, as its files are now."""

from kubestage import configfile
from kubestage.flags import FlagError
from kubestage.reloading import Loaded
from kubestage.webhooks.endpoint import Credentials, Endpoint, WebhookError


class ClientKeys:
    """A certificate, its key and an authority to trust, each optional, kept as their files are."""

    def __init__(self, certificate: str, key: str, authority: str = "") -> None:
        if bool(certificate) != bool(key):
            raise FlagError(f"{certificate or key}: a client certificate and its key go together")
        self._paths = (authority, certificate, key)
        self._loaded = Loaded("the old client certificate", self._paths, self._read)

    def _read(self) -> tuple[bytes, Credentials]:
        authority, *pair = (configfile.read_text(p).encode() if p else b"" for p in self._paths)
        found = authority, Credentials(b"\n".join(pair).strip())
        if any(self._paths):
            try:
                Endpoint("", *found).tls()
            except WebhookError as error:
                raise FlagError(f"{', '.join(filter(None, self._paths))}: {error}") from None
        return found

    def current(self) -> tuple[bytes, Credentials]:
        return self._loaded.recent()
