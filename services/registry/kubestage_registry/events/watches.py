"""The registry's side of a watch: the plan, the first events, and whatever NATS did not carry."""

import random
from collections.abc import AsyncGenerator, Iterator, Sequence

import orjson

from kubestage.api.errors import ApiError, bad_request, expired, invalid
from kubestage.api.fielderrors import FieldError
from kubestage.api.selectors import Requirement, Selector, format_fields, parse_fields, parse_labels
from kubestage.bookmarks import bookmark
from kubestage.codec import PROTOBUF, framing
from kubestage.contracts.registry import UNKNOWN_HISTORY
from kubestage.offloop import Pacer
from kubestage.pb import watch_pb2 as pb
from kubestage.pb.registry_pb2 import Request
from kubestage_registry.events.changes import messages, read_large
from kubestage_registry.events.demand import note_demand
from kubestage_registry.events.missed import Missed
from kubestage_registry.flags.serving import MIN_REQUEST_TIMEOUT, WATCH_CACHE
from kubestage_registry.requests import tables
from kubestage_registry.requests.call import open_call
from kubestage_registry.requests.forms import TABLE, Form
from kubestage_registry.requests.options import check_list_options
from kubestage_registry.requests.reads import require_revision
from kubestage_registry.requests.rendering import render_entries, render_entry
from kubestage_registry.served import Selection, Served
from kubestage_registry.servedapi import ServedApi
from kubestage_registry.storage.cache import Cache
from kubestage_registry.storage.collection import Change
from kubestage_registry.storage.entry import Entry
from kubestage_registry.storage.missingkeys import DEFINITIONS
from kubestage_registry.storage.recall import recalled
from kubestage_registry.store.select import select

_EVENTS_AT_ONCE = 64
_RENDERED_BYTES = 4 << 20


def _form(sent: pb.Form) -> Form:
    return Form(sent.media_type, sent.shape, sent.shape_version, sent.include_object)


def _last_state(change: Change) -> Entry:
    """What DELETED carries: the object as it was, at the revision of the change."""
    assert change.old is not None
    entry = Entry(change.key, change.old.data, change.revision)
    entry.sealed = change.old.sealed
    return entry


async def _require_history(cache: Cache, identity: str, revision: int) -> None:
    if identity and not cache.history.holds(identity, revision):
        # Another replica may have been the first to hear of that identity.
        await cache.catch_up()
        if not cache.history.holds(identity, revision):
            why = f"too old resource version: {revision} is not in the store's present history"
            raise ApiError(503, UNKNOWN_HISTORY, why)


async def _selected(served: Served, selection: Selection, entry: Entry | None) -> bool:
    if entry is None or not entry.key.startswith(selection.prefix):
        return False
    return not selection.filters or selection.matches(await served.selectable(entry))


async def events_of(
    served: Served, selection: Selection, changes: Sequence[Change]
) -> list[tuple[str, Entry]]:
    events, pacer = [], Pacer()
    for change in changes:
        if pacer.due():
            await pacer.pause()
        was = await _selected(served, selection, change.old)
        if change.new is not None and await _selected(served, selection, change.new):
            events.append(("MODIFIED" if was else "ADDED", change.new))
        elif was:
            events.append(("DELETED", _last_state(change)))
    return events


def _in_pieces(events: Sequence[tuple[str, Entry]]) -> Iterator[Sequence[tuple[str, Entry]]]:
    """Each waits in the gateway for as long as its client does not read."""
    start = size = 0
    for position, (_, entry) in enumerate(events):
        if size >= framing.CHUNK_BYTES or position - start == _EVENTS_AT_ONCE:
            yield events[start:position]
            start, size = position, 0
        size += len(entry.data)
    if events:
        yield events[start:]


async def _framed(
    served: Served, events: Sequence[tuple[str, Entry]], form: Form, is_first: bool
) -> pb.Frames:
    types, entries = zip(*events, strict=True)
    rendered = await render_entries(served, entries, form)
    if is_first:
        rendered[0] = await render_entry(served, entries[0], form)
    frames = map(framing.watch_event, types, rendered, [form.media_type] * len(types))
    return pb.Frames(data=b"".join(frames))


