"""What a delete, a deletecollection or an eviction is refused for, and what it then leaves."""

import json

import pytest

from kubestage import codec
from tests.harness import (
    Create,
    Delete,
    DeleteCollection,
    Earlier,
    Get,
    Patch,
    config_map,
    manifest,
)
from tests.workloads.manifests import budget, pod

JSON, YAML = "application/json", "application/yaml"
UNSAFE = "ignoreStoreReadErrorWithClusterBreakingPotential"
OPTIONS = [
    *({"propagationPolicy": policy} for policy in ("background", "", "Orphan", 1, None)),
    {"propagationPolicy": "Background", "orphanDependents": False},
    {"propagationPolicy": "Background", "orphanDependents": None},
    {"orphanDependents": "true"},
    *({"dryRun": value} for value in (["all"], [""], ["All", "x"], ["All"], "All", [], [None])),
    *({"gracePeriodSeconds": value} for value in ("0", 0.5, 1.0, -1, 2**63)),
    *({"preconditions": value} for value in ([], "", {}, {"uid": "other"}, {"uid": ""})),
    *({"preconditions": {"resourceVersion": value}} for value in ("1", "", 1, None)),
    {UNSAFE: True},
    {UNSAFE: True, "dryRun": ["All"]},
    {UNSAFE: True, "gracePeriodSeconds": 0, "propagationPolicy": "Background"},
    {UNSAFE: "yes"},
    {"DryRun": ["All"], "unknown": 1},
]
TYPES = [
    *({"kind": kind} for kind in ("Pod", "deleteoptions", "ListOptions", "", None, 0, [], False)),
    *({"apiVersion": version} for version in ("v1", "v2", "apps/v1", "x/y", "a/b/c", "", 0, [])),
    *(
        {"kind": "DeleteOptions", "apiVersion": version}
        for version in ("v1", "v2", "meta.k8s.io/v1", "meta.k8s.io/v1beta1", "batch/v1", "x/y")
    ),
    {"Kind": "Pod"},
    {"APIVERSION": "a/b/c"},
]
TEXTS = ["[]", '""', "0", "false", "null", "[{}]", '"x"', " ", "\n", "{", "{} {}", "{}"]
BODIES = [
    *((JSON, json.dumps(each)) for each in OPTIONS + TYPES),
    *((JSON, text) for text in TEXTS),
    *((YAML, text) for text in (*TEXTS, "# a comment", "---", "dryRun: [All]", "dryRun: All")),
    *((media, "{}") for media in ("text/plain", "application/merge-patch+json", None, "json")),
    *((codec.PROTOBUF, data) for data in (b"{}", b"k8s\0", codec.to_protobuf(config_map("a")))),
]
QUERIES = [
    *({"propagationPolicy": value} for value in ("background", "", "Orphan", ["Orphan", "x"])),
    {"propagationPolicy": "Background", "orphanDependents": "false"},
    *({"orphanDependents": value} for value in ("", "no")),
    *({"dryRun": value} for value in ("all", "", "true", ["All", "x"], "All")),
    *({"gracePeriodSeconds": value} for value in ("", "x", "1.0", "-1", " 1", "9" * 19)),
    *({"uid": value} for value in ("1", "")),
    {"resourceVersion": ""},
    {UNSAFE: "true"},
    {UNSAFE: "true", "dryRun": "All"},
]
SELECTIONS = [
    *({"labelSelector": value} for value in ("a in", "a=b", "!", "=", "a=b=c", ",")),
    *({"fieldSelector": value} for value in ("a=b", "metadata.name", "metadata.name=other")),
    *({"limit": value} for value in ("x", "", "-1", "1")),
    *({"resourceVersionMatch": value} for value in ("Exact", "x")),
    *({"timeoutSeconds": value} for value in ("x", "")),
    {"continue": "x"},
    {"sendInitialEvents": "true"},
    {"watch": "true"},
    {"watch": "true", "resourceVersionMatch": "NotOlderThan", "resourceVersion": "0"},
]


