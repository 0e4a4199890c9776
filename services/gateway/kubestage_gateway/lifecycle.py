"""Counts the requests in flight, and stops the gateway without failing any."""

import asyncio
import logging
import os
import socket
from collections.abc import Callable
from contextlib import suppress

from kubestage.api.errors import too_many_requests
from kubestage.runtime import Context
from kubestage_gateway import metrics
from kubestage_gateway.filters.connections import ask_to_reconnect
from kubestage_gateway.flags import requests, serving
from kubestage_gateway.http.listener import Listener
from kubestage_gateway.request import Handler, Request
from kubestage_gateway.watch import Watches

log = logging.getLogger(__name__)

READ_VERBS = ("get", "list", "watch", "head")
_POLL_SECONDS = 0.02
# Long enough for a request that was sent before its client knew to arrive.
_QUIET_SECONDS = 0.5
_FLUSH_SECONDS = 2.0
_PROBES = ("/readyz", "/livez", "/healthz", "/metrics")


def notify_systemd(state: str) -> None:
    if path := os.environ.get("NOTIFY_SOCKET"):
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
                manager.sendto(state.encode(), "\0" + path[1:] if path[0] == "@" else path)
        except OSError as error:
            log.warning("cannot notify systemd: %s", error)


async def _until(condition: Callable[[], bool], seconds: float | None) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not condition():
                await asyncio.sleep(_POLL_SECONDS)


class Lifecycle:
    def __init__(self, context: Context, listener: Listener, watches: Watches) -> None:
        self._context = context
        self._listener = listener
        self._watches = watches
        self._in_flight = [0, 0]
        """Writes, then reads."""
        self._refusing = False
        metrics.IN_FLIGHT.labels("mutating").set_function(lambda: self._in_flight[False])
        metrics.IN_FLIGHT.labels("readOnly").set_function(lambda: self._in_flight[True])

    def counting(self, inner: Handler) -> Handler:
        context, in_flight = self._context, self._in_flight

        async def handle(request: Request) -> None:
            if context.stopping:
                ask_to_reconnect(request.http.connection)
                if self._refusing and request.info.path not in _PROBES:
                    raise too_many_requests(
                        "The apiserver is shutting down, please try again later.", 5
                    )
            if request.info.long_running:
                return await inner(request)
            reads = request.info.verb in READ_VERBS
            in_flight[reads] += 1
            context.handlers.in_flight += 1
            try:
                return await inner(request)
            finally:
                in_flight[reads] -= 1
                context.handlers.in_flight -= 1

        return handle

    async def announce_readiness(self) -> None:
        await _until(lambda: not self._context.problems(), None)
        await self._listener.join_shared_port()
        notify_systemd("READY=1\n")

    async def drain(self) -> None:
        """Runs once /readyz fails."""
        settings, listener = self._context.settings, self._listener
        notify_systemd("STOPPING=1\n")
        await asyncio.sleep(settings[serving.SHUTDOWN_DELAY])
        self._refusing = settings[serving.SHUTDOWN_RETRY_AFTER]
        if not self._refusing:
            listener.stop_accepting()
        for connection in listener.connections:
            connection.retire()
        if listener.connections:
            await asyncio.sleep(_QUIET_SECONDS)
        await asyncio.gather(
            _until(lambda: not any(self._in_flight), settings[requests.REQUEST_TIMEOUT]),
            self._end_watches(settings[serving.WATCH_TERMINATION]),
        )
        listener.stop_accepting()
        await _until(lambda: not any(self._in_flight), settings[requests.REQUEST_TIMEOUT])
        await self._end_watches(0)
        await _until(self._all_closed, _FLUSH_SECONDS)
        for connection in list(listener.connections):
            connection.transport.abort()

    def _all_closed(self) -> bool:
        self._listener.close_idle(_QUIET_SECONDS / 5)
        return not self._listener.connections

    async def _end_watches(self, seconds: float) -> None:
        """At an even rate, so that their clients do not all come back at once."""
        watchers, clock = list(self._watches.active), asyncio.get_running_loop().time
        start, gap = clock(), min(seconds / max(len(watchers), 1), 1 / 200)
        for count, watcher in enumerate(watchers):
            if (early := start + count * gap - clock()) > 0:
                await asyncio.sleep(early)
            watcher.close()
