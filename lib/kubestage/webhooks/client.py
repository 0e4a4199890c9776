"""Posts JSON to webhooks on kept connections."""

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import orjson

from kubestage.api.objects import Object
from kubestage.telemetry.tracing import trace_headers
from kubestage.webhooks.endpoint import Endpoint, WebhookError
from kubestage.webhooks.services import ServiceResolver

if TYPE_CHECKING:
    import aiohttp

LARGEST_REPLY = 16 << 20


class WebhookClient:
    """One serves any number of endpoints. Close it when the stage stops."""

    def __init__(
        self, resolver: ServiceResolver | None = None, largest_reply: int = LARGEST_REPLY
    ) -> None:
        self._resolver = resolver
        self._largest_reply = largest_reply
        self._session: aiohttp.ClientSession | None = None

    async def post(self, endpoint: Endpoint, body: Object, timeout: float) -> Object:
        """The JSON object of a 2xx reply. Anything else raises WebhookError."""
        content = await self.send(endpoint, orjson.dumps(body), timeout)
        try:
            reply = orjson.loads(content)
        except orjson.JSONDecodeError:
            reply = None
        if not isinstance(reply, dict):
            raise WebhookError("the reply is not a JSON object", 200)
        return reply

    async def send(
        self, endpoint: Endpoint, body: bytes, timeout: float, method: str = "POST"
    ) -> bytes:
        """The body of a 2xx reply."""
        session = await self._open()
        from aiohttp import ClientError, ClientResponseError

        try:
            async with asyncio.timeout(timeout):
                return await self._exchange(session, method, endpoint, body)
        except TimeoutError:
            why = "context deadline exceeded"
        except ClientResponseError:
            why = "the reply is not HTTP"
        except (ClientError, OSError, ValueError) as error:
            why = str(error) or type(error).__name__
        raise WebhookError(f'{method.title()} "{endpoint.url}": {why}')

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()

    async def _open(self) -> "aiohttp.ClientSession":
        if self._session is None:
            # The import takes a few tenths of a second, which no other request should wait for.
            await asyncio.to_thread(import_module, "aiohttp")
        if self._session is None:
            import aiohttp

            self._session = aiohttp.ClientSession(
                # With a shared limit, a slow webhook would use up the others' connections.
                connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=60),
                timeout=aiohttp.ClientTimeout(),
                cookie_jar=aiohttp.DummyCookieJar(),
            )
        return self._session

    async def _exchange(
        self, session: "aiohttp.ClientSession", method: str, endpoint: Endpoint, body: bytes
    ) -> bytes:
        url, headers = endpoint.url, _headers(endpoint)
        if endpoint.service is not None:
            if self._resolver is None:
                raise WebhookError("this webhook cannot be named by a Service")
            host, port = await self._resolver.resolve(endpoint.service)
            parts = urlsplit(url)
            headers["Host"] = parts.netloc
            address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
            url = parts._replace(netloc=address).geturl()
        async with session.request(
            method,
            url,
            data=body or None,
            headers=headers,
            ssl=endpoint.tls(),
            server_hostname=endpoint.server_name or None,
            allow_redirects=False,
        ) as response:
            content = bytearray()
            async for chunk in response.content.iter_any():
                content += chunk
                if len(content) > self._largest_reply:
                    why = f"the reply is longer than {self._largest_reply} bytes"
                    raise WebhookError(why, response.status)
            if not 200 <= response.status < 300:
                raise WebhookError(f"the webhook answered {response.status}", response.status)
            return bytes(content)


def _headers(endpoint: Endpoint) -> dict[str, str]:
    traceparent, tracestate = trace_headers()
    headers = {
        "Content-Type": "application/json",
        "Accept": "application/json, */*",
        "User-Agent": "kubestage",
        "Authorization": endpoint.credentials.header(),
        "traceparent": traceparent,
        "tracestate": tracestate,
    }
    return {name: value for name, value in headers.items() if value}
