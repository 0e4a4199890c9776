"""The harness must hide what servers pick, and nothing else."""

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
    Watch,
    config_map,
    manifest,
)

A = config_map("a", key="value")
SERVICE = manifest("v1", "Service", "web", spec={"type": "NodePort", "ports": [{"port": 80}]})
REVISION = Earlier(0, "metadata", "resourceVersion")


def test_two_plays_of_one_case_are_equal(reference):
    steps = [
        Create(A),
        Create(A),
        Create(config_map(metadata={"generateName": f"{NS}-"})),
        Create(SERVICE),
        Watch(
            A,
            params={"resourceVersion": REVISION, "fieldSelector": "metadata.name=a"},
            during=[Patch(A, {"data": {"key": "other"}}), Apply(config_map("a", more="1"))],
            events=2,
        ),
        Edit(A, lambda live: live["data"].clear()),
        Update(config_map("a", metadata={"resourceVersion": REVISION})),
        List(A, params={"limit": 1}),
        Get(A, user="alice"),
        Get(A, headers={"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}),
        Request("POST", f"/api/v1/namespaces/{NS}/configmaps", b"{", content_type=None),
        Delete(A),
    ]
    transcript = reference.play(steps)
    assert transcript == reference.play(steps)
    codes = [201, 409, 201, 201, 200, 200, 200, 200, 409, 200, 403, 200, 400, 200]
    assert [outcome["code"] for outcome in transcript] == codes
    assert transcript[1]["body"]["message"] == ['configmaps "a" already exists']


def lease(time):
    return manifest("coordination.k8s.io/v1", "Lease", "a", spec={"renewTime": time})


DIFFERENCES = {
    "a value": ([Create(A)], [Create(config_map("a", key="other"))]),
    "a cause's field": (
        [Create(config_map("a", **{"?": ""}))],
        [Create(config_map("a", **{"!": ""}))],
    ),
    "a warning": ([Create(A)], [Create(A | {"typo": 1})]),
    "a time that was sent": (
        [Create(lease("2020-01-01T00:00:00.000000Z"))],
        [Create(lease("2021-01-01T00:00:00.000000Z"))],
    ),
    "whether the revision moved": (
        [Create(A), Patch(A, {}, ignore=["data", "metadata.managedFields"])],
        [Create(A), Patch(A, {"data": None}, ignore=["data", "metadata.managedFields"])],
    ),
}


@pytest.mark.parametrize(("ours", "theirs"), DIFFERENCES.values(), ids=list(DIFFERENCES))
def test_a_difference_is_seen_and_shown(ours, theirs, reference):
    first, second = reference.play(ours), reference.play(theirs)
    assert first != second
    assert any(line.startswith("+") for line in first.explain(second))
