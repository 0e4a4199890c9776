"""Puts the gateway together."""

import asyncio
from functools import cache, partial
from importlib import import_module

from kubestage.flags import FlagError
from kubestage.openapi import descriptions
from kubestage.runtime import Context
from kubestage_gateway.about import describe_server
from kubestage_gateway.address import advertised_address, with_port
from kubestage_gateway.audit import start_auditor
from kubestage_gateway.explain import dry_when_explained, explanation, forced_trace
from kubestage_gateway.extensions import Extensions
from kubestage_gateway.fairness.gate import Gate, max_in_flight
from kubestage_gateway.filters import connections
from kubestage_gateway.filters.auditing import auditing
from kubestage_gateway.filters.authentication import authentication
from kubestage_gateway.filters.authorization import authorization
from kubestage_gateway.filters.convoys import Convoys
from kubestage_gateway.filters.deadline import deadline
from kubestage_gateway.filters.impersonation import impersonation
from kubestage_gateway.filters.outcome import application
from kubestage_gateway.filters.spreading import Spreading
from kubestage_gateway.filters.trouble import Troubles
from kubestage_gateway.flags import requests, serving
from kubestage_gateway.http.listener import Listener
from kubestage_gateway.http.tls import Tls
from kubestage_gateway.lifecycle import Lifecycle
from kubestage_gateway.presence import Presence
from kubestage_gateway.request import Handler, Link, Request
from kubestage_gateway.room.link import making_room
from kubestage_gateway.routes.discovery import DiscoveryRoutes
from kubestage_gateway.routes.dispatch import dispatch
from kubestage_gateway.routes.forwarding import Forwarding
from kubestage_gateway.routes.resources import Resources
from kubestage_gateway.storageversions import keep_recording
from kubestage_gateway.watch import Watches

_NEEDED_BY_ALL = ("authn", "authz", "registry")


async def start(context: Context) -> None:
    settings = context.settings
    if problem := descriptions.problem():
        raise FlagError(problem)
    describe_server(context.gates)
    tls, listener, watches = Tls(settings), Listener(), Watches(context)
    lifecycle = Lifecycle(context, listener, watches)
    for peer in _NEEDED_BY_ALL:
        context.checks[f"stage/{peer}"] = partial(_missing, context, peer)
    context.advisories["stage/aggregator-proxy"] = partial(_missing, context, "aggregator-proxy")
    # Asking starts the connection, which discovery must find made.
    context.replicas("aggregator-proxy")

    # A registry is ready only while etcd answers it.
    context.checks["etcd"] = context.checks["stage/registry"]

    gate = Gate(context) if settings[requests.PRIORITY_AND_FAIRNESS] else None
    troubles = Troubles(settings, context.tracing)
    spread = Spreading(listener.connections)
    resources = Resources(context, watches)
    convoys = Convoys(lambda: resources.outstanding)
    chain: list[Link] = [
        lifecycle.counting,
        partial(connections.strict_transport, settings),
        partial(connections.goaway, settings),
        partial(connections.uncompressed, context.gates),
        partial(spread.filter, settings),
        partial(deadline, settings),
        partial(connections.cors, settings),
        convoys.filter,
        partial(forced_trace, context),
        partial(authentication, context, partial(auditing, start_auditor(context))),
        partial(explanation, context),
        partial(impersonation, context),
        partial(making_room, context),
        gate.filter if gate else partial(max_in_flight, settings),
        partial(authorization, context),
    ]
    handler = _routes(context, resources, gate)
    for link in reversed(chain):
        handler = link(handler)

    await listener.open(settings, tls, application(context.tracing, handler, troubles))
    context.background("closing idle connections", listener.keep_closing_idle)
    if not context.shares_process:
        context.background("measuring the wait for a processor", convoys.keep_measuring)
    context.background("reloading certificates", tls.keep_reloading)
    context.background("announcing readiness", lifecycle.announce_readiness)
    presence = Presence(context, spread.see_others)
    context.background("announcing this gateway", presence.keep_announcing)
    if context.gates["StorageVersionAPI"]:
        context.background(
            "recording storage versions", partial(keep_recording, context, presence.name)
        )
    if path := settings[requests.DEBUG_SOCKET]:
        from kubestage_gateway.routes.debug import serve_debug_socket

        await serve_debug_socket(context, path)
    context.on_drain(listener.leave_shared_port)
    context.on_drain(presence.withdraw)
    context.on_drain(lifecycle.drain)


def _missing(context: Context, peer: str) -> str | None:
    return None if context.replicas(peer) else f"no replica of {peer} is ready"


def _routes(context: Context, resources: Resources, gate: Gate | None) -> Handler:
    settings, extensions = context.settings, Extensions(context)
    address = with_port(advertised_address(settings), settings[serving.SECURE_PORT])
    discovery = DiscoveryRoutes(context, extensions, address)

    @cache
    def application() -> Handler:
        from kubestage_gateway.routes.pages import pages_handler

        return pages_handler(context, extensions, discovery, gate)

    async def pages(request: Request) -> None:
        if not application.cache_info().currsize:
            # FastAPI is most of the gateway's import time, and API requests should not wait for it.
            await asyncio.to_thread(import_module, "kubestage_gateway.routes.pages")
        await application()(request)

    routes = dispatch(extensions, Forwarding(context), resources, discovery, pages)
    return dry_when_explained(context, extensions, routes)