class Watches:
    def __init__(self, api: ServedApi) -> None:
        self._api = api
        self._missed = Missed()
        self._recalls = not api.context.settings[WATCH_CACHE]
        self._min_timeout = api.context.settings[MIN_REQUEST_TIMEOUT]

    async def plan(self, request: Request) -> pb.WatchPlan:
        call = await open_call(self._api, request)
        served, query, form = call.served, call.query, call.form
        if request.verb != "watch":
            raise bad_request(f"{request.verb} is not a watch")
        check_list_options(query, watching=True)
        if "sendInitialEvents" in query and not self._api.context.gates["WatchList"]:
            why = "is forbidden for watch unless the WatchList feature gate is enabled"
            raise invalid(
                "meta.k8s.io", "ListOptions", "", [FieldError.forbidden("sendInitialEvents", why)]
            )
        path = {"metadata.namespace": call.namespace, "metadata.name": request.name}
        from_path = [Requirement(key, "In", (value,)) for key, value in path.items() if value]
        fields = Selector((*call.selection.fields.requirements, *from_path))
        since, initial = query.revision(), query.switch("sendInitialEvents")
        if not query.text("resourceVersion") or since > served.cache.revision:
            await served.cache.catch_up()
        bookmarks = bool(query.switch("allowWatchBookmarks"))
        seconds = query.integer("timeoutSeconds") or self._min_timeout * random.uniform(1, 2)
        plan = pb.WatchPlan(
            collection=served.collection.name,
            store=served.cache.name,
            form=pb.Form(
                group=request.group,
                version=request.version,
                resource=request.resource,
                **form._asdict(),
            ),
            content_type=form.media_type + (";stream=watch" if form.media_type == PROTOBUF else ""),
            label_selector=query.text("labelSelector"),
            field_selector=format_fields(fields),
            since=since,
            initial_events=not since if initial is None else initial,
            initial_bookmark=bool(initial) and bookmarks,
            bookmarks=bookmarks,
            timeout_seconds=seconds,
            revision=served.cache.revision,
            identity=served.cache.history.identity,
        )
        blank = {"kind": served.gvk.kind, "apiVersion": served.api_version, "metadata": {}}
        if form.shape == TABLE:
            blank = tables.table_of(None, [], {}, form, columns=False)
        elif form.shape:
            blank = tables.only_metadata(blank, form)
        elif not served.resource.custom:
            blank = served.version.conform(blank, None)
        plan.blank_object = orjson.dumps(blank)
        return plan

    async def _served(self, form: pb.Form, *places: tuple[str, int]) -> Served:
        """As of at least each identity and revision: another replica may have planned the watch."""
        catalog = self._api.catalog
        served = catalog.known(form.group, form.version, form.resource)
        served = served or await catalog.find(form.group, form.version, form.resource)
        history = served.cache.history
        for identity, revision in places:
            await _require_history(served.cache, identity, revision)
            await require_revision(served, revision)
        if served.cache.history is not history:
            return await self._served(form, *places)
        return catalog.known(form.group, form.version, form.resource) or served

    async def replay(self, request: pb.ReplayRequest) -> AsyncGenerator[pb.Frames, None]:
        plan, form = request.plan, _form(request.plan.form)
        served = await self._served(
            plan.form,
            (plan.identity, plan.revision),
            (request.identity, request.reach),
            ("", plan.since if plan.initial_events else 0),
        )
        fields = parse_fields(plan.field_selector)
        namespace = fields.exact("metadata.namespace") if served.resource.namespaced else ""
        selection = Selection(namespace or "", parse_labels(plan.label_selector), fields)
        if plan.initial_events:
            entries, revision = await select(served, selection)
            events = [("ADDED", entry) for entry in entries]
        else:
            revision = max(served.cache.revision, plan.since)
            since, earlier = plan.since or plan.revision, list[Change]()
            while self._recalls and since < (floor := served.collection.floor):
                earlier += await recalled(served.cache, served.collection, since, floor)
                since, revision = floor, max(served.cache.revision, plan.since)
            changes = [*earlier, *self._missed.since(served, fields, since)]
            events = await events_of(served, selection, changes)
        for number, piece in enumerate(_in_pieces(events)):
            yield await _framed(served, piece, form, is_first=not number)
        ending = (
            bookmark(plan, revision, ends_initial_events=True) if plan.initial_bookmark else b""
        )
        yield pb.Frames(data=ending, revision=revision)

    async def tail(self, request: pb.TailRequest) -> AsyncGenerator[pb.Changes, None]:
        cache, since = self._api.storage.of(request.collection), request.since
        await cache.catch_up()
        await _require_history(cache, request.identity, since)
        if since > cache.revision:
            raise expired(f"etcd is at revision {cache.revision}, behind the watch at {since}")
        collection, history, pulses = cache.collection(request.collection), cache.history, -1
        while True:
            if cache.history is not history:
                raise collection.too_old(since)
            if collection.last_change <= since and pulses == cache.pulses:
                await cache.advanced.wait({collection.name, DEFINITIONS})
                continue
            if (served := self._api.catalog.of_collection(collection.name)) is None:
                raise expired(f"{collection.name} is no longer served")
            previous, since, pulses = since, cache.revision, cache.pulses
            await read_large(served, changes := collection.changes_since(previous))
            if cache.history is not history:
                raise collection.too_old(previous)
            for message in messages(served, changes, previous, since, True):
                yield message

    async def render(self, request: pb.RenderRequest) -> pb.Rendered:
        wanted, form = request.wanted, _form(request.form)
        served = await self._served(request.form, (request.identity, wanted[-1].revision))
        changes = served.collection.changes_since(wanted[0].revision - 1)
        by_place = {(change.revision, change.key): change for change in changes}
        entries: list[Entry] = []
        size = 0
        for each in wanted:
            if size > _RENDERED_BYTES:
                break
            change = by_place[each.revision, each.key]
            entries.append(_last_state(change) if each.before or not change.new else change.new)
            size += len(entries[-1].data)
        if not form.shape and served.api_version == served.family.storage_version:
            note_demand(served.collection, form.media_type)
        rendered = await render_entries(served, entries, form)
        for index, entry in enumerate(entries):
            if wanted[index].with_columns:
                rendered[index] = await render_entry(served, entry, form)
        return pb.Rendered(objects=rendered)
