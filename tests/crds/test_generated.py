"""Seeded schemas and objects get the reference's verdicts, and are stored as it stores them."""

from random import Random

from tests.crds.format_samples import SAMPLES
from tests.crds.generated import faulty_schema, partly_changed, sound_schema, value_for
from tests.crds.widgets import (
    KEEP,
    array,
    assert_same,
    definition,
    installed,
    record,
    version,
    widget,
)
from tests.harness import Create, Get, Patch

DRY_RUN = {"params": {"dryRun": "All"}, "ignore": ["metadata"]}
SCHEMAS = {f"s{seed}": sound_schema(Random(seed), seed % 3) for seed in range(40)}


def mixed(transcript, *codes):
    """Whether the sample has a fair share of each outcome."""
    found = [outcome["code"] for outcome in transcript]
    return all(found.count(code) > len(found) // 10 for code in codes)


def test_schemas(kubestage, reference):
    def case(seed):
        status = {"subresources": {"status": {}}} if seed % 3 == 0 else {}
        return Create(definition(version(schema=faulty_schema(Random(seed)), **status)), **DRY_RUN)

    assert mixed(assert_same([*map(case, range(200))], kubestage, reference), 201, 422)


def test_objects(kubestage, reference):
    steps = installed(definition(version(schema=record(**SCHEMAS))))
    for seed in range(6):
        for name, schema in SCHEMAS.items():
            value = value_for(schema, Random(f"{name}{seed}"))
            steps.append(Create(widget(**{name: value}), **DRY_RUN))
    assert mixed(assert_same(steps, kubestage, reference), 201, 422)


def test_updates_of_objects_older_than_their_schema(kubestage, reference):
    values = {name: value_for(schema, Random(name)) for name, schema in SCHEMAS.items()}
    loose = definition(version(schema=record(**dict.fromkeys(SCHEMAS, KEEP | {"nullable": True}))))
    marker = {"type": "boolean", "default": True}
    strict = definition(version(schema=record(**SCHEMAS, tightened=marker)))
    steps = [
        *installed(loose),
        *(Create(widget(name, **{name: value}), setup=True) for name, value in values.items()),
        Patch(loose, {"spec": strict["spec"]}, setup=True),
        Get(widget("s0"), until=lambda reply: "tightened" in reply.body, setup=True),
    ]
    for seed in range(3):
        for name, schema in SCHEMAS.items():
            changed = partly_changed(values[name], schema, Random(f"{name}{seed}"))
            change = [{"op": "add", "path": f"/{name}", "value": changed}]
            steps.append(Patch(widget(name), change, "json", warnings=len, **DRY_RUN))
    assert mixed(assert_same(steps, kubestage, reference), 200, 422)


def test_formats(kubestage, reference):
    lists = {name: array({"type": "string", "format": name}) for name in SAMPLES}
    steps = installed(definition(version(schema=record(**lists))))
    steps += [Create(widget(**{name: [*texts, ""]}), **DRY_RUN) for name, texts in SAMPLES.items()]
    assert_same(steps, kubestage, reference)
