"""A definition's names, versions, columns and fields, and what is published and printed for it."""

from itertools import product

from tests.conformance.families import batches, some
from tests.conformance.scenarios import played
from tests.crds.generated import sound_schema
from tests.crds.widgets import (
    GROUP,
    INTEGER,
    STRING,
    array,
    definition,
    installed,
    mapping,
    record,
    version,
    widget,
)
from tests.harness import Create, Get, List, Patch, Request

_DRY = {"params": {"dryRun": "All"}, "exact": True}
_TABLE = {
    "headers": {"Accept": "application/json;as=Table;g=meta.k8s.io;v=v1"},
    "params": {"includeObject": "None"},
}
_SCHEMA = record(
    spec=record(s=STRING, n=INTEGER, x={"type": "number"}, l=array(STRING), m=mapping(STRING)),
    status=record(n=INTEGER),
)
_NAMES = ("", "a", "A", "a.b", "1a", "x" * 64, "widgets")
_PATHS = (
    "",
    ".",
    "spec.n",
    ".spec",
    ".spec.n",
    ".spec.s",
    ".spec.x",
    ".spec.l",
    ".spec.l[0]",
    ".spec.m.a",
    ".spec.m['a']",
    ".spec.none",
    ".status.n",
    ".metadata.name",
    ".spec..n",
    ".spec.n.",
)
_HOOK = {"conversionReviewVersions": ["v1"], "clientConfig": {"url": "https://127.0.0.1:1"}}
_COLUMN = {"name": "A", "type": "string", "jsonPath": ".spec.s"}
_CHANGES = {
    **{f"/spec/names/{key}": _NAMES for key in ("plural", "singular", "kind", "listKind")},
    **{f"/spec/names/{key}": [[name] for name in _NAMES] for key in ("shortNames", "categories")},
    "/spec/group": ("", "plain", "A.b", "other.example.com", "a.k8s.io"),
    "/spec/scope": ("", "Cluster", "cluster"),
    "/spec/preserveUnknownFields": (True, False),
    "/spec/versions": (
        [],
        None,
        [version("v2")],
        [version(), version()],
        [version(storage=False)],
        [version(), version("v2")],
        [version(storage=False), version("v2", None)],
    ),
    "/spec/versions/0/name": _NAMES,
    "/spec/versions/0/served": (False,),
    "/spec/versions/0/schema": (None, {}, {"openAPIV3Schema": {}}),
    "/spec/versions/0/deprecationWarning": ("", "old", "a\nb", "x" * 257),
    "/spec/versions/0/selectableFields": (
        *([{"jsonPath": path}] for path in _PATHS),
        [{"jsonPath": ".spec.s"}] * 2,
        [{"jsonPath": f".spec.m.k{n}"} for n in range(9)],
    ),
    "/spec/versions/0/subresources": (
        *(
            {"scale": {"specReplicasPath": ".spec.n", "statusReplicasPath": ".status.n", key: path}}
            for key in ("specReplicasPath", "statusReplicasPath", "labelSelectorPath")
            for path in _PATHS[:6]
        ),
        *({}, {"status": {}}, {"scale": {}}),
    ),
    "/spec/versions/0/additionalPrinterColumns": [
        [_COLUMN | {key: value}]
        for key, values in {
            "name": ("",),
            "type": ("", "text"),
            "format": ("byte", "x"),
            "priority": (-1,),
            "jsonPath": _PATHS[:4],
        }.items()
        for value in values
    ],
    "/spec/conversion": (
        *({"strategy": name} for name in ("", "None", "Webhook", "x")),
        {"strategy": "None", "webhook": _HOOK},
        *(
            {"strategy": "Webhook", "webhook": _HOOK | {"conversionReviewVersions": listed}}
            for listed in ([], ["v9"], ["v1", "v1"], ["v1", "A"])
        ),
        *(
            {"strategy": "Webhook", "webhook": _HOOK | {"clientConfig": config}}
            for config in (
                None,
                {},
                {"url": "http://a"},
                {"url": "https://u@a/?q#f"},
                {"url": "https://127.0.0.1:1", "caBundle": "YQ=="},
                {"service": {"name": "a", "namespace": "b", "port": 0}},
                {"service": {"name": "a", "namespace": "b", "path": "a//B"}},
            )
        ),
    ),
}
_ROW = {
    "s": "text",
    "n": 3,
    "x": 2.5,
    "big": 1e21,
    "on": True,
    "none": None,
    "at": "2001-01-01T00:00:00Z",
    "l": ["a", "b"],
    "m": {"a.b": "c", "z": 1},
    "empty": [],
    "cs": [{"type": "A", "n": 1, "status": "<True>"}, {"type": "B", "n": 2, "on": True}],
}
_COLUMN_PATHS = (
    *(f".spec.{name}" for name in _ROW),
    *(f".spec.l[{index}]" for index in ("0", "-1", "5", "*", "0:1", "1:", "0,1", "::2", "5:", "a")),
    *(
        f".spec.cs[?({test})].type"
        for test in (
            '@.type=="B"',
            "@.type=='B'",
            '@.type != "A"',
            "@.n>1",
            "@.n==1.0",
            "@.on",
            "@.on==true",
            '@.n=="1"',
            "@.none==1",
        )
    ),
    *(
        ".spec.m.a\\.b",
        ".spec.m['a.b']",
        ".spec.m['z']",
        ".spec.cs[*].status",
        ".spec..status",
        ".spec.s.x",
        ".spec.s[0]",
        ".spec.empty[0]",
        ".spec.empty[*]",
        ".spec.cs[*].on",
        ".spec.none.x",
        ".spec.cs.type",
    ),
)


