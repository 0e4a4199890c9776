"""Lets the server call webhooks that a test serves itself."""

import base64
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kubestage.api.objects import Object, clone, dig
from kubestage.local.ports import LOOPBACK
from kubestage.testing.client import Client
from kubestage.testing.models import as_object
from kubestage.tls import server_context


class LocalWebhooks:
    """An address and a certificate to serve with. Nothing listens until the test does."""

    host = LOOPBACK

    def __init__(self, client: Client, port: int, cert_dir: Path) -> None:
        self.port = port
        self.url = f"https://{self.host}:{port}"
        self.cert_dir = cert_dir
        """It holds `tls.crt` and `tls.key`, where controller-runtime looks for them."""
        self.certificate, self.key = cert_dir / "tls.crt", cert_dir / "tls.key"
        self.ssl_context = server_context(self.certificate.read_bytes() + self.key.read_bytes())
        self._client = client

    def localized(self, given: Any) -> Object:
        """A copy in which each webhook's `service` is this address, with the same path."""
        obj = clone(as_object(given))
        bundle = base64.b64encode(self._client.tls_files[0].read_bytes())
        for config in _client_configs(obj):
            if service := config.pop("service", None):
                config["url"] = self.url + (service.get("path") or "")
                config["caBundle"] = bundle.decode()
        return obj

    def apply(self, obj: Any, namespace: str = "default") -> Object:
        return self._client.apply(self.localized(obj), namespace)

    def load(self, *paths: str | Path, namespace: str = "default") -> list[Object]:
        return self._client.load(*paths, namespace=namespace, changing=self.localized)


def _client_configs(obj: Object) -> Iterator[Object]:
    holders = [dig(obj, "spec", "conversion", "webhook")]
    if obj["kind"].endswith("WebhookConfiguration"):
        holders = obj.get("webhooks") or []
    return filter(None, (dig(holder, "clientConfig") for holder in holders))
