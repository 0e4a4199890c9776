"""The three kinds of patch, against the reference's answers. These need no kubestage running."""

import pytest

from kubestage.api.errors import ApiError
from kubestage.api.objects import GroupVersionKind, clone
from kubestage.patch import json_patch, merge_patch, strategic_merge_patch
from tests.harness import manifest
from tests.harness.steps import PATCH_TYPES

TEMPLATE = GroupVersionKind("", "v1", "PodTemplate")
FINALIZERS = ["example.com/a", "example.com/b", "example.com/c"]
ENV = [{"name": name, "value": "1"} for name in "ABCD"]
POD = {
    "containers": [{"name": "web", "image": "app:1", "args": ["-a", "-b"], "env": ENV}],
    "volumes": [{"name": "v", "emptyDir": {}}],
    "nodeSelector": {"a/b": "1", "c": "2"},
}
SUBJECT = manifest(
    "v1", "PodTemplate", "a", metadata={"finalizers": FINALIZERS}, template={"spec": POD}
)
ARGS = "/template/spec/containers/0/args"
SELECTOR = "/template/spec/nodeSelector"


def pod(**spec):
    return {"template": {"spec": spec}}


def web(env=None, order=None, **fields):
    fields |= {"env": env} if env is not None else {}
    fields |= {"$setElementOrder/env": named(order)} if order is not None else {}
    return pod(containers=[{"name": "web", **fields}])


def named(names, **more):
    return [{"name": name, **more} for name in names]


def deleting(names):
    return named(names, **{"$patch": "delete"})


def op(name, path, **more):
    return {"op": name, "path": path, **more}


STRATEGIC = {
    "new-items-go-first": web(named("XY", value="2")),
    "patched-items-take-the-patch-order": web(named("DXB", value="2")),
    "delete": web(deleting("BZ")),
    "replace-list": web([*named("X"), {"$patch": "replace"}]),
    "atomic-list": web(args=["-c"]),
    "null-deletes": web(args=None),
    "order-alone": web(order="DCBA"),
    "order-leaves-others": web(named("X"), order="DXA"),
    "order-after-delete": web([*named("XY"), *deleting("A")], order="XYB"),
    "order-disagrees": web(named("BA"), order="AB"),
    "order-not-a-list": web(**{"$setElementOrder/env": "A"}),
    "order-of-a-new-list": pod(
        **{"$setElementOrder/imagePullSecrets": named("XY"), "imagePullSecrets": named("XY")}
    ),
    "no-merge-key": web([{"value": "2"}]),
    "unknown-directive": web([{"name": "A", "$patch": "shuffle"}]),
    "list-of-lists": {"metadata": {"finalizers": [["a"]]}},
    "set-grows": {"metadata": {"finalizers": ["example.com/z", "example.com/b"]}},
    "set-shrinks": {"metadata": {"$deleteFromPrimitiveList/finalizers": FINALIZERS[1:2]}},
    "set-reordered": {"metadata": {"$setElementOrder/finalizers": FINALIZERS[::-1]}},
    "replace-map": pod(nodeSelector={"$patch": "replace", "z": "9"}),
    "delete-map": pod(nodeSelector={"$patch": "delete"}),
    "directive-for-what-is-absent": pod(affinity={"$patch": "delete"}, hostAliases=[]),
    "nulls-in-new-values": {"metadata": {"labels": {"a": "1", "b": None}}},
    "retain-keys": pod(
        volumes=[{"$retainKeys": ["name", "secret"], "name": "v", "secret": {"secretName": "s"}}]
    ),
    "retain-keys-omits-one": pod(volumes=[{"$retainKeys": ["name"], "name": "v", "secret": {}}]),
    "retain-keys-not-a-list": pod(volumes=[{"$retainKeys": "name", "name": "v"}]),
    "not-an-object": [],
}
MERGE = {
    "merges-maps": pod(nodeSelector={"c": None, "d": "3"}),
    "nulls-in-new-values": {"metadata": {"labels": {"a": "1", "b": None}}},
    "replaces-lists": {"metadata": {"finalizers": ["example.com/z"]}},
    "not-an-object": "text",
}
JSON = {
    "add": [op("add", f"{ARGS}/-", value="-z"), op("add", f"{ARGS}/0", value="-y")],
    "add-past-the-end": [op("add", f"{ARGS}/3", value="-z")],
    "add-under-nothing": [op("add", "/metadata/labels/a", value="1")],
    "negative-indexes": [op("add", f"{ARGS}/-1", value="-z"), op("remove", f"{ARGS}/-2")],
    "escapes": [op("remove", f"{SELECTOR}/a~1b")],
    "remove-nothing": [op("remove", f"{SELECTOR}/z")],
    "replace-nothing": [op("replace", f"{SELECTOR}/z", value="9")],
    "replace-past-the-end": [op("replace", f"{ARGS}/2", value="9")],
    "move": [op("move", f"{ARGS}/1", **{"from": f"{ARGS}/0"})],
    "copy-then-change": [
        op("copy", "/metadata/labels", **{"from": SELECTOR}),
        op("remove", "/metadata/labels/c"),
    ],
    "test-passes": [op("test", ARGS, value=["-a", "-b"]), op("test", f"{SELECTOR}/z", value=None)],
    "test-fails": [op("test", f"{SELECTOR}/c", value=2)],
    "unknown-operation": [op("swap", ARGS)],
    "no-path": [{"op": "remove"}],
    "not-a-list": op("remove", ARGS),
    "too-many": [op("test", "/kind", value="PodTemplate")] * 10_001,
    "doubling": [op("copy", f"/template/{n}", **{"from": "/template"}) for n in range(40)],
}
PATCHERS = {
    "strategic": (STRATEGIC, lambda obj, patch: strategic_merge_patch(obj, patch, TEMPLATE)),
    "merge": (MERGE, merge_patch),
    "json": (JSON, json_patch),
}


@pytest.fixture(scope="module")
def stored(reference):
    return reference.create(SUBJECT, reference.namespace())


@pytest.mark.parametrize(
    ("kind", "name"), [(kind, name) for kind, (cases, _) in PATCHERS.items() for name in cases]
)
def test_patch(kind, name, stored, reference):
    def dry_run(method, body, **options):
        path = reference.path(stored)
        reply = reference.request(method, path, body, params={"dryRun": "All"}, **options)
        if reply.code != 200:
            # A mistake in a patch is never a 500 here.
            return 400 if reply.code == 500 else reply.code
        return reply.body | {"metadata": reply.body["metadata"] | {"managedFields": None}}

    cases, run = PATCHERS[kind]
    subject, patch = clone(stored), clone(cases[name])
    try:
        # The reference adds the defaults, as it does after its own patch.
        ours = dry_run("PUT", run(subject, patch))
    except ApiError as error:
        ours = error.code
    assert ours == dry_run("PATCH", cases[name], content_type=PATCH_TYPES[kind])
    assert (subject, patch) == (stored, cases[name])


def test_moves_cannot_nest_an_object_without_limit():
    nest = [
        op("add", "/b", value={}),
        op("move", "/b/a", **{"from": "/a"}),
        op("move", "/a", **{"from": "/b"}),
    ]
    with pytest.raises(ApiError, match="nested too deeply"):
        json_patch({"a": {}}, nest * 3000)