def _changed(crd, pointer, value):
    *steps, last = pointer[1:].split("/")
    parent = crd
    for step in steps:
        parent = parent[int(step) if step.isdigit() else step]
    parent[last] = value
    return crd


def _edits(random, size):
    def plain():
        return definition(version(schema=_SCHEMA, deprecated=True))

    chosen = some(
        random,
        ((pointer, value) for pointer, values in _CHANGES.items() for value in values),
        2 * size,
    )
    yield from (
        Create(plain(), body=_changed(plain(), *change), note=change, **_DRY) for change in chosen
    )
    yield from installed(plain())
    for pointer, value in chosen:
        yield Patch(
            plain(),
            [{"op": "add", "path": pointer, "value": value}],
            "json",
            ignore=["status.conditions", "metadata"],
            **_DRY,
        )


def _printed(pairs):
    for number, (path, kind) in enumerate(pairs):
        crd = definition(
            version(
                additionalPrinterColumns=[
                    {"name": "A", "type": each, "jsonPath": path} for each in kind
                ]
            ),
            plural=f"w{number}s",
        )
        obj = widget(spec=_ROW) | {"kind": f"W{number}"}
        yield from installed(crd)
        yield Create(obj, setup=True)
        yield Get(obj, note=path, **_TABLE)


def _selected():
    paths = ("spec.s", "spec.n", "spec.m.a")
    yield from installed(
        definition(
            version(schema=_SCHEMA, selectableFields=[{"jsonPath": f".{path}"} for path in paths])
        )
    )
    yield Create(widget("a", spec={"s": "a", "n": 1, "m": {"a": "1"}}), setup=True)
    yield Create(widget("b", spec={}), setup=True)
    for path, test in product((*paths, "spec.x"), ("=a", "=1", "!=1", "=")):
        yield List(
            widget(),
            params={"fieldSelector": path + test},
            only=lambda body: len(body["items"]),
            note=path,
        )


def _published(random):
    schema = record(**{f"s{n}": sound_schema(random, n % 3) for n in range(8)})
    scale = {"specReplicasPath": ".spec.n", "statusReplicasPath": ".status.n"}
    fields = random.choice(
        ({}, {"subresources": {"status": {}, "scale": scale}}, {"deprecated": True})
    )
    yield from installed(
        definition(version(schema=schema, **fields), scope=random.choice(("Cluster", "Namespaced")))
    )

    def own(schemas):
        return {
            name.rpartition(".")[2]: _unworded(each)
            for name, each in schemas.items()
            if name.endswith((".Widget", ".WidgetList"))
        }

    yield Request(
        "GET",
        f"/openapi/v3/apis/{GROUP}/v1",
        until=lambda reply: reply.code == 200,
        only=lambda body: [own(body["components"]["schemas"]), _unworded(body["paths"])],
        note=schema,
    )
    # The hash is of the group, which differs from one server's run to the other's.
    yield Request("GET", f"/apis/{GROUP}/v1", ignore=["resources.*.storageVersionHash"])


def _unworded(value):
    if isinstance(value, dict):
        return {
            key: _unworded(each)
            for key, each in value.items()
            if key not in ("description", "operationId", "tags")
        }
    return list(map(_unworded, value)) if isinstance(value, list) else value


def scenarios(random, size):
    yield played("edit", _edits(random, size))
    kinds = ("string", "integer", "number", "boolean", "date")
    for batch in batches([(path, kinds) for path in some(random, _COLUMN_PATHS, size)], 15):
        yield played("column", _printed(batch))
    yield played("field", _selected())
    for _ in range(max(1, int(10 * size))):
        yield played("published", _published(random))