def nothing(_):
    return None


def outcomes(server, attempts):
    """For each request, its code and then whether its object is still there, or on its way out."""
    steps = []
    for number, attempt in enumerate(attempts):
        obj, request = attempt(f"n{number}")
        steps += [Create(obj, setup=True), request, Get(obj, only=is_going)]
    replies = server.play(steps)
    return [
        # The reference calls a body that it cannot read its own failure.
        (
            400 if asked["code"] == 500 and server.name == "reference" else asked["code"],
            left["code"] == 200 and left["body"],
        )
        for asked, left in zip(replies[::2], replies[1::2], strict=True)
    ]


def is_going(obj):
    return "going" if "deletionTimestamp" in obj["metadata"] else "kept"


def assert_same(kubestage, reference, cases, attempt):
    attempts = [lambda name, case=case: attempt(name, case) for case in cases]
    both = zip(cases, outcomes(kubestage, attempts), outcomes(reference, attempts), strict=True)
    wrong = [f"{case}: {ours} != {theirs}" for case, ours, theirs in both if ours != theirs]
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("verb", [Delete, DeleteCollection])
def test_bodies(kubestage, reference, verb):
    def attempt(name, case):
        media_type, body = case
        obj, params = config_map(name), {"fieldSelector": f"metadata.name={name}"}
        return obj, verb(obj, body=body, content_type=media_type, params=params, only=nothing)

    assert_same(kubestage, reference, BODIES, attempt)


@pytest.mark.parametrize(
    ("verb", "body"), [(Delete, None), (DeleteCollection, None), (DeleteCollection, {})]
)
def test_queries(kubestage, reference, verb, body):
    def attempt(name, params):
        return config_map(name), verb(config_map(name), body=body, params=params, only=nothing)

    assert_same(kubestage, reference, QUERIES + SELECTIONS, attempt)


def test_a_collection_is_deleted_as_it_was_at_a_revision(kubestage, reference):
    then = {"resourceVersion": Earlier(0, "metadata", "resourceVersion")}
    steps = [Create(config_map(name)) for name in ("earlier", "later")]
    steps.append(DeleteCollection(config_map(), body={}, params=then, only=nothing))
    steps += [Get(config_map(name)) for name in ("earlier", "later")]
    assert kubestage.play(steps) == reference.play(steps)


def evict(name, options, **more):
    body = manifest("policy/v1", "Eviction", name, deleteOptions=options)
    return Create(pod(name), body=body, subresource="eviction", only=nothing, **more)


@pytest.mark.parametrize("dry_run", [[], ["All"]])
def test_evictions(kubestage, reference, dry_run):
    def attempt(name, options):
        return pod(name), evict(name, options, params={"dryRun": dry_run})

    # The reference tries for ten seconds before it gives up on a precondition.
    quick = [each for each in OPTIONS if not each.get("preconditions")]
    cases = [*quick, *TYPES, [], "", 0, None, {}]
    assert_same(kubestage, reference, cases, attempt)


def test_a_refused_eviction_spends_no_budget_and_marks_no_pod(kubestage, reference):
    spare = {"observedGeneration": 1, "disruptionsAllowed": 1, "currentHealthy": 1}
    running = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    steps = [
        Create(pod(), setup=True),
        Patch(pod(), {"status": running}, subresource="status", setup=True),
        Create(budget(), setup=True),
        Patch(budget(), {"status": spare}, subresource="status", setup=True),
        evict("web", {"propagationPolicy": "background"}),
        Get(pod(), only=lambda obj: [each["type"] for each in obj["status"]["conditions"]]),
        Get(budget(), only=lambda obj: obj["status"]["disruptionsAllowed"]),
    ]
    ours, theirs = kubestage.play(steps), reference.play(steps)
    assert ours[0] == theirs[0]
    # The reference looks at the options only after it has done both.
    assert [each["body"] for each in ours[1:]] == [["Ready"], 1]
