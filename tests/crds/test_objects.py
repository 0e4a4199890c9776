"""Custom objects, written and read in each of the ways that a definition offers."""

import pytest

from tests.crds.widgets import (
    ANYTHING,
    GROUP,
    INTEGER,
    STRING,
    array,
    assert_same,
    definition,
    installed,
    mapping,
    record,
    ruled,
    version,
    widget,
    with_spec,
)
from tests.harness import (
    NS,
    Apply,
    Create,
    Delete,
    DeleteCollection,
    Edit,
    Get,
    List,
    Patch,
    Request,
    Update,
    Watch,
)

A = widget()
TABLE = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}
SCALE = {
    "specReplicasPath": ".spec.n",
    "statusReplicasPath": ".status.n",
    "labelSelectorPath": ".status.selector",
}
COUNTED = record(spec=record(n=INTEGER), status=record(n=INTEGER | {"maximum": 9}, selector=STRING))
COLUMNS = [
    ("string", '.status.conditions[?(@.type=="Ready")].status'),
    ("string", ".status.conditions[?(@.n > 1)].type"),
    ("string", ".status.conditions[-1].type"),
    ("string", ".status.conditions[*].type"),
    ("string", ".metadata.labels.example\\.com/tier"),
    ("string", ".spec['list']"),
    ("string", ".spec.n"),
    ("string", ".spec.absent"),
    ("integer", ".spec.n"),
    ("integer", ".spec.list"),
    ("number", ".spec.n"),
    ("boolean", ".spec.on"),
    ("date", ".spec.when"),
    ("date", ".spec.list[0]"),
]
RULED = ruled(
    record(
        low=INTEGER,
        high=ruled(INTEGER, {"rule": "self >= oldSelf", "message": "may only grow"}),
        size=ruled(STRING | {"maxLength": 9}, "quantity(self).isLessThan(quantity('1Gi'))"),
        mode=ruled(
            STRING | {"maxLength": 9},
            {"rule": "oldSelf.hasValue() || self == 'new'", "optionalOldSelf": True},
        ),
        tags=mapping(ruled(INTEGER, "self != 0")) | {"maxProperties": 9},
        ports=array(record("id", id=INTEGER, n=ruled(INTEGER, "self == oldSelf")), "map", "id")
        | {"maxItems": 9},
    ),
    {
        "rule": "self.low <= self.high",
        "messageExpression": "'low is %d'.format([self.low])",
        "fieldPath": ".low",
        "reason": "FieldValueForbidden",
    },
)
RANGE = {"low": 1, "high": 2}


def change(**spec):
    return Patch(A, {"spec": spec})


