"""Definitions with every keyword, format and list type, and objects for them."""

from random import Random

from tests.conformance.families import batches, some
from tests.conformance.scenarios import played
from tests.crds.format_samples import SAMPLES
from tests.crds.generated import faulty_schema, partly_changed, sound_schema, value_for
from tests.crds.widgets import KEEP, definition, installed, record, version, widget
from tests.harness import Create, Get, Patch

_DRY = {"params": {"dryRun": "All"}, "ignore": ["metadata"], "exact": True}
_STATUS = {"subresources": {"status": {}}}


def _objects(random):
    schemas = {f"s{n}": sound_schema(random, n % 3) for n in range(12)}
    yield from installed(
        definition(version(schema=record(**schemas, status=record(**schemas)), **_STATUS))
    )
    yield Create(widget("live"), setup=True)
    for name, schema in schemas.items():
        for _ in range(8):
            value = value_for(schema, random)
            yield Create(widget(**{name: value}), note=[schema, value], **_DRY)
        for _ in range(2):
            change = [{"op": "add", "path": "/status", "value": {name: value_for(schema, random)}}]
            yield Patch(
                widget("live"), change, "json", subresource="status", note=[schema, change], **_DRY
            )


def _tightened(random):
    """Objects that are older than their schema."""
    schemas = {f"s{n}": sound_schema(random, n % 3) for n in range(20)}
    values = {name: value_for(schema, random) for name, schema in schemas.items()}
    loose = definition(version(schema=record(**dict.fromkeys(schemas, KEEP | {"nullable": True}))))
    strict = definition(
        version(schema=record(**schemas, marker={"type": "boolean", "default": True}))
    )
    yield from installed(loose)
    yield from (Create(widget(name, **{name: value}), setup=True) for name, value in values.items())
    yield Patch(loose, {"spec": strict["spec"]}, setup=True)
    yield Get(widget("s0"), until=lambda reply: "marker" in reply.body, setup=True)
    for name, schema in schemas.items():
        for _ in range(3):
            changed = partly_changed(values[name], schema, random)
            change = [{"op": "add", "path": f"/{name}", "value": changed}]
            yield Patch(widget(name), change, "json", note=[schema, values[name], changed], **_DRY)


def _formats(random, size):
    formats = {name: {"type": "string", "format": name} for name in SAMPLES}
    yield from installed(definition(version(schema=record(**formats))))
    for name, texts in some(random, SAMPLES.items(), size):
        yield from (
            Create(widget(**{name: value}), **_DRY) for value in (*texts, "", 1, 1.5, [], {}, True)
        )


def scenarios(random, size):
    schemas = [faulty_schema(random) for _ in range(int(2500 * size))]
    for batch in batches(schemas, 200):
        versions = [
            version(schema=each, **(_STATUS if n % 3 else {})) for n, each in enumerate(batch)
        ]
        yield played(
            "definition",
            (Create(definition(each), note=each["schema"], **_DRY) for each in versions),
        )
    for _ in range(max(1, int(40 * size))):
        yield played("object", _objects(Random(random.random())))
    for _ in range(max(1, int(15 * size))):
        yield played("tightened", _tightened(Random(random.random())))
    yield played("format", _formats(random, size))
