import pytest

from tests.harness import NS, Create, Delete, Get, List, Patch, Update, config_map, manifest

OWN = manifest("v1", "Namespace", NS)
OTHER = manifest("v1", "Namespace", f"{NS}-other")


def finalize(**metadata):
    return Update(OTHER | {"metadata": OTHER["metadata"] | metadata}, subresource="finalize")


def sorted_finalizers(namespace):
    """The reference's order is random when it adds one of its own."""
    namespace["metadata"]["finalizers"].sort()
    return namespace


CASES = {
    "terminates, then goes when finalized": [
        Create(OTHER),
        Delete(OTHER),
        Delete(OTHER),
        List(OTHER, params={"fieldSelector": f"status.phase=Terminating,metadata.name={NS}-other"}),
        Patch(OTHER, {"spec": {"finalizers": []}}),
        Patch(OTHER, {"status": {"phase": "Active"}}, subresource="status"),
        finalize(),
        Get(OTHER),
    ],
    "waits for its metadata's finalizers too": [
        Create(manifest("v1", "Namespace", f"{NS}-other", metadata={"finalizers": ["a.b/c"]})),
        Delete(OTHER, body={"propagationPolicy": "Orphan"}, only=sorted_finalizers),
        finalize(finalizers=["a.b/c"]),
        Get(OTHER),
        Patch(OTHER, {"metadata": {"finalizers": None}}),
        Get(OTHER),
    ],
    "checks preconditions": [Delete(OWN, body={"preconditions": {"uid": "other"}}), Get(OWN)],
    "is not marked by a dry run": [Delete(OWN, params={"dryRun": "All"}), Get(OWN)],
    "takes nothing new while terminating": [
        Delete(OWN),
        Create(config_map("late"), params={"dryRun": "All"}, until=lambda reply: reply.code == 403),
    ],
    "is labelled with a generated name": [
        Create(manifest("v1", "Namespace", metadata={"generateName": "generated-"}))
    ],
    "the system's exist": [
        Get(manifest("v1", "Namespace", name), only=lambda obj: (obj["spec"], obj["status"]))
        for name in ("default", "kube-system", "kube-public", "kube-node-lease")
    ],
}


@pytest.mark.parametrize("steps", CASES.values(), ids=list(CASES))
def test_namespace(steps, kubestage, reference):
    assert kubestage.play(steps) == reference.play(steps)


def test_system_priority_classes(kubestage, reference):
    steps = [
        Get(
            manifest("scheduling.k8s.io/v1", "PriorityClass", f"system-{scope}-critical"),
            ignore=["description", "metadata.managedFields"],
        )
        for scope in ("node", "cluster")
    ]
    steps.append(Delete(steps[0].obj, exact=True))
    assert kubestage.play(steps) == reference.play(steps)
