"""Writing objects and lists in the form that a client asked for."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from operator import itemgetter
from typing import Any, TypeVar

import orjson

from kubestage import codec, offloop
from kubestage.api.objects import GroupVersionKind, Object, dig
from kubestage.codec import framing
from kubestage.offloop import Pacer
from kubestage_registry.requests import tables
from kubestage_registry.requests.forms import METADATA_LIST, TABLE, Form
from kubestage_registry.served import Served
from kubestage_registry.storage.entry import Entry
from kubestage_registry.strategy import Table

T = TypeVar("T")

PLAIN_JSON = Form()
_PLAIN_PROTOBUF = Form(codec.PROTOBUF)

_CONVERTED_AT_ONCE = 200
_LOOKED_UP_AT_ONCE = _CONVERTED_AT_ONCE
_BATCH_BYTES = 1 << 20
_YAML_TIMES_SLOWER = 8
_ITEM_INDENT = b"\n    "


def render(
    obj: Object, form: Form, table: Table | None, pretty: bool = False, columns: bool = True
) -> bytes:
    if obj.get("kind") == "Status" and obj.get("apiVersion") == "v1":
        pass
    elif form.shape == TABLE:
        revision = dig(obj, "metadata", "resourceVersion")
        metadata = {"resourceVersion": revision} if revision else {}
        obj = tables.table_of(table, [tables.row(table, obj, form)], metadata, form, columns)
    elif form.shape:
        obj = tables.only_metadata(obj, form)
    return codec.encode(obj, form.media_type, pretty=pretty)


async def render_object(obj: Object, form: Form, table: Table | None, pretty: bool) -> bytes:
    """`render`, away from the event loop if it is long work."""
    weight = offloop.weigh(obj) * _slowness(form)
    return await offloop.run_pure(weight, render, obj, form, table, pretty)


def _slowness(form: Form) -> int:
    return _YAML_TIMES_SLOWER if form.media_type == codec.YAML else 1


def _memo_key(served: Served, form: Form) -> tuple[str, ...]:
    return (served.api_version, form.media_type, form.shape_version)


def _remembered(served: Served, entry: Entry, form: Form) -> bytes | None:
    if entry.sealed:
        return None
    if (facts := entry.known) is None or facts.family is not served.family:
        return None
    if facts.api_version == served.api_version:
        if form == PLAIN_JSON:
            return facts.json
        if form == _PLAIN_PROTOBUF and (stored := entry.as_protobuf(facts)):
            return stored
    return entry.forms.get(_memo_key(served, form)) if entry.forms else None


def _all_remembered(served: Served, entries: Sequence[Entry], form: Form) -> list[bytes | None]:
    """`_remembered` of each. A long list is usually of a form that takes one look."""
    family, version = served.family, served.api_version
    if form != PLAIN_JSON:
        return [_remembered(served, entry, form) for entry in entries]
    return [
        facts.json
        if (facts := entry.known) and facts.family is family and facts.api_version == version
        else _remembered(served, entry, form)
        for entry in entries
    ]


def _batches(served: Served, entries: Sequence[Entry]) -> Iterator[Sequence[Entry]]:
    """Few enough to hold as objects, and enough to be worth a call to a conversion webhook."""
    most = _CONVERTED_AT_ONCE if served.resource.custom else 40
    start = size = 0
    for stop, entry in enumerate(entries, 1):
        size += len(entry.data)
        if stop - start == most or size > _BATCH_BYTES or stop == len(entries):
            yield entries[start:stop]
            start, size = stop, 0


async def _objects(served: Served, texts: Sequence[bytes]) -> list[Object]:
    """Converts them together, since a conversion can be a webhook call."""
    objects = [orjson.loads(text) for text in texts]
    others = [index for index, obj in enumerate(objects) if obj["apiVersion"] != served.api_version]
    if others:
        converted = await served.family.convert([objects[at] for at in others], served.api_version)
        for index, obj in zip(others, converted, strict=True):
            objects[index] = obj
    return objects


async def _each_made(
    served: Served, entries: Sequence[Entry], form: Form, make: Callable[[Object], T]
) -> list[T]:
    texts = [(await served.facts(entry)).json for entry in entries]
    weight = sum(map(offloop.weigh_json, texts))
    objects = await offloop.drive(weight, _objects(served, texts))
    return await offloop.run_pure(weight * _slowness(form), lambda: list(map(make, objects)))


async def _make_missing(served: Served, entries: Sequence[Entry], form: Form) -> list[bytes]:
    for entry in entries:
        await served.facts(entry)
    found = [_remembered(served, entry, form) for entry in entries]
    missing = [index for index, known in enumerate(found) if known is None]
    make = partial(render, form=form, table=served.strategy.table, columns=False)
    made = await _each_made(served, [entries[at] for at in missing], form, make) if missing else ()
    for index, encoded in zip(missing, made, strict=True):
        found[index], entry = encoded, entries[index]
        if form.shape != TABLE:
            entry.forms = (entry.forms or {}) | {_memo_key(served, form): encoded}
    return list(filter(None, found))


async def render_entries(served: Served, entries: Sequence[Entry], form: Form) -> list[bytes]:
    """Each on its own. All but tables, whose ages change, are made once and kept."""
    rendered: list[bytes] = []
    pacer = Pacer()
    for start in range(0, len(entries), _LOOKED_UP_AT_ONCE):
        many = entries[start : start + _LOOKED_UP_AT_ONCE]
        if all(found := _all_remembered(served, many, form)):
            rendered += filter(None, found)
        else:
            for some in _batches(served, many):
                rendered += await _make_missing(served, some, form)
                if pacer.due():
                    await pacer.pause()
        if pacer.due():
            await pacer.pause()
    return rendered


async def render_entry(served: Served, entry: Entry, form: Form, pretty: bool = False) -> bytes:
    """A table has its columns."""
    if pretty or form.shape == TABLE:
        make = partial(render, form=form, table=served.strategy.table, pretty=pretty)
        return (await _each_made(served, [entry], form, make))[0]
    return _remembered(served, entry, form) or (await _make_missing(served, [entry], form))[0]


async def render_list(
    served: Served, entries: Sequence[Entry], metadata: Object, form: Form, pretty: bool
) -> Iterator[bytes]:
    pretty = pretty and form.media_type == codec.JSON
    if form.shape == TABLE:
        return await _table_chunks(served, entries, metadata, form, pretty)
    if form.shape and not entries:
        empty = {"kind": METADATA_LIST, "apiVersion": form.shape_version, "metadata": metadata}
        return iter([codec.encode(empty | {"items": None}, form.media_type, pretty=pretty)])
    items = await render_entries(served, entries, form)
    if pretty:
        return _pretty_list(served, items, metadata, form)
    chunks = _list_chunks(served, items, metadata, form)
    if form.media_type == codec.YAML:
        # Every item is indented before the first chunk is made.
        return chain([await offloop.run(sum(map(len, items)) // 16, next, chunks)], chunks)
    return chunks


def _indented(empty: Object, items: Iterable[object]) -> Iterator[bytes]:
    """`empty` ends in the list that the items belong in. Each is written when it is wanted."""
    head, _, tail = orjson.dumps(empty, option=orjson.OPT_INDENT_2).rpartition(b"[]")
    chunk, before, ending = bytearray(head + b"["), _ITEM_INDENT, b"]"
    for item in items:
        if len(chunk) > framing.CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
        text = orjson.dumps(item, option=orjson.OPT_INDENT_2)
        chunk += before + text.replace(b"\n", _ITEM_INDENT)
        before, ending = b"," + _ITEM_INDENT, b"\n  ]"
    yield bytes(chunk + ending + tail)


def _pretty_list(
    served: Served, encoded: Sequence[bytes], metadata: Object, form: Form
) -> Iterator[bytes]:
    def parsed(some: Sequence[bytes]) -> Object:
        whole: Object = orjson.loads(b"".join(_list_chunks(served, some, metadata, form)))
        return whole

    return _indented(parsed([]), (parsed([each])["items"][0] for each in encoded))


def _cut(whole: bytes) -> Iterator[bytes]:
    size = framing.CHUNK_BYTES
    return (whole[start : start + size] for start in range(0, len(whole), size))


def _list_chunks(
    served: Served, encoded: Sequence[bytes], metadata: Object, form: Form
) -> Iterator[bytes]:
    gvk = served.gvk._replace(kind=served.resource.list_kind)
    if form.shape:
        gvk = GroupVersionKind.of(form.shape_version, METADATA_LIST)
    elif served.resource.custom:
        metadata = {"continue": ""} | metadata
    keep_type = served.resource.custom or bool(form.shape)
    return framing.list_chunks(gvk, metadata, encoded, form.media_type, keep_type)


async def _table_chunks(
    served: Served, entries: Sequence[Entry], metadata: Object, form: Form, pretty: bool
) -> Iterator[bytes]:
    table, pacer = served.strategy.table, Pacer()

    def ranked_row(obj: Object) -> tuple[Any, bytes]:
        rank = table.order(obj) if table and table.order else 0
        return rank, orjson.dumps(tables.row(table, obj, form))

    ranked: list[tuple[Any, bytes]] = []
    for some in _batches(served, entries):
        ranked += await _each_made(served, some, PLAIN_JSON, ranked_row)
        if pacer.due():
            await pacer.pause()
    rows = [row for _, row in sorted(ranked, key=itemgetter(0))]
    if pretty:
        return _indented(tables.table_of(table, [], metadata, form), map(orjson.loads, rows))
    read = orjson.Fragment if form.media_type == codec.JSON else orjson.loads

    def whole() -> bytes:
        shown = tables.table_of(table, [read(row) for row in rows], metadata, form)
        return codec.encode(shown, form.media_type)

    return _cut(await offloop.run(sum(map(len, rows)) // 16 * _slowness(form), whole))
