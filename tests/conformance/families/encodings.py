"""Every seed as YAML and as protobuf, and YAML as people write it."""

import yaml

from kubestage import codec
from kubestage.schema import builtin_resources
from tests.conformance.corpus import load_seeds
from tests.conformance.families import batches, some
from tests.conformance.scenarios import played
from tests.crds.widgets import definition, installed, widget
from tests.harness import NS, Apply, Create, config_map, manifest

_DRY = {"params": {"dryRun": "All"}}
_SCALARS = (
    *(
        "1",
        "1.0",
        "1e3",
        "1_000",
        "010",
        "0o10",
        "0x1F",
        "0b11",
        "+1",
        "-0",
        ".5",
        "1.",
        "1:30",
        "9223372036854775808",
        "1e400",
    ),
    *(
        "yes",
        "No",
        "on",
        "y",
        "~",
        "null",
        "",
        "2001-01-01",
        "2001-01-01T10:00:00Z",
        "'1'",
        "!!str 1",
        "!!int '1'",
        "!!float 1",
        "!!binary YQ==",
        "!other a",
    ),
    *(
        "=",
        "<<",
        "[a, 1]",
        "{a: 1, 1: b, true: c, 1.5: d}",
        "{~: a}",
        "{[a]: b}",
        "&x a",
        "*none",
        "{<<: {a: 1}, a: 2}",
        "{<<: [{a: 1}, {a: 2, b: 3}]}",
    ),
    *(
        "|\n      a\n      b\n",
        ">-\n      a\n\n      b",
        '"\\u00e9\\x41\\n"',
        "a # note",
        "a: b",
        "- a",
        "@a",
        "%a",
        "\ta",
        ".inf",
        ".nan",
    ),
)
_QUANTITIES = (
    "1e3",
    "1E3",
    "1.5e-3",
    "1000",
    "0.1",
    "1.0",
    '"1e3"',
    '"01"',
    '"0500m"',
    '" 1"',
    '"+1"',
    '"1."',
    '"9000E"',
    '"1Ki"',
    '"1024Ki"',
    '"0.5Ki"',
    '"1ki"',
    '"1e"',
    '"0.0000000001"',
    "null",
)
_BYTES = (
    '"YQ=="',
    '"YQ"',
    '"Y Q=="',
    '"YQ==\\n"',
    '"YR=="',
    '"-_8="',
    "[97, 98]",
    "[256]",
    "[]",
    "null",
    '""',
    "1",
)


def _seeds(seeds):
    for seed in seeds:
        how = _DRY | {"note": f"{seed.kind} {seed.name}"}
        yield Create(
            seed.manifest, body=yaml.safe_dump(seed.manifest), content_type=codec.YAML, **how
        )
        yield Apply(seed.manifest, body=yaml.safe_dump(seed.manifest), **how)
        if NS not in str(seed.manifest):
            body = codec.encode(codec.conform(seed.manifest, seed.resource.gvk), codec.PROTOBUF)
            yield Create(seed.manifest, body=body, content_type=codec.PROTOBUF, **how)


def _written(random, size):
    yield from installed(definition())
    for text in some(random, _SCALARS, 3 * size):
        for obj, field in ((widget(), "spec"), (config_map("a"), "data")):
            body = f"apiVersion: {obj['apiVersion']}\nkind: {obj['kind']}\n"
            body += f"metadata: {{name: a}}\n{field}:\n  a: {text}\n"
            # A repeated key is named by its path here, and by its line there.
            how = _DRY | {"note": f"{field}: {text}", "warnings": bool}
            yield Create(obj, body=body, content_type=codec.YAML, **how)
            yield Apply(obj, body=body, **how)
    for obj, texts, form in (
        (manifest("v1", "ResourceQuota", "a"), _QUANTITIES, '"spec": {"hard": {"cpu": %s}}'),
        (manifest("v1", "Secret", "a"), _BYTES, '"data": {"a": %s}'),
        (
            manifest("v1", "Pod", "a"),
            _QUANTITIES,
            '"spec": {"containers": [{"name": "a", "image": "a", '
            '"resources": {"limits": {"cpu": %s, "memory": %s}}}]}',
        ),
    ):
        for text in some(random, texts, 3 * size):
            body = f'{{"apiVersion": "v1", "kind": "{obj["kind"]}", "metadata": {{"name": "a"}}, '
            body += f"{form.replace('%s', text)}}}"
            yield Create(obj, body=body, note=f"{obj['kind']} {text}", **_DRY)
            yield Apply(obj, body=body, note=f"{obj['kind']} {text}", **_DRY)


def scenarios(random, size):
    served = builtin_resources()
    # The reference's dry runs of Services take no address, but may take a port.
    seeds = [
        each
        for each in load_seeds()
        if each.resource in served and each.resource.kind != "Service" and each.name
    ]
    for batch in batches(some(random, seeds, size), 60):
        yield played("seed", _seeds(batch))
    yield played("text", _written(random, size))
