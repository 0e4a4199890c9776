"""Puts aggregator-proxy together."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing

from kubestage.api.errors import unavailable
from kubestage.contracts.proxy import DESCRIBE_EXTENSIONS, FORWARD
from kubestage.pb.proxy_pb2 import Inbound, Outbound
from kubestage.runtime import Context
from kubestage_aggregator_proxy import flags
from kubestage_aggregator_proxy.caller import Caller
from kubestage_aggregator_proxy.egress import Egress
from kubestage_aggregator_proxy.extensions.monitor import Monitor
from kubestage_aggregator_proxy.extensions.servers import ExtensionServers
from kubestage_aggregator_proxy.nodes.forwarding import Workloads
from kubestage_aggregator_proxy.upstream import Upstream, UpstreamError


async def start(context: Context) -> None:
    upstream = Upstream(Egress(context.settings[flags.EGRESS_FILE]))
    servers = ExtensionServers(context, upstream)
    workloads = Workloads(context.settings, upstream)
    monitor = Monitor(context, servers)

    async def forward(requests: AsyncIterator[Outbound]) -> AsyncGenerator[Inbound, None]:
        requests = aiter(requests)
        if (first := await anext(requests, None)) is None:
            return
        caller = Caller(first, requests)
        serve = servers.forward if first.head.api_service else workloads.forward
        try:
            async with aclosing(caller.replies(serve(caller))) as replies:
                async for reply in replies:
                    yield reply
        except UpstreamError as error:
            # The request may have reached the server, so clients are not told to retry.
            raise unavailable(f"error trying to reach service: {error}", retry_after=0) from None

    context.handle_duplex(FORWARD, forward)
    context.handle(DESCRIBE_EXTENSIONS, monitor.describe)
    context.background("closing idle connections", upstream.keep_closing_idle)
    context.on_stop(monitor.stop)
