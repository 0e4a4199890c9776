"""The CustomResourceDefinition kind: what it may say, its conditions, and its deletion."""

import pytest

from tests.crds.widgets import (
    ANYTHING,
    GROUP,
    INTEGER,
    STRING,
    array,
    assert_same,
    conditions,
    definition,
    installed,
    is_established,
    mapping,
    record,
    ruled,
    succeeds,
    version,
    widget,
    with_spec,
)
from tests.harness import NS, Create, Delete, Get, List, Patch, Request, Watch

TABLE = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}
APPROVAL = "api-approved.kubernetes.io"
WIDGETS = definition()
V1, V2 = version(), version("v2", storage=False)
SCALE = {"specReplicasPath": ".spec.n", "statusReplicasPath": ".status.n"}
COLUMN = {"name": "N", "type": "string", "jsonPath": ".spec.n"}


def webhook(config, offered=("v1",)):
    settings = {"clientConfig": config, "conversionReviewVersions": list(offered)}
    return definition(conversion={"strategy": "Webhook", "webhook": settings})


def selecting(*paths):
    spec = record(**dict.fromkeys("abcdefghi", STRING), list=array(STRING), map=mapping(INTEGER))
    return with_spec(spec, selectableFields=[{"jsonPath": path} for path in paths])


def protected(note=None):
    return definition(
        group=f"{NS}.k8s.io", metadata={"annotations": {APPROVAL: note} if note else {}}
    )


PROPOSALS = {
    "empty": [WIDGETS | {"spec": {}}, WIDGETS | {"metadata": {"name": "other.example.com"}}],
    "names": [
        definition(names={"shortNames": ["w"], "categories": ["all"]}, scope="Cluster"),
        definition(
            names={"kind": "A b", "singular": "X", "shortNames": ["1"], "categories": ["_"]}
        ),
        definition(names={"listKind": "Widget"}, scope="Global"),
        definition(group="dotless"),
        definition(preserveUnknownFields=True),
        protected(),
        protected("soon"),
    ],
    "versions": [
        definition(V1, version(storage=False)),
        definition(V2),
        definition(version("V1")),
        definition(V1, version("v2", None, storage=False)),
        definition(V1, version("v2", {"type": "array"}, storage=False)),
        definition(version(deprecationWarning="old")),
        definition(version(deprecated=True, deprecationWarning="two\nlines")),
    ],
    "subresources-and-columns": [
        definition(version(subresources={"scale": {}})),
        definition(
            version(subresources={"scale": SCALE | {"labelSelectorPath": ".metadata.x"}}), V2
        ),
        definition(version(subresources={"scale": dict.fromkeys(SCALE, "spec.n")})),
        definition(version(additionalPrinterColumns=[{}, COLUMN | {"type": "x", "format": "y"}])),
        definition(version(additionalPrinterColumns=[COLUMN | {"jsonPath": "spec"}]), V2),
    ],
    "selectable-fields": [
        selecting(".spec.a", ".spec.map.key"),
        selecting(
            "", ".spec.z", ".spec.list", ".spec['a']", ".spec.a", ".spec.a", ".metadata.name"
        ),
        selecting(*(f".spec.{name}" for name in "abcdefghi")),
    ],
    "conversion": [
        definition(conversion={"strategy": "Magic"}),
        definition(conversion={"strategy": "Webhook"}),
        definition(
            conversion=webhook({"url": "https://127.0.0.1"})["spec"]["conversion"]
            | {"strategy": "None"}
        ),
        webhook({"url": "http://user@127.0.0.1/?a#b"}, ["v3", "v3"]),
        webhook({"service": {"name": "", "namespace": "", "port": 0, "path": "a//B"}}),
        webhook({"service": {"name": "a", "namespace": "b"}}),
    ],
    "rules": [
        with_spec(
            ruled(STRING, "", "self ==\n'a'", {"rule": "true", "message": " ", "reason": "No"})
        ),
        with_spec(ruled(STRING, "self + 1", "self", {"rule": "true", "messageExpression": "1"})),
        with_spec(ruled(record(a=STRING), {"rule": "true", "fieldPath": ".b"})),
        with_spec(ruled(STRING, {"rule": "self != ''", "optionalOldSelf": True})),
        with_spec(array(ruled(INTEGER, "self >= oldSelf"))),
        with_spec(ruled(INTEGER | {"default": 0}, "self > 0")),
        definition(version(schema=ruled(ANYTHING, "has(self.metadata.labels)"))),
    ],
    "cost": [
        with_spec(ruled(array(STRING), "self.all(a, self.all(b, a == b))")),
        with_spec(array(ruled(STRING, "self.contains('a')"))),
        with_spec(array(ruled(STRING | {"maxLength": 9}, "self.contains('a')")) | {"maxItems": 9}),
    ],
    "metadata-in-schemas": [
        definition(version(schema=record(metadata=record(name=STRING | {"default": "a"})))),
        definition(version(schema=record(metadata=record(labels=mapping(STRING))))),
        with_spec(
            record(metadata=record(name=STRING | {"default": "a/b"}))
            | {"x-kubernetes-embedded-resource": True}
        ),
    ],
}


