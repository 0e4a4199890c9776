"""Where a webhook is, whom to trust there, and what to show it."""

import base64
import ssl
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

from kubestage.api.objects import Object
from kubestage.api.urls import parse_url
from kubestage.telemetry import conventions
from kubestage.tls import client_context


class WebhookError(Exception):
    """A call failed. The text never quotes the reply, which may quote the request."""

    def __init__(self, message: str, code: int = 0, *, ignorable: bool = True) -> None:
        super().__init__(message)
        self.code = code
        """The reply's HTTP status, or 0 if there was none."""
        self.ignorable = ignorable
        """False if this server met a limit of its own, which no failure policy may excuse."""


class Service(NamedTuple):
    namespace: str
    name: str
    port: int = 443

    @property
    def host(self) -> str:
        """The name that its certificate must have."""
        return f"{self.name}.{self.namespace}.svc"


@dataclass(frozen=True)
class Credentials:
    certificate_and_key: bytes = field(default=b"", repr=False)
    """PEM."""
    authorization: str = field(default="", repr=False)
    token_file: Path | None = None
    """Read for each call, since such tokens are rotated."""

    def header(self) -> str:
        if self.token_file is None:
            return self.authorization
        return f"Bearer {self.token_file.read_text('utf-8-sig').strip()}"


@dataclass(frozen=True)
class Endpoint:
    url: str
    authorities: bytes = b""
    """PEM. With none, the system's are trusted."""
    credentials: Credentials = Credentials()
    service: Service | None = None
    server_name: str = ""
    verify: bool = True
    network: str = ""
    """`cluster`, `controlplane` or `direct`. Empty: by whether it is a Service."""

    @classmethod
    def from_client_config(cls, config: Object) -> Self:
        """From the valid `clientConfig` of a webhook configuration or a CRD."""
        authorities = base64.b64decode(config.get("caBundle") or "")
        if not (named := config.get("service")):
            return cls(config.get("url", ""), authorities)
        service = Service(named["namespace"], named["name"], named.get("port") or 443)
        url = f"https://{service.host}:{service.port}{named.get('path') or ''}"
        return cls(url, authorities, service=service, server_name=service.host)

    def attributes(self) -> conventions.Attributes:
        """For the span of a call. The path is left out, since it may hold a token."""
        try:
            url = parse_url(self.url)
        except ValueError:
            return {}
        server = conventions.of_server(f"{url.hostname}:{url.port or 443}")
        return {"http.request.method": "POST", **server}

    def tls(self) -> ssl.SSLContext:
        """Raises WebhookError if a certificate or key cannot be read."""
        identity = self.credentials.certificate_and_key
        return _tls(self.authorities, identity, self.verify, self.server_name)


# Kept connections are pooled by context, so one verified for a name never serves another name.
@lru_cache(1024)
def _tls(authorities: bytes, identity: bytes, verify: bool, server_name: str) -> ssl.SSLContext:
    try:
        return client_context(authorities or None, identity, verify=verify)
    except ValueError as error:
        raise WebhookError(str(error)) from None