CASES = {
    "verbs": [
        *installed(definition()),
        Create(widget(spec={"n": 1.0, "z": [None, 2**53 + 1]})),
        Create(A),
        Create(widget("", metadata={"generateName": "w-"}), ignore=["metadata.managedFields"]),
        Update(A),
        Edit(A, lambda obj: obj["metadata"].update(labels={"a": "b"})),
        Watch(A, [change(n=2), change(n=2), Delete(A)], events=3, params={"labelSelector": "a=b"}),
        DeleteCollection(A, only=lambda listed: [listed["kind"], len(listed["items"])]),
        List(A),
    ],
    "what-only-built-in-kinds-take": [
        *installed(definition()),
        Create(A, setup=True),
        Patch(A, {}, "strategic"),
        Get(A, headers={"Accept": "application/vnd.kubernetes.protobuf"}, only=type),
        Get(A, headers={"Accept": "application/vnd.kubernetes.protobuf, application/json"}),
    ],
    "wrong-type-or-metadata": [
        *installed(definition()),
        Create(A, body=A | {"apiVersion": "other.example.com/v1"}),
        Create(A, body={"metadata": {"name": "a"}}),
        Create(A, body=A | {"metadata": {"name": "a", "labels": {"a": 1}}}),
        Create(A, body=A | {"kind": "Gadget"}, ignore=["details.kind", "message"]),
        Create(widget("Not_A_Name")),
    ],
    "unknown-fields": [
        *installed(with_spec(record(inner=ANYTHING | {"x-kubernetes-embedded-resource": True}))),
        Create(widget(spec={"z": 1}), params={"fieldValidation": "Strict"}),
        Create(widget(spec={"z": 1}, metadata={"colour": "red"}, other=1)),
        change(inner={"apiVersion": "v1", "kind": "Pod", "metadata": {"colour": "red"}, "z": 1}),
    ],
    "cluster-scope": [
        *installed(definition(scope="Cluster")),
        Create(A),
        Request("GET", f"/apis/{GROUP}/v1/widgets/a"),
    ],
    "status": [
        *installed(definition(version(schema=COUNTED, subresources={"status": {}}))),
        Create(widget(spec={"n": 1}, status={"n": 1})),
        Patch(
            A,
            {"metadata": {"labels": {"a": "b"}}, "spec": {"n": 5}, "status": {"n": 2}},
            subresource="status",
        ),
        Patch(A, {"spec": {"n": 3}, "status": {"n": 3}}),
        Patch(A, {"status": {"n": 10}}, subresource="status"),
        Apply(widget(spec={"n": 7}, status={"selector": "a=b"}), "operator", subresource="status"),
    ],
    "status-with-no-subresource": [
        *installed(definition(version(schema=COUNTED))),
        Create(widget(status={"n": 1})),
        Patch(A, {"status": {"n": 2}}),
    ],
    "scale": [
        *installed(definition(version(schema=COUNTED, subresources={"scale": SCALE}))),
        Create(widget(spec={"n": -1})),
        Create(widget(spec={"n": 1}, status={"n": 2, "selector": "a=b"})),
        Get(A, subresource="scale"),
        Patch(A, {"spec": {"replicas": 4}}, subresource="scale"),
        Get(A),
    ],
    "rules": [
        *installed(with_spec(RULED)),
        Create(widget(spec={"low": 3, "high": 2}), exact=True),
        Create(widget(spec=RANGE | {"size": "2Gi", "mode": "old", "tags": {"a": 0}})),
        Create(widget(spec={"low": "x"})),
        Create(widget(spec={"low": 1})),
        Create(widget(spec=RANGE | {"mode": "new", "ports": [{"id": 1, "n": 1}]})),
        Patch(A, {"spec": {"high": 1}}, exact=True),
        change(ports=[{"id": 2, "n": 5}, {"id": 1, "n": 2}]),
        change(high=3, mode="old", ports=[{"id": 2, "n": 5}, {"id": 1, "n": 1}]),
    ],
    "apply-follows-list-and-map-types": [
        *installed(
            with_spec(
                record(
                    keyed=array(record("id", id=INTEGER), "map", "id"),
                    unique=array(STRING, "set"),
                    whole=mapping(STRING) | {"x-kubernetes-map-type": "atomic"},
                )
            )
        ),
        Apply(widget(spec={"keyed": [{"id": 1}], "unique": ["a"], "whole": {"a": "1"}}), "one"),
        Apply(widget(spec={"keyed": [{"id": 2}], "unique": ["b"]}), "two"),
        Apply(widget(spec={"whole": {"b": "2"}}), "three"),
        Apply(A, "one"),
    ],
    "columns": [
        *installed(
            definition(
                version(
                    additionalPrinterColumns=[
                        {"name": f"C{n}", "type": kind, "jsonPath": path, "priority": n % 2}
                        for n, (kind, path) in enumerate(COLUMNS)
                    ]
                ),
                version("v2", storage=False),
            )
        ),
        Create(
            widget(
                metadata={"labels": {"example.com/tier": "web"}},
                spec={"n": 2.5, "on": True, "list": ["a", 1], "when": "2001-01-01T00:00:00Z"},
                status={
                    "conditions": [
                        {"type": "A", "n": 1},
                        {"type": "Ready", "status": "True", "n": 2},
                    ]
                },
            ),
            setup=True,
        ),
        List(A, headers=TABLE),
        Get(widget("a", "v2"), headers=TABLE),
    ],
    "selectable-fields": [
        *installed(
            with_spec(
                record(n=INTEGER, colour=STRING),
                selectableFields=[{"jsonPath": ".spec.n"}, {"jsonPath": ".spec.colour"}],
            )
        ),
        Create(widget(spec={"n": 1, "colour": "red"}), setup=True),
        Create(widget("b", spec={"n": 2}), setup=True),
        *(
            List(A, params={"fieldSelector": text})
            for text in ("spec.n=2", "spec.colour=", "spec.z=1")
        ),
        Watch(A, [change(colour="blue")], events=2, params={"fieldSelector": "spec.colour=red"}),
    ],
    "versions": [
        *installed(
            definition(
                version(schema=record(a=STRING, b=STRING | {"default": "stored"})),
                version(
                    "v1beta1", record(a=STRING, b=STRING, c=STRING), storage=False, deprecated=True
                ),
                version("v1alpha2", storage=False, deprecated=True, deprecationWarning="move on"),
                version("v1alpha1", storage=False, served=False),
            )
        ),
        Create(widget("a", "v1beta1", a="kept", c="lost")),
        Get(A),
        Patch(A, {"a": "changed"}),
        List(widget("a", "v1alpha2")),
        Request("GET", f"/apis/{GROUP}/v1alpha1/namespaces/{NS}/widgets/a", only=lambda _: None),
    ],
}


@pytest.mark.parametrize("steps", CASES.values(), ids=list(CASES))
def test_objects(steps, kubestage, reference):
    assert_same(steps, kubestage, reference)


def test_defaults_that_multiply_are_refused(kubestage):
    schema = INTEGER
    for _ in range(40):
        schema = array(record(more=schema)) | {"default": [{}, {}]}
    [outcome] = kubestage.play(
        [*installed(with_spec(schema)), Create(A, exact=True), Delete(definition(), setup=True)]
    )
    assert (outcome["code"], "defaults may add" in outcome["body"]["message"]) == (413, True)
