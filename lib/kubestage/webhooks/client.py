"""Posts JSON to webhooks on kept connections."""

import asyncio
import errno
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import orjson

from kubestage.api.addresses import host_to_dial
from kubestage.api.errors import timeout as timed_out
from kubestage.api.objects import Object
from kubestage.rpc import time_left
from kubestage.tasks import patience
from kubestage.telemetry.tracing import trace_headers
from kubestage.webhooks.egress import EgressSelector, Route
from kubestage.webhooks.endpoint import Endpoint, WebhookError
from kubestage.webhooks.failures import connection_problem
from kubestage.webhooks.replies import read_json
from kubestage.webhooks.routing import REDIRECTS, proxy_for, redirected
from kubestage.webhooks.services import ServiceResolver

if TYPE_CHECKING:
    import aiohttp

LARGEST_REPLY = 16 << 20
_LONGEST_HEADER = 10 << 20
# Any caller may be able to stall this stage, which must not make a webhook fail.
_TICK = 0.02
_MOST_RETRIES = 10
_OUT_OF_RESOURCES = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)


class _Busy(WebhookError):
    """The webhook has said when to ask again."""

    def __init__(self, code: int, seconds: int) -> None:
        super().__init__(f"the webhook answered {code}", code)
        self.seconds = seconds


class _Moved(WebhookError):
    def __init__(self, code: int, location: str) -> None:
        super().__init__(f"stopped after {_MOST_RETRIES} redirects", code)
        self.location = location


class _Unresolved(WebhookError):
    """The Service has no address."""


class WebhookClient:
    """One serves any number of endpoints. Close it when the stage stops."""

    def __init__(
        self,
        resolver: ServiceResolver | None = None,
        largest_reply: int = LARGEST_REPLY,
        egress: EgressSelector | None = None,
    ) -> None:
        self._resolver = resolver
        self._largest_reply = largest_reply
        self._egress = egress or EgressSelector()
        self._sessions: dict[Route | None, aiohttp.ClientSession] = {}

    async def post(self, endpoint: Endpoint, body: Object, timeout: float) -> Object:
        """The JSON object of a 2xx reply. Anything else raises WebhookError."""
        content = await self.send(endpoint, orjson.dumps(body), timeout)
        try:
            reply = read_json(content)
        except ValueError:
            reply = None
        if not isinstance(reply, dict):
            raise WebhookError("the reply is not a JSON object", 200)
        return reply

    async def send(
        self, endpoint: Endpoint, body: bytes, timeout: float, method: str = "POST"
    ) -> bytes:
        """The body of a 2xx reply.

        `timeout` is the webhook's own. Never shorten it to the request's deadline: the caller
        chooses that, and could make any webhook fail. A request that expires is cancelled.
        """
        session = await self._open(self._route(endpoint))
        from aiohttp import ClientError, ClientHttpProxyError, ClientResponseError

        ignorable, target = True, endpoint
        try:
            async with patience(timeout, _TICK):
                for _ in range(_MOST_RETRIES):
                    try:
                        return await self._exchange(session, method, target, body)
                    except _Busy as busy:
                        await asyncio.sleep(busy.seconds)
                    except _Moved as moved:
                        target = redirected(target, moved.location, bool(body))
                return await self._exchange(session, method, target, body)
        except TimeoutError:
            why = "context deadline exceeded"
        except ClientHttpProxyError as error:
            why = f"proxyconnect: the proxy answered {error.status}"
        except ClientResponseError:
            why = "the reply is not HTTP"
        except _Unresolved as error:
            why = str(error)
        except (ClientError, OSError, ValueError) as error:
            why = _problem(error, target)
            ignorable = getattr(error, "errno", None) not in _OUT_OF_RESOURCES
        raise WebhookError(f'{method.title()} "{endpoint.url}": {why}', ignorable=ignorable)

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()

    def _route(self, endpoint: Endpoint) -> Route | None:
        """None for no egress proxy."""
        routes = {"cluster": self._egress.cluster, "controlplane": self._egress.controlplane}
        route = routes.get(endpoint.network or ("cluster" if endpoint.service else "controlplane"))
        return None if route is None or route.is_direct else route

    async def _open(self, route: Route | None) -> "aiohttp.ClientSession":
        if not self._sessions:
            # The import takes a few tenths of a second, which no other request should wait for.
            await asyncio.to_thread(import_module, "aiohttp")
        if route not in self._sessions:
            import aiohttp

            from kubestage.webhooks.tunnelled import Tunnelled

            connector = partial(Tunnelled, route) if route else aiohttp.TCPConnector
            self._sessions[route] = aiohttp.ClientSession(
                # With a shared limit, a slow webhook would use up the others' connections.
                connector=connector(limit=0, keepalive_timeout=60),
                timeout=aiohttp.ClientTimeout(),
                cookie_jar=aiohttp.DummyCookieJar(),
                max_line_size=_LONGEST_HEADER,
                max_field_size=_LONGEST_HEADER,
            )
        return self._sessions[route]

    async def _exchange(
        self, session: "aiohttp.ClientSession", method: str, endpoint: Endpoint, body: bytes
    ) -> bytes:
        url, headers = endpoint.url, _headers(endpoint)
        if endpoint.service is not None:
            if self._resolver is None:
                raise WebhookError("this webhook cannot be named by a Service")
            try:
                host, port = await self._resolver.resolve(endpoint.service)
            except WebhookError as error:
                raise _Unresolved(str(error)) from None
            host, parts = host_to_dial(host), urlsplit(url)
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
            proxy=None if endpoint.service or self._route(endpoint) else proxy_for(url),
        ) as response:
            content = bytearray()
            async for chunk in response.content.iter_any():
                content += chunk
                if len(content) > self._largest_reply:
                    why = f"the reply is longer than {self._largest_reply} bytes"
                    raise WebhookError(why, response.status, ignorable=False)
            pause = response.headers.get("Retry-After", "")
            if (response.status == 429 or response.status >= 500) and pause.isdecimal():
                raise _Busy(response.status, int(pause[:9]))
            # After the others, a client asks again with GET.
            if response.status in (REDIRECTS if method == "GET" else (307, 308)):
                raise _Moved(response.status, response.headers.get("Location", ""))
            if not 200 <= response.status < 300:
                raise WebhookError(f"the webhook answered {response.status}", response.status)
            return bytes(content)


def excusable(error: WebhookError) -> bool:
    """Whether a failure policy may let the request go on. Raises a 504 if that has expired."""
    # A webhook is told the deadline, and may give up at it before this call is cancelled.
    if time_left() <= 0:
        raise timed_out("request did not complete within the allotted timeout")
    return error.ignorable


def _problem(error: Exception, endpoint: Endpoint) -> str:
    if isinstance(error, ValueError) and not isinstance(error, OSError):
        return str(error)
    parts = urlsplit(endpoint.url)
    return connection_problem(error, parts.hostname or "", parts.port)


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
