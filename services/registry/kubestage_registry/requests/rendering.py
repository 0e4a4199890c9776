"""Writing objects and lists in the form that a client asked for."""

from collections.abc import Iterator, Sequence

import orjson

from kubestage import codec
from kubestage.api.objects import GroupVersionKind, Object, dig
from kubestage.codec import framing
from kubestage_registry.requests import tables
from kubestage_registry.requests.forms import METADATA_LIST, TABLE, Form
from kubestage_registry.served import Served
from kubestage_registry.storage.entry import Entry
from kubestage_registry.store.pacing import Pacer
from kubestage_registry.strategy import Table

PLAIN_JSON = Form()
_PLAIN_PROTOBUF = Form(codec.PROTOBUF)

_CONVERTED_AT_ONCE = 200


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


def _memo_key(served: Served, form: Form) -> tuple[str, ...]:
    return (served.api_version, form.media_type, form.shape_version)


def _remembered(served: Served, entry: Entry, form: Form) -> bytes | None:
    if entry.sealed:
        return None
    if (facts := entry.known) is None or facts.family is not served.family:
        facts = entry.facts(served.family)
    if facts.api_version == served.api_version:
        if form == PLAIN_JSON:
            return facts.json
        if form == _PLAIN_PROTOBUF and (stored := entry.as_protobuf(facts)):
            return stored
    return entry.forms.get(_memo_key(served, form)) if entry.forms else None


async def _objects(served: Served, entries: Sequence[Entry]) -> list[Object]:
    """Converts them together, since a conversion can be a webhook call."""
    objects = [orjson.loads((await served.facts(entry)).json) for entry in entries]
    others = [index for index, obj in enumerate(objects) if obj["apiVersion"] != served.api_version]
    if others:
        converted = await served.family.convert([objects[at] for at in others], served.api_version)
        for index, obj in zip(others, converted, strict=True):
            objects[index] = obj
    return objects


async def render_entries(served: Served, entries: Sequence[Entry], form: Form) -> list[bytes]:
    """Each on its own. All but tables, whose ages change, are made once and kept."""
    rendered: list[bytes] = []
    pacer, table = Pacer(), served.strategy.table
    step = _CONVERTED_AT_ONCE if served.resource.custom else 40
    for start in range(0, len(entries), step):
        some = entries[start : start + step]
        found = [None if form.shape == TABLE else _remembered(served, each, form) for each in some]
        if None in found:
            missing = [entry for entry, known in zip(some, found, strict=True) if known is None]
            objects = iter(await _objects(served, missing))
            for index, entry in enumerate(some):
                if found[index] is None:
                    made = found[index] = render(next(objects), form, table, columns=False)
                    if form.shape != TABLE:
                        entry.forms = (entry.forms or {}) | {_memo_key(served, form): made}
        rendered += filter(None, found)
        if pacer.due():
            await pacer.pause()
    return rendered


async def render_entry(served: Served, entry: Entry, form: Form, pretty: bool = False) -> bytes:
    """A table has its columns."""
    if pretty or form.shape == TABLE:
        return render(await served.read(entry), form, served.strategy.table, pretty)
    return _remembered(served, entry, form) or (await render_entries(served, [entry], form))[0]


async def render_list(
    served: Served, entries: Sequence[Entry], metadata: Object, form: Form, pretty: bool
) -> Iterator[bytes]:
    if form.shape == TABLE:
        chunks = await _table_chunks(served, entries, metadata, form)
    else:
        items = await render_entries(served, entries, form)
        chunks = _list_chunks(served, items, metadata, form)
    if pretty and form.media_type == codec.JSON:
        return iter([orjson.dumps(orjson.loads(b"".join(chunks)), option=orjson.OPT_INDENT_2)])
    return chunks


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
    served: Served, entries: Sequence[Entry], metadata: Object, form: Form
) -> Iterator[bytes]:
    table, pacer = served.strategy.table, Pacer()
    rows: list[tuple[object, orjson.Fragment]] = []
    for start in range(0, len(entries), 50):
        for obj in await _objects(served, entries[start : start + 50]):
            rank = table.order(obj) if table and table.order else len(rows)
            rows.append((rank, orjson.Fragment(orjson.dumps(tables.row(table, obj, form)))))
        if pacer.due():
            await pacer.pause()
    ordered = [row for _, row in sorted(rows, key=lambda ranked: ranked[0])]  # type: ignore[arg-type,return-value]
    whole = codec.encode(tables.table_of(table, ordered, metadata, form), codec.JSON)
    if form.media_type != codec.JSON:
        whole = codec.encode(orjson.loads(whole), form.media_type)
    size = framing.CHUNK_BYTES
    return (whole[start : start + size] for start in range(0, len(whole), size))