@pytest.mark.parametrize("proposals", PROPOSALS.values(), ids=list(PROPOSALS))
def test_validation(proposals, kubestage, reference):
    steps = [Create(crd, params={"dryRun": "All"}) for crd in proposals]
    assert 422 in [outcome["code"] for outcome in assert_same(steps, kubestage, reference)]


def state(crd):
    status = crd["status"]
    finalizers = crd["metadata"].get("finalizers")
    return [conditions(crd), status["acceptedNames"], status["storedVersions"], finalizers]


def when(crd, kind, reason):
    return Get(crd, until=lambda reply: reason in conditions(reply.body).get(kind, ()), only=state)


def gone(obj):
    return Get(obj, until=lambda reply: reply.code == 404)


def patched(crd, **spec):
    return Patch(crd, {"spec": spec}, only=state)


RIVAL = definition(plural="gadgets", names={"shortNames": ["widget"]})
HELD = widget(metadata={"finalizers": ["example.com/hold"]})
LIFECYCLES = {
    "established": [
        Create(definition(V1, V2, names={"shortNames": ["w"], "categories": ["things"]})),
        Get(WIDGETS, until=is_established),
        Get(
            WIDGETS,
            headers=TABLE,
            only=lambda table: table["columnDefinitions"],
            ignore=["*.description"],
        ),
        List(widget(), until=succeeds),
        Request("GET", f"/apis/{GROUP}", until=succeeds),
        Request("GET", f"/apis/{GROUP}/v2", ignore=["resources.*.storageVersionHash"]),
    ],
    "what-may-not-change": [
        *installed(WIDGETS),
        patched(
            WIDGETS, scope="Cluster", group="other.example.com", names={"kind": "X", "plural": "x"}
        ),
        patched(WIDGETS, versions=[version("v2")]),
    ],
    "stored-versions": [
        *installed(WIDGETS),
        patched(WIDGETS, versions=[version(storage=False), version("v2")]),
        Patch(WIDGETS, {"status": {"storedVersions": ["v2"]}}, subresource="status", only=state),
        patched(WIDGETS, versions=[version("v2")]),
    ],
    "a-name-is-taken-and-then-freed": [
        *installed(WIDGETS),
        Create(RIVAL, setup=True),
        when(RIVAL, "NamesAccepted", "ShortNamesConflict"),
        Request("GET", f"/apis/{GROUP}/v1/gadgets", only=lambda _: None, ignore=["*"]),
        Delete(WIDGETS, setup=True),
        when(RIVAL, "Established", "InitialNamesAccepted"),
    ],
    "approved": [
        Create(protected("https://example.com/review"), setup=True),
        Get(protected(), until=is_established, setup=True),
        when(protected(), "KubernetesAPIApprovalPolicyConformant", "ApprovedAnnotation"),
        Patch(protected(), {"metadata": {"annotations": {APPROVAL: "unapproved"}}}, setup=True),
        when(protected(), "KubernetesAPIApprovalPolicyConformant", "UnapprovedAnnotation"),
    ],
    "a-bundle-that-is-not-pem": [
        Create(webhook({"url": "https://127.0.0.1:1", "caBundle": "eA=="}), setup=True),
        when(WIDGETS, "Established", "InvalidCABundle"),
    ],
    "deletion-waits-for-objects": [
        *installed(WIDGETS),
        Create(HELD, setup=True),
        Delete(WIDGETS, only=state),
        when(WIDGETS, "Terminating", "InstanceDeletionInProgress"),
        Create(widget("b"), params={"dryRun": "All"}, until=lambda reply: reply.code != 201),
        Get(HELD, until=lambda reply: "deletionTimestamp" in reply.body["metadata"]),
        Patch(HELD, {"metadata": {"finalizers": None}}, setup=True),
        gone(WIDGETS),
        *installed(WIDGETS),
        List(widget(), until=succeeds),
    ],
}


@pytest.mark.parametrize("steps", LIFECYCLES.values(), ids=list(LIFECYCLES))
def test_lifecycle(steps, kubestage, reference):
    assert_same(steps, kubestage, reference)


def test_deleting_a_definition_deletes_its_objects_and_ends_their_watches(kubestage):
    watch = Watch(
        widget(), [Delete(WIDGETS, setup=True)], events=3, params={"timeoutSeconds": 3600}
    )
    [outcome] = kubestage.play([*installed(WIDGETS), Create(widget(), setup=True), watch])
    assert [event["type"] for event in outcome["body"]] == ["ADDED", "DELETED"]


def test_a_definition_of_a_megabyte(kubestage, reference):
    text = STRING | {"description": "Some words. " * 25, "maxLength": 3}
    section = record(**{f"field{n}": text for n in range(60)})
    crd = with_spec(record(**{f"section{n}": section for n in range(50)}))
    assert len(str(crd)) > 1_000_000
    steps = [Create(widget(spec={"section49": {"field59": value}})) for value in ("long", "ok")]
    transcript = assert_same([*installed(crd), *steps], kubestage, reference)
    assert [outcome["code"] for outcome in transcript] == [422, 201]
