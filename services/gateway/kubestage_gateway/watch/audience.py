"""The watchers of one resource that want the same form, and so get the same bytes.

It decides; a `Courier` talks to the registry and wakes the watchers. Changes are offered at any
time, and leave the backlog one batch at a time:

    idle --begin--> fetching --deliver or refuse--> answered --settle--> idle

Large objects are fetched a few at a time, so `deliver` may take only the start of a batch.
Only `settle` moves `revision` past a batch, so a bookmark never overtakes an event. It also
follows a step that failed, once `end` has ended the watchers that the failure may have cheated.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import orjson

from kubestage.api.errors import ApiError
from kubestage.api.objects import api_version
from kubestage.codec import JSON
from kubestage.codec.framing import watch_event
from kubestage.pb.watch_pb2 import Change, Form, Wanted
from kubestage_gateway.watch.state import BACKLOG_BYTES, WatcherState, for_client

BACKLOG_CHANGES = 50_000
CHANGES_AT_ONCE = 256
_BYTES_AT_ONCE = 4 << 20
# Most narrow watches fix one of these, the likeliest to tell watchers apart first.
_INDEXED_FIELDS = ("spec.nodeName", "metadata.name", "metadata.namespace")

Selectable = tuple[Mapping[str, str], Mapping[str, str]]
Selectors = tuple[str, str]
Slot = tuple[str, str] | None


class Event(NamedTuple):
    change: Change
    type: str
    with_columns: bool
    watchers: list[WatcherState]

    def wanted(self) -> Wanted:
        return Wanted(
            revision=self.change.revision,
            key=self.change.key,
            before=self.type == "DELETED",
            with_columns=self.with_columns,
        )


def _slot(watcher: WatcherState) -> Slot:
    for name in _INDEXED_FIELDS:
        if (value := watcher.fields.exact(name)) is not None:
            return name, value
    return None


def _selectors(watcher: WatcherState) -> Selectors:
    return watcher.plan.label_selector, watcher.plan.field_selector


class Audience:
    def __init__(self, form: Form, revision: int) -> None:
        self.form = form
        self.revision = revision
        """Every change up to here has been given to its watchers."""
        self.identity = ""
        self.backlog: deque[Change] = deque()
        self.ended: list[WatcherState] = []
        """Those that were ended here, and have yet to be woken."""
        self._offered = revision
        self._backlog_bytes = 0
        self._carried_version = None if form.shape else api_version(form.group, form.version)
        self._is_json = form.media_type == JSON
        self._watchers: dict[Slot, dict[Selectors, set[WatcherState]]] = {}
        """Those with the same selectors are kept together, and judged once."""
        self._batch: list[Change] = []
        self._batch_events: list[Event] = []

    def __bool__(self) -> bool:
        return bool(self._watchers)

    def add(self, watcher: WatcherState) -> None:
        groups = self._watchers.setdefault(_slot(watcher), {})
        groups.setdefault(_selectors(watcher), set()).add(watcher)

    def remove(self, watcher: WatcherState) -> None:
        slot, selectors = _slot(watcher), _selectors(watcher)
        self._watchers[slot][selectors].discard(watcher)
        if not self._watchers[slot][selectors]:
            del self._watchers[slot][selectors]
        if not self._watchers[slot]:
            del self._watchers[slot]

    def _everyone(self) -> Iterator[WatcherState]:
        for groups in self._watchers.values():
            yield from chain.from_iterable(groups.values())

    def end(self, error: ApiError | None = None) -> None:
        self._abort(self._everyone(), error)

    def _abort(self, watchers: Iterable[WatcherState], error: ApiError | None = None) -> None:
        for watcher in watchers:
            watcher.abort(error)
            self.ended.append(watcher)

    def take_ended(self) -> list[WatcherState]:
        ended, self.ended = self.ended, []
        return ended

    def offer(self, changes: Sequence[Change], revision: int, identity: str = "") -> None:
        self._offered, self.identity = revision, identity
        self.backlog += changes
        self._backlog_bytes += sum(change.ByteSize() for change in changes)
        if len(self.backlog) > BACKLOG_CHANGES or self._backlog_bytes > BACKLOG_BYTES:
            self.backlog.clear()
            self._backlog_bytes = 0
            self.end()
        if not self.backlog and not self._batch:
            self.revision = revision

    def begin(self) -> list[Wanted]:
        """Judges the next batch, and gives the objects that a registry must render for it."""
        wanted = []
        size = 0
        while self.backlog and len(self._batch) < CHANGES_AT_ONCE and size < _BYTES_AT_ONCE:
            self._batch.append(self.backlog.popleft())
            size += self._batch[-1].ByteSize()
        self._backlog_bytes -= size
        for change in self._batch:
            for event in self._events(change):
                self._batch_events.append(event)
                if not self._carries(event):
                    wanted.append(event.wanted())
        return wanted

    def deliver(self, objects: Iterable[bytes]) -> list[Event]:
        """Pushes the batch's events, as far as these of the objects that `begin` wanted go."""
        fetched, media_type, events = iter(objects), self.form.media_type, self._batch_events
        for count, event in enumerate(events):
            encoded: bytes | None
            if self._carries(event):
                encoded = event.change.object if self._is_json else event.change.protobuf
            else:
                encoded = next(fetched, None)
            if encoded is None:
                self._batch_events, self.revision = events[count:], event.change.revision - 1
                return events[:count]
            frame, revision = watch_event(event.type, encoded, media_type), event.change.revision
            for watcher in event.watchers:
                watcher.push(revision, frame)
        self._batch_events = []
        return events

    def refuse(self, refusal: ApiError) -> None:
        """The objects cannot be had. After an outage, clients resume without being told why."""
        error = for_client(refusal)
        for event in self._batch_events:
            self._abort(event.watchers, error if error.code != 503 else None)

    def settle(self) -> None:
        for change in self._batch:
            if not change.key:
                # The resource was redefined or removed.
                self._abort(self._planned_before(change))
        self._batch, self._batch_events = [], []
        # Several changes can share a revision, and the rest may still be waiting.
        self.revision = self.backlog[0].revision - 1 if self.backlog else self._offered

    def _planned_before(self, change: Change) -> Iterator[WatcherState]:
        return (each for each in self._everyone() if each.plan.revision < change.revision)

    def _carries(self, event: Event) -> bool:
        change = event.change
        version = change.api_version if self._is_json else change.protobuf_api_version
        return event.type != "DELETED" and version == self._carried_version

    def _events(self, change: Change) -> Iterator[Event]:
        before: Selectable | None = orjson.loads(change.before) if change.before else None
        same = change.after == change.before
        after = before if same else orjson.loads(change.after) if change.after else None
        if change.unreadable:
            self._end_undecided(change)
        slots: set[Slot] = {None}
        for _, fields in filter(None, (before, after)):
            slots.update((name, fields.get(name, "")) for name in _INDEXED_FIELDS)
        groups: dict[tuple[str, bool], list[WatcherState]] = {}
        for slot in slots if change.key else ():
            for alike in self._watchers.get(slot, {}).values():
                selects = next(iter(alike)).selects
                was = before is not None and selects(*before)
                if was if same else after is not None and selects(*after):
                    kind = "MODIFIED" if was else "ADDED"
                elif was:
                    kind = "DELETED"
                else:
                    continue
                if self.form.shape != "Table":
                    groups.setdefault((kind, False), []).extend(alike)
                    continue
                for watcher in alike:
                    columns = watcher.needs_columns and watcher.takes_columns(change.revision)
                    groups.setdefault((kind, columns), []).append(watcher)
        return (Event(change, *group, watchers) for group, watchers in groups.items())

    def _end_undecided(self, change: Change) -> None:
        """They come back from their last event, and the registry then reads it or says why not."""
        namespace, _, name = change.key.rpartition("/")
        known = {"metadata.name": name, "metadata.namespace": namespace}
        self._abort(each for each in self._planned_before(change) if each.needs_more_than(known))
