"""Moves clients between gateways, since a balancer only places new connections."""

import math
import random
import time
from collections.abc import Awaitable, Mapping, Set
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
        self._renewals: Mapping[str, str] | None = None
        self._others: Set[str] = frozenset()
        self._due: WeakKeyDictionary[Connection, float] = WeakKeyDictionary()

    def see_others(self, renewals: Mapping[str, str]) -> None:
        # Those that were there first give clients to this one, not the reverse.
        before = renewals if self._renewals is None else self._renewals
        if renewals.keys() - before.keys():
            now = time.monotonic()
            for connection in self._connections:
                self._due.setdefault(connection, now + random.uniform(0, _MOVE_WITHIN_SECONDS))
        # A Lease that has not been seen to change may be a dead predecessor's.
        renewed = {holder for holder, when in renewals.items() if before.get(holder) != when}
        self._renewals, self._others = renewals, (self._others & renewals.keys()) | renewed

    def filter(self, settings: Settings, inner: Handler) -> Handler:
        if not settings[requests.SPREAD_CONNECTIONS]:
            return inner

        def handle(request: Request) -> Awaitable[None]:
            if self._others:
                connection = request.http.connection
                is_due = self._due.get(connection, math.inf) <= time.monotonic()
                if is_due or random.random() < _STEADY_CHANCE:
                    ask_to_reconnect(connection)
            return inner(request)

        return handle
