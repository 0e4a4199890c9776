"""The way to a URL: through the environment's proxy, and on from a redirect."""

import os
from contextlib import suppress
from dataclasses import replace
from ipaddress import ip_address, ip_network
from urllib.parse import urljoin, urlsplit

from kubestage.webhooks.endpoint import Endpoint, WebhookError

REDIRECTS = (301, 302, 303, 307, 308)


def _setting(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def proxy_for(url: str) -> str | None:
    """As Go chooses: never for loopback, and `NO_PROXY` may hold ranges."""
    parts = urlsplit(url)
    host, proxy = parts.hostname or "", _setting(f"{parts.scheme.upper()}_PROXY")
    if not proxy or host == "localhost":
        return None
    from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

    exceptions = _setting("NO_PROXY").replace("*.", ".")
    if proxy_bypass_environment(parts.netloc, {"no": exceptions}):
        return None
    for each in ("127.0.0.0/8", "::1", *exceptions.split(",")):
        with suppress(ValueError):
            if ip_address(host) in ip_network(each.strip(), strict=False):
                return None
    return proxy if "://" in proxy else f"http://{proxy}"


def redirected(endpoint: Endpoint, location: str, has_body: bool) -> Endpoint:
    """A body may be a Secret, so it goes to no server but the one that was configured."""
    url = urljoin(endpoint.url, location)
    old, new = urlsplit(endpoint.url), urlsplit(url)
    if new.scheme != "https":
        raise WebhookError("redirected to a URL that is not https")
    if (new.hostname, new.port or 443) == (old.hostname, old.port or 443):
        return replace(endpoint, url=url)
    if has_body:
        raise WebhookError("redirected to another server")
    return Endpoint(url, endpoint.authorities, verify=endpoint.verify, network=endpoint.network)
