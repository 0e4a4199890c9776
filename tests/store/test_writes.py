"""Create, update and delete in the generic store, beside the reference."""

import pytest

from tests.harness import (
    NS,
    Apply,
    Create,
    Delete,
    Earlier,
    Edit,
    Get,
    List,
    Patch,
    Request,
    Update,
)
from tests.harness.steps import DeleteCollection
from tests.store.objects import MAPS, cm, deployment, lease

A = cm("a", data={"k": "v"})
HELD = cm("held", finalizers=["example.com/hold"])
DRY = {"dryRun": "All"}
OWNER = {"apiVersion": "v1", "kind": "ConfigMap", "name": "o", "uid": "1"}
OTHER_UID = "00000000-0000-0000-0000-000000000001"
LONG_AGO = "2001-01-01T00:00:00Z"
WEB = deployment("web")


def scale(replicas, **metadata):
    return {
        "apiVersion": "autoscaling/v1",
        "kind": "Scale",
        "metadata": {"name": "web", **metadata},
        "spec": {"replicas": replicas},
    }


def metadata_patch(obj, **metadata):
    return Patch(obj, {"metadata": metadata})


CASES = {
    "life-cycle": [Create(A), Get(A), Create(A), Update(cm("a")), Delete(A), Get(A), Delete(A)],
    "generate-name": [
        Create(cm(None, generateName="a-")),
        Create(cm(None, generateName="x" * 100)),
        Create(cm("named", generateName="a-")),
        Create(cm(None)),
    ],
    "bad-metadata": [
        Create(cm("Upper")),
        Create(cm("a/b")),
        Create(cm("x" * 254)),
        Create(cm("a", generateName="Bad_")),
        Create(cm("a", labels={"a b": "c", "k": "-", "a/b/c": "", "/a": "x" * 64})),
        Create(cm("a", annotations={"UPPER.io/ok": "x" * 300_000, "": ""})),
        Create(cm("a", finalizers=["orphan", "foregroundDeletion", "bad name"])),
        Create(cm("a", finalizers=["unprefixed"])),
        Create(cm("a", ownerReferences=[{}])),
        Create(cm("a", ownerReferences=[OWNER | {"controller": True, "uid": u} for u in "12"])),
        Create(cm("a", generation=-1)),
        Create(A, body=cm("a", namespace="other")),
    ],
    "duplicate-owners": [Create(cm("a", ownerReferences=[OWNER, OWNER]), warnings=len)],
    "only-the-server-sets-these": [
        Create(
            cm(
                "a",
                uid=OTHER_UID,
                creationTimestamp=LONG_AGO,
                deletionTimestamp=LONG_AGO,
                deletionGracePeriodSeconds=5,
                selfLink="/x",
                generation=7,
            )
        ),
        metadata_patch(A, deletionTimestamp=LONG_AGO),
        metadata_patch(A, deletionGracePeriodSeconds=3),
        metadata_patch(A, creationTimestamp=LONG_AGO, generation=9),
        metadata_patch(A, uid=OTHER_UID),
        metadata_patch(A, name="b"),
        metadata_patch(A, namespace="other"),
    ],
    "conflicts": [
        Create(A),
        Update(cm("a", resourceVersion=Earlier(0, "metadata", "resourceVersion"))),
        Update(cm("a", resourceVersion=Earlier(0, "metadata", "resourceVersion"))),
        metadata_patch(A, resourceVersion=Earlier(0, "metadata", "resourceVersion")),
        Update(cm("a", uid=OTHER_UID)),
        Update(cm("absent")),
        Update(cm("absent", uid=OTHER_UID)),
        Update(A, body=cm("b")),
        Patch(cm("absent"), {}),
        Apply(cm("absent", uid=OTHER_UID)),
    ],
    "put-by-kind": [Update(lease("l")), Update(lease("l", holderIdentity="me"))],
    "no-change-keeps-the-revision": [
        Create(A),
        Update(A),
        Patch(A, {}),
        Edit(A, lambda obj: None),
        Apply(A),
        Apply(A),
    ],
    "dry-run": [
        Create(A, params=DRY),
        Get(A),
        Create(A),
        Create(A, params=DRY),
        Update(cm("a"), params=DRY),
        Patch(A, {"data": {"k": "new"}}, params=DRY),
        Delete(A, params=DRY),
        Delete(A, body={"dryRun": ["All"]}),
        DeleteCollection(A, params=DRY),
        Get(A),
    ],
    "bad-options": [
        Create(A, params={"dryRun": "yes"}),
        Create(A, params={"fieldValidation": "strict"}),
        Create(A, params={"fieldManager": "x" * 129}),
        Create(A),
        Patch(A, {}, params={"force": "true"}),
        Patch(A, A, "apply"),
        Patch(A, {}, "application/json"),
        Delete(A, body={"propagationPolicy": "Later"}),
        Delete(A, body={"propagationPolicy": "Orphan", "orphanDependents": True}),
        Delete(A, params={"gracePeriodSeconds": "soon"}),
        Get(A),
    ],
    "preconditions": [
        Create(A),
        Delete(A, body={"preconditions": {"uid": OTHER_UID}}),
        Delete(A, body={"preconditions": {"resourceVersion": "1"}}),
        Delete(A, body={"preconditions": {"uid": Earlier(0, "metadata", "uid")}}),
    ],
    "finalizers": [
        Create(HELD),
        Delete(HELD),
        Delete(HELD),
        Create(HELD),
        metadata_patch(HELD, finalizers=["example.com/hold", "example.com/more"]),
        metadata_patch(HELD, deletionTimestamp=None),
        metadata_patch(HELD, finalizers=None),
        Get(HELD),
    ],
    "propagation": [
        Create(A),
        Delete(A, body={"propagationPolicy": "Foreground"}),
        Delete(A, params={"propagationPolicy": "Orphan"}),
        Delete(A),
        Delete(A, body={"propagationPolicy": "Background"}),
        Get(A),
        Create(HELD),
        Delete(HELD, body={"orphanDependents": False}),
    ],
    "delete-collection": [
        Create(cm("a", labels={"x": "1"}), setup=True),
        Create(cm("b"), setup=True),
        Create(HELD, setup=True),
        DeleteCollection(A, params={"labelSelector": "x"}),
        DeleteCollection(A),
        List(A),
    ],
    "status-and-generation": [
        Create(WEB | {"status": {"replicas": 3}}),
        Patch(WEB, {"spec": {"replicas": 2}, "status": {"replicas": 4}}),
        Patch(WEB, {"spec": {"replicas": 9}, "status": {"replicas": 5}}, subresource="status"),
        metadata_patch(WEB, labels={"a": "b"}),
        Get(WEB, subresource="status"),
        metadata_patch(WEB, finalizers=["example.com/hold"]),
        Delete(WEB),
        Apply(deployment("absent"), subresource="status"),
    ],
    "scale": [
        Create(WEB),
        Get(WEB, subresource="scale"),
        Update(WEB, body=scale(3), subresource="scale"),
        Update(WEB, body=scale(4, resourceVersion="1"), subresource="scale"),
        Update(WEB, body=scale(-1), subresource="scale"),
        Patch(WEB, {"spec": {"replicas": 0}}, subresource="scale"),
        Apply(WEB, body=scale(5), subresource="scale", force=True),
        Get(WEB),
        Get(deployment("absent"), subresource="scale"),
    ],
    "paths": [
        Create(A, setup=True),
        Request("GET", f"{MAPS}/a/"),
        Request("GET", f"{MAPS}/a/status"),
        Request("GET", "/api/v1/configmaps/a"),
        Request("POST", "/api/v1/configmaps", A),
        Request("POST", f"{MAPS}/a", A),
        Request("PUT", MAPS, A),
        Request("DELETE", "/api/v1/configmaps"),
        Request("DELETE", "/api/v1/namespaces"),
        Request("GET", f"/api/v1/namespaces/{NS}/nodes"),
        Request("GET", f"/api/v1/namespaces/{NS}/nothing"),
        Request("GET", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"),
        Request("POST", "/api/v1/namespaces/absent/configmaps", A),
    ],
}


@pytest.mark.parametrize("steps", CASES.values(), ids=list(CASES))
def test_write(steps, kubestage, reference):
    assert kubestage.play(steps) == reference.play(steps)


@pytest.mark.parametrize(
    ("method", "path", "body", "code"),
    [
        ("POST", "", cm("a", resourceVersion="5"), 400),
        ("PUT", "/there", cm("there", resourceVersion="five"), 422),
        ("GET", "?resourceVersion=five", None, 400),
        ("GET", "/there?resourceVersion=-5", None, 400),
    ],
)
def test_a_callers_mistake_is_never_a_500(kubestage, method, path, body, code):
    namespace = kubestage.namespace()
    kubestage.create(cm("there"), namespace)
    reply = kubestage.request(method, MAPS.replace(NS, namespace) + path, body)
    assert reply.code == code
    assert "resource" in reply.body["message"]
