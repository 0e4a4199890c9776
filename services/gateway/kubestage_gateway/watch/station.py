"""What NATS carries for one store under one identity."""

from collections.abc import Callable
from typing import Protocol

from kubestage import bus
from kubestage.pb.watch_pb2 import Changes, Heartbeat, WriteTrace
from kubestage.tasks import listening_time
from kubestage.telemetry.tracing import Tracing
from kubestage_gateway.watch.deliveries import Deliveries

SILENCE_SECONDS = 1.0
_NEVER = float("-inf")


class Listener(Protocol):
    def receive(self, message: Changes) -> None: ...

    def heartbeat(self, revision: int, last_change: int) -> None: ...

    def repair_if_needed(self) -> None: ...


class Station:
    def __init__(
        self, connection: bus.Bus | None, tracing: Tracing, store: str, identity: str
    ) -> None:
        self.identity = identity
        self.listeners: dict[str, Listener] = {}
        """By collection."""
        self.deliveries = Deliveries(tracing)
        self._store = store
        # A registry of an earlier release names no identity, and shares its subjects with any
        # other cluster. Its changes are taken from the registry itself.
        self._bus = connection if identity else None
        self._heard_at = _NEVER
        self._subscribe(bus.heartbeats(store), self._heartbeat)
        self._subscribe(bus.write_traces(store), self._traced)

    @property
    def is_alive(self) -> bool:
        return listening_time() - self._heard_at < SILENCE_SECONDS

    def add(self, collection: str, listener: Listener) -> None:
        def receive(payload: bytes) -> None:
            if (message := Changes.FromString(payload)).identity == self.identity:
                listener.receive(message)

        self.listeners[collection] = listener
        self._subscribe(bus.changes(collection), receive)

    def remove(self, collection: str) -> None:
        del self.listeners[collection]
        self._unsubscribe(bus.changes(collection))

    def close(self) -> None:
        self._unsubscribe(bus.heartbeats(self._store))
        self._unsubscribe(bus.write_traces(self._store))

    def _subscribe(self, subject: str, receiver: Callable[[bytes], None]) -> None:
        if self._bus is not None:
            self._bus.subscribe(bus.of_store(subject, self.identity), receiver)

    def _unsubscribe(self, subject: str) -> None:
        if self._bus is not None:
            self._bus.unsubscribe(bus.of_store(subject, self.identity))

    def _heartbeat(self, payload: bytes) -> None:
        if (beat := Heartbeat.FromString(payload)).identity != self.identity:
            return
        self._heard_at = _NEVER if beat.superseded else listening_time()
        for name, listener in list(self.listeners.items()):
            if beat.superseded:
                listener.repair_if_needed()
            else:
                listener.heartbeat(beat.revision, beat.last_change.get(name, beat.floor))

    def _traced(self, payload: bytes) -> None:
        if (trace := WriteTrace.FromString(payload)).identity == self.identity:
            self.deliveries.traced(trace)
