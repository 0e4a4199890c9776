"""Moves clients between gateways, since a balancer only places new connections."""

import math
import random
import time
from collections.abc import Set
from weakref import WeakKeyDictionary

from kubestage.flags import Settings
from kubestage_gateway.filters.connections import ask_to_reconnect
from kubestage_gateway.flags import requests
from kubestage_gateway.http.exchange import Connection
from kubestage_gateway.request import Handler, Request

# So that the handshakes do not all come at once.
_MOVE_WITHIN_SECONDS = 5.0
# A balancer may put the few busiest clients together. This parts them in time.
_STEADY_CHANCE = 0.001


class Spreading:
    """Each client reconnects once when a gateway joins. A lone gateway disturbs nobody."""

    def __init__(self, connections: Set[Connection]) -> None:
        self._connections = connections
        self._others: Set[str] = frozenset()
        self._due: WeakKeyDictionary[Connection, float] = WeakKeyDictionary()
        self._is_first_look = True

    def see_others(self, others: Set[str]) -> None:
        # Those that are there when this one starts have given it their clients, not the reverse.
        if others - self._others and not self._is_first_look:
            now = time.monotonic()
            for connection in self._connections:
                self._due.setdefault(connection, now + random.uniform(0, _MOVE_WITHIN_SECONDS))
        self._others, self._is_first_look = others, False

    def filter(self, settings: Settings, inner: Handler) -> Handler:
        if not settings[requests.SPREAD_CONNECTIONS]:
            return inner

        async def handle(request: Request) -> None:
            if self._others:
                connection = request.http.connection
                is_due = self._due.get(connection, math.inf) <= time.monotonic()
                if is_due or random.random() < _STEADY_CHANCE:
                    ask_to_reconnect(connection)
            await inner(request)

        return handle
