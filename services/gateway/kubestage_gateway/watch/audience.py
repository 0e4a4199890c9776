"""The watchers of one resource that want the same form, and so get the same bytes."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import orjson

from kubestage.api.errors import ApiError, internal
from kubestage.api.objects import api_version
from kubestage.codec import JSON
from kubestage.codec.framing import watch_event
from kubestage.contracts.registry import RENDER
from kubestage.pb.watch_pb2 import Change, Form, RenderRequest, Wanted
from kubestage.rpc import set_deadline
from kubestage.runtime import Context
from kubestage.tasks import detach
from kubestage_gateway.watch.watcher import Watcher, for_client

log = logging.getLogger(__name__)

_BACKLOG_CHANGES = 50_000
_CHANGES_AT_ONCE = 256
# Most narrow watches fix one of these, the likeliest to tell watchers apart first.
_INDEXED_FIELDS = ("spec.nodeName", "metadata.name", "metadata.namespace")

Selectable = tuple[Mapping[str, str], Mapping[str, str]]
Selectors = tuple[str, str]
Slot = tuple[str, str] | None


class _Event(NamedTuple):
    change: Change
    type: str
    with_columns: bool
    watchers: list[Watcher]


def crashed(error: Exception) -> ApiError:
    """Logs a failure that may have lost an event, and gives what its watchers are told."""
    log.error("watches were ended by a failure", exc_info=error)
    return internal(f"the gateway failed with {type(error).__name__}; see its log")


def _slot(watcher: Watcher) -> Slot:
    for name in _INDEXED_FIELDS:
        if (value := watcher.fields.exact(name)) is not None:
            return name, value
    return None


def _selectors(watcher: Watcher) -> Selectors:
    return watcher.plan.label_selector, watcher.plan.field_selector


class Audience:
    def __init__(
        self, context: Context, form: Form, revision: int, delivered: Callable[[int, int], None]
    ) -> None:
        self.revision = revision
        """Every change up to here has been given to its watchers."""
        self._offered = revision
        self._identity = ""
        self._context = context
        self._form = form
        self._delivered = delivered
        is_plain = form.media_type == JSON and not form.shape
        self._carried_version = api_version(form.group, form.version) if is_plain else None
        self._watchers: dict[Slot, dict[Selectors, set[Watcher]]] = {}
        """Those with the same selectors are kept together, and judged once."""
        self._backlog: deque[Change] = deque()
        self._working: asyncio.Task[None] | None = None

    def __bool__(self) -> bool:
        return bool(self._watchers)

    def add(self, watcher: Watcher) -> None:
        groups = self._watchers.setdefault(_slot(watcher), {})
        groups.setdefault(_selectors(watcher), set()).add(watcher)

    def remove(self, watcher: Watcher) -> None:
        slot, selectors = _slot(watcher), _selectors(watcher)
        self._watchers[slot][selectors].discard(watcher)
        if not self._watchers[slot][selectors]:
            del self._watchers[slot][selectors]
        if not self._watchers[slot]:
            del self._watchers[slot]

    def _everyone(self) -> Iterator[Watcher]:
        for groups in self._watchers.values():
            yield from chain.from_iterable(groups.values())

    def end(self, error: ApiError | None = None, planned_before: float = float("inf")) -> None:
        for watcher in self._everyone():
            if watcher.plan.revision < planned_before:
                watcher.close(error, complete=False)

    def offer(self, changes: Sequence[Change], revision: int, identity: str = "") -> None:
        self._offered, self._identity = revision, identity
        self._backlog += changes
        if len(self._backlog) > _BACKLOG_CHANGES:
            self._backlog.clear()
            self.end()
        if self._working is None and self._backlog:
            self._working = detach(self._work())
        elif self._working is None:
            self.revision = revision

    async def _work(self) -> None:
        try:
            while self._backlog:
                count = min(len(self._backlog), _CHANGES_AT_ONCE)
                changes = [self._backlog.popleft() for _ in range(count)]
                try:
                    await self._deliver(changes)
                except Exception as error:
                    self.end(crashed(error))
                for change in changes:
                    if not change.key:
                        # The resource was redefined or removed.
                        self.end(planned_before=change.revision)
                # Several changes can share a revision, and the rest may still be waiting.
                self.revision = self._backlog[0].revision - 1 if self._backlog else self._offered
        finally:
            self._working = None

    async def _deliver(self, changes: Sequence[Change]) -> None:
        events = [event for change in changes for event in self._events(change)]
        try:
            fetched = iter(await self._fetch([each for each in events if not self._carries(each)]))
        except ApiError as refusal:
            error = for_client(refusal)
            for event in events:
                for watcher in event.watchers:
                    watcher.close(error if error.code != 503 else None, complete=False)
            return
        for event in events:
            encoded = event.change.object if self._carries(event) else next(fetched)
            frame, revision = (
                watch_event(event.type, encoded, self._form.media_type),
                event.change.revision,
            )
            for watcher in event.watchers:
                watcher.push(revision, frame)
        for event in events:
            for watcher in event.watchers:
                watcher.flush()
            self._delivered(event.change.revision, len(event.watchers))

    def _carries(self, event: _Event) -> bool:
        return event.type != "DELETED" and event.change.api_version == self._carried_version

    def _events(self, change: Change) -> Iterator[_Event]:
        before: Selectable | None = orjson.loads(change.before) if change.before else None
        same = change.after == change.before
        after = before if same else orjson.loads(change.after) if change.after else None
        if change.unreadable:
            self._end_undecided(change)
        slots: set[Slot] = {None}
        for _, fields in filter(None, (before, after)):
            slots.update((name, fields.get(name, "")) for name in _INDEXED_FIELDS)
        groups: dict[tuple[str, bool], list[Watcher]] = {}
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
                if self._form.shape != "Table":
                    groups.setdefault((kind, False), []).extend(alike)
                    continue
                for watcher in alike:
                    columns = watcher.needs_columns and watcher.takes_columns(change.revision)
                    groups.setdefault((kind, columns), []).append(watcher)
        return (_Event(change, *group, watchers) for group, watchers in groups.items())

    def _end_undecided(self, change: Change) -> None:
        """They come back from their last event, and the registry then reads it or says why not."""
        namespace, _, name = change.key.rpartition("/")
        known = {"metadata.name": name, "metadata.namespace": namespace}
        for watcher in self._everyone():
            if watcher.plan.revision < change.revision and watcher.needs_more_than(known):
                watcher.close(complete=False)

    async def _fetch(self, events: Sequence[_Event]) -> list[bytes]:
        objects: list[bytes] = []
        while len(objects) < len(events):
            wanted = [
                Wanted(
                    revision=event.change.revision,
                    key=event.change.key,
                    before=event.type == "DELETED",
                    with_columns=event.with_columns,
                )
                for event in events[len(objects) :]
            ]
            set_deadline(30)
            request = RenderRequest(form=self._form, wanted=wanted, identity=self._identity)
            objects += (await self._context.call(RENDER, request)).objects
        return objects
