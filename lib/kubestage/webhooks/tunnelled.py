"""aiohttp's connections through an egress proxy."""

import asyncio
from typing import Any

import aiohttp

from kubestage.webhooks.egress import Route


class Tunnelled(aiohttp.BaseConnector):
    """Names are resolved at the far end, where the server is."""

    allowed_protocol_schema_set = frozenset({"http", "https"})

    def __init__(self, route: Route, **options: Any) -> None:
        super().__init__(**options)
        self._route = route

    async def _create_connection(
        self, req: aiohttp.ClientRequest, traces: Any, timeout: Any
    ) -> Any:
        host = req.url.raw_host or ""
        tunnel = await self._route.socket_to(host, req.port or 443)
        tls: Any = {"ssl": req.ssl, "server_hostname": req.server_hostname or host}
        _, protocol = await asyncio.get_running_loop().create_connection(
            self._factory, sock=tunnel, **(tls if req.is_ssl() else {})
        )
        return protocol
