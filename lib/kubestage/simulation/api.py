"""One user's requests to the API server."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable

import aiohttp
import orjson

from kubestage.api.errors import ApiError
from kubestage.api.objects import Object

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1.0
# An event is one line, and holds a whole object.
_LONGEST_LINE = 4 << 20


class Api:
    def __init__(self, session: aiohttp.ClientSession, url: str, tls: ssl.SSLContext) -> None:
        self._session, self._url, self._tls = session, url, tls

    async def send(self, method: str, path: str, body: Object | None = None) -> Object:
        """Raises ApiError. A PATCH is a strategic merge patch."""
        media_type = f"application/{'strategic-merge-patch+' * (method == 'PATCH')}json"
        data, headers = body and orjson.dumps(body), {"Content-Type": media_type}
        asking = self._session.request(
            method, self._url + path, data=data, headers=headers, ssl=self._tls
        )
        async with asking as reply:
            answer: Object = await reply.json(content_type=None)
        if reply.status >= 300:
            raise ApiError.from_status(answer)
        return answer

    async def pods(self, node: str) -> AsyncIterator[tuple[str, Object]]:
        """Events for a node's pods, or for those with no node. Those that exist come first."""
        query = {"watch": "true", "fieldSelector": f"spec.nodeName={node}"}
        watching = self._session.get(
            f"{self._url}/api/v1/pods", params=query, ssl=self._tls, read_bufsize=_LONGEST_LINE
        )
        async with watching as reply:
            if reply.status != 200:
                raise ApiError.from_status(await reply.json(content_type=None))
            async for line in reply.content:
                if (event := orjson.loads(line))["type"] != "ERROR":
                    yield event["type"], event["object"]


def path_of(pod: Object) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


async def persisting(what: str, work: Callable[[], Awaitable[None]]) -> None:
    """Tries until it succeeds, and logs each new reason why it did not."""
    complaint = ""
    while True:
        try:
            return await work()
        except (ApiError, aiohttp.ClientError, OSError, orjson.JSONDecodeError) as error:
            if complaint != (complaint := str(error)):
                log.warning("%s failed: %s", what, complaint)
        await asyncio.sleep(_RETRY_SECONDS)


async def forever(what: str, work: Callable[[], Awaitable[None]], pause: float = 0.1) -> None:
    while True:
        await persisting(what, work)
        await asyncio.sleep(pause)
