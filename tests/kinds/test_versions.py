import pytest

from tests.conformance.corpus import load_seeds
from tests.harness import NS, Create, Edit, Get, List, Patch, Request, Update, Watch, manifest

SEEDS = {(seed.kind, seed.name): seed.manifest for seed in load_seeds()}
AUTOSCALER = SEEDS["HorizontalPodAutoscaler autoscaling/v2", "every-metric"]
NEWER_EVENT = SEEDS["Event events.k8s.io/v1", "newer"]
CORE_EVENT = SEEDS["Event v1", "classic"]
CLAIM = SEEDS["ResourceClaim resource.k8s.io/v1", "allocated"]
SLICE = SEEDS["ResourceSlice resource.k8s.io/v1", "$NS-slice"]
# Whose fields a change of version leaves to whom is compared in `tests/patching`.
UNOWNED = {"ignore": ["metadata.managedFields"]}


def as_version(obj, api_version):
    return obj | {"apiVersion": api_version}


def selected(obj, selector):
    return List(
        obj,
        params={"fieldSelector": selector},
        only=lambda found: [item["metadata"]["name"] for item in found["items"]],
    )


OLDER_AUTOSCALER = as_version(AUTOSCALER, "autoscaling/v1")
CASES = {
    "an autoscaler survives a trip through v1": [
        Create(AUTOSCALER),
        Update(AUTOSCALER, subresource="status"),
        Get(OLDER_AUTOSCALER),
        Edit(OLDER_AUTOSCALER, lambda live: live["spec"].update(maxReplicas=9), **UNOWNED),
        Edit(OLDER_AUTOSCALER, lambda live: None, subresource="status", **UNOWNED),
        Get(AUTOSCALER, **UNOWNED),
    ],
    "a v1 autoscaler has metrics in v2": [
        step
        for name in ("cpu", "annotated")
        for older in [SEEDS["HorizontalPodAutoscaler autoscaling/v1", name]]
        for step in (Create(older, **UNOWNED), Get(as_version(older, "autoscaling/v2"), **UNOWNED))
    ],
    "events are one store under two groups": [
        Watch(NEWER_EVENT, [Create(CORE_EVENT), Create(NEWER_EVENT)], events=2),
        Get(as_version(NEWER_EVENT, "v1")),
        Create(CORE_EVENT | {"metadata": {"name": "newer"}}),
        selected(CORE_EVENT, "involvedObject.name=web,source=kubelet"),
        selected(CORE_EVENT, "source=example.com/agent"),
        selected(NEWER_EVENT, "regarding.kind=Pod,reportingController=example.com/agent"),
        selected(NEWER_EVENT, "involvedObject.kind=Pod"),
    ],
    "a legacy watch path": [
        Watch(f"/api/v1/watch/namespaces/{NS}/events", [Create(CORE_EVENT)], events=1)
    ],
}


@pytest.mark.parametrize("steps", CASES.values(), ids=list(CASES))
def test_versions(steps, kubestage, reference):
    assert kubestage.play(steps) == reference.play(steps)


OLDER_CLAIM = as_version(CLAIM, "resource.k8s.io/v1beta1")
PRIVILEGED = manifest(
    "resource.k8s.io/v1",
    "ResourceClaim",
    "privileged",
    spec={
        "devices": {
            "requests": [{"name": "a", "exactly": {"deviceClassName": "a", "adminAccess": True}}]
        }
    },
)
STORAGE_VERSION = SEEDS["StorageVersion internal.apiserver.k8s.io/v1alpha1", "$NS.things"]
CONFIGURED_CASES = {
    "versions that are off": [
        Request("GET", f"/apis/{path}")
        for path in (
            f"autoscaling/v1/namespaces/{NS}/horizontalpodautoscalers",
            f"autoscaling/v2/namespaces/{NS}/horizontalpodautoscalers",
            "resource.k8s.io/v1beta2/deviceclasses",
        )
    ],
    "a beta of another shape": [
        Create(CLAIM),
        Get(OLDER_CLAIM),
        Patch(OLDER_CLAIM, {"status": CLAIM["status"]}, subresource="status"),
        Get(CLAIM),
        Create(SLICE),
        Get(as_version(SLICE, "resource.k8s.io/v1beta1")),
    ],
    "an alpha group": [
        Create(STORAGE_VERSION),
        Patch(STORAGE_VERSION, {"status": STORAGE_VERSION["status"]}, subresource="status"),
    ],
    "admin access needs the namespace's consent": [
        Create(PRIVILEGED),
        Patch(
            manifest("v1", "Namespace", NS),
            {"metadata": {"labels": {"resource.kubernetes.io/admin-access": "true"}}},
        ),
        Create(PRIVILEGED),
    ],
    "events expire": [Create(CORE_EVENT), Get(CORE_EVENT, until=lambda reply: reply.code == 404)],
}


@pytest.mark.parametrize("steps", CONFIGURED_CASES.values(), ids=list(CONFIGURED_CASES))
def test_with_other_flags(steps, configured):
    assert configured.kubestage.play(steps) == configured.reference.play(steps)


def test_a_group_that_is_off(configured):
    for server in configured:
        assert server.request("GET", "/apis/batch/v1/jobs").code == 404
