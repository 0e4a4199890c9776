"""Each type of patch and apply, with nulls, numbers and several managers."""

from kubestage.api.objects import clone
from tests.conformance.families import some
from tests.conformance.scenarios import played
from tests.crds.widgets import (
    ANYTHING,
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
from tests.harness import Apply, Create, Patch, manifest
from tests.patching import sequences
from tests.workloads.manifests import container, workload

_VALUES = (
    None,
    3,
    3.0,
    3.5,
    1e3,
    -0.0,
    2**31,
    2**63,
    1e30,
    "3",
    "",
    True,
    [],
    [None],
    ["a"],
    [{}],
    {},
    {"a": None},
    {"a": "b"},
)
_DRY = {"params": {"dryRun": "All"}}
_MAIN = container(
    ports=[{"containerPort": 80}],
    args=["a"],
    env=[{"name": "A", "value": "a"}],
    resources={"limits": {"cpu": "1"}},
)
_META = {"labels": {"a": "b"}, "finalizers": ["a.b/c"]}
_SPEC = record(
    s=STRING,
    maybe=STRING | {"nullable": True},
    given=STRING | {"default": "d"},
    n=INTEGER,
    x={"type": "number"},
    either={"x-kubernetes-int-or-string": True},
    texts=array(STRING),
    set=array(STRING, "set"),
    keyed=array(record("name", name=STRING, n=INTEGER), "map", "name"),
    map=mapping(STRING),
    inner=record(s=STRING),
    free=ANYTHING,
)
_WIDGET = {
    "s": "a",
    "maybe": "a",
    "given": "a",
    "n": 1,
    "x": 1.5,
    "either": 1,
    "texts": ["a"],
    "set": ["a"],
    "keyed": [{"name": "a", "n": 1}],
    "map": {"a": "b"},
    "inner": {"s": "a"},
    "free": {"a": 1},
}
_SUBJECTS = (
    workload("Deployment", replicas=1, strategy={"rollingUpdate": {"maxSurge": 1}}),
    manifest(
        "v1", "Pod", "a", metadata=_META, spec={"containers": [_MAIN], "activeDeadlineSeconds": 9}
    ),
    manifest(
        "v1",
        "Service",
        "a",
        spec={
            "clusterIP": "None",
            "ports": [{"port": 80, "targetPort": 80}],
            "selector": {"a": "b"},
        },
    ),
    manifest("v1", "Secret", "a", data={"a": "Yg=="}, immutable=False),
    widget(metadata=_META, spec=_WIDGET),
)


def _paths(value, path=()):
    for step, part in value.items() if isinstance(value, dict) else enumerate(value):
        if (*path, step) not in (("apiVersion",), ("kind",), ("metadata", "name")):
            yield (*path, step)
            yield from _paths(part, (*path, step)) if isinstance(part, dict | list) else ()


def _with(obj, path, value):
    parent = obj = clone(obj)
    for step in path[:-1]:
        parent = parent[step]
    parent[path[-1]] = value
    return obj


def _writes(obj, path, value):
    changed, fresh = _with(obj, path, value), _with(obj, ("metadata", "name"), "fresh")
    pointer = "".join(f"/{step}" for step in path)
    how = _DRY | {"note": f"{obj['kind']} {pointer} = {value!r}", "exact": False}
    yield Create(fresh, body=_with(fresh, path, value), **how)
    yield Apply(fresh, body=_with(fresh, path, value), **how)
    yield Apply(obj, body=changed, manager="owner", **how)
    yield Apply(obj, body=changed, manager="other", **how)
    yield Patch(obj, changed, "merge", **how)
    yield Patch(obj, [{"op": "replace", "path": pointer, "value": value}], "json", **how)
    if obj["kind"] != "Widget":
        yield Patch(obj, changed, "strategic", **how)


def _odd_values(obj, random, size):
    if obj["kind"] == "Widget":
        yield from installed(definition(version(schema=record(spec=_SPEC))))
    yield Apply(obj, manager="owner", setup=True)
    for path, value in some(
        random, ((path, value) for path in _paths(obj) for value in _VALUES), size / 2
    ):
        yield from _writes(obj, path, value)


def _sequence(kind, seed):
    """The reference's revision also moves when a write only reorders its managed fields."""
    steps = sequences.sequence(kind, seed)
    for step in steps:
        step.ignore = (*step.ignore, "metadata.resourceVersion")
    return steps


def scenarios(random, size):
    for obj in _SUBJECTS:
        yield played(f"odd {obj['kind']}", _odd_values(obj, random, size))
    for kind in ("deployment", "autoscaler"):
        for _ in range(max(1, int(30 * size))):
            yield played(f"{kind} {(seed := random.randrange(10**6))}", _sequence(kind, seed))
