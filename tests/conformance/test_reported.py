"""What real clients and controllers send, and the phrases that they match on."""

import pytest

from tests.crds.widgets import (
    INTEGER,
    STRING,
    array,
    assert_same,
    installed,
    mapping,
    record,
    ruled,
    widget,
    with_spec,
)
from tests.harness import NS, Apply, Create, Delete, Patch, Update, config_map, manifest
from tests.workloads.manifests import container, job, pod, workload

DRY = {"params": {"dryRun": "All"}}
SPEC = record(s=STRING, n=INTEGER, ml=mapping(array(record(on={"type": "boolean"}))))
SERVICE = manifest("v1", "Service", "a", spec={"clusterIP": "None", "ports": [{"port": 80.0}]})


def codes(transcript):
    return [outcome["code"] for outcome in transcript]


def test_whole_floats_are_integers(kubestage, reference):
    steps = [
        Create(workload("Deployment"), setup=True),
        Patch(workload("Deployment"), {"spec": {"replicas": 3.0}}, "strategic"),
        Apply(SERVICE),
    ]
    assert codes(assert_same(steps, kubestage, reference)) == [200, 201]


def test_an_applied_null_is_not_pruned(kubestage, reference):
    steps = [
        *installed(with_spec(SPEC)),
        Apply(widget(spec={"s": None}), exact=True),
        Create(widget(spec={"s": None})),
    ]
    assert codes(assert_same(steps, kubestage, reference)) == [422, 201]


@pytest.mark.parametrize(
    ("rule", "code"),
    [
        ("[2, 1].sort() == [1, 2]", 422),
        ("lists.range(2) == [0, 1]", 422),
        ({"rule": "true", "messageExpression": "'bad: ' + string(self.n)"}, 422),
        ("self.ml['a'][0].on", 201),
        ("self.n == 0 ? false : " * 35 + "true", 201),
    ],
    ids=["sort", "range", "costly message", "nested lists", "chained choices"],
)
def test_a_new_rule(kubestage, reference, rule, code):
    steps = [Create(with_spec(ruled(SPEC, rule)), only=lambda body: body["spec"], **DRY)]
    assert codes(assert_same(steps, kubestage, reference)) == [code]


@pytest.mark.parametrize("amount", ["01", "0500m", "+1"])
def test_an_amount_counts_however_it_is_written(kubestage, reference, amount):
    limits = {"limits": {"cpu": amount, "memory": amount}}
    steps = [Create(pod(containers=[container(resources=limits)]), **DRY)]
    [created] = assert_same(steps, kubestage, reference)
    assert created["body"]["status"]["qosClass"] == "Guaranteed"


def test_a_resumed_job_starts_again(kubestage, reference):
    def reported(day, suspended):
        conditions = [{"type": "Suspended", "status": suspended}]
        status = {"startTime": f"2020-01-0{day}T00:00:00Z", "conditions": conditions}
        return Patch(job(), {"status": status}, subresource="status")

    steps = [
        Create(job(), setup=True),
        reported(1, "True"),
        reported(2, "False"),
        reported(3, "False"),
    ]
    assert codes(assert_same(steps, kubestage, reference)) == [200, 200, 422]


def test_some_empty_lists_are_not_absent(kubestage, reference):
    scaler = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "a"},
        "maxReplicas": 1,
        "behavior": {"scaleUp": {"policies": []}},
    }
    groups = {"securityContext": {"supplementalGroups": []}}
    objects = [
        manifest("autoscaling/v2", "HorizontalPodAutoscaler", "a", spec=scaler),
        pod(overhead={}),
        pod(os={"name": "windows"}, **groups),
        pod(**groups),
    ]
    steps = [Create(obj, **DRY) for obj in objects]
    assert codes(assert_same(steps, kubestage, reference)) == [422, 403, 422, 201]


def test_refusals_have_the_words_that_operators_match_on(kubestage, reference):
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "a"}
    binding = manifest("rbac.authorization.k8s.io/v1", "RoleBinding", "a", roleRef=role)
    steps = [
        Create(binding, setup=True),
        Create(config_map("a"), setup=True),
        Patch(binding, {"roleRef": {"name": "b"}}),
        Update(config_map("a", metadata={"uid": "stale"}), exact=True),
        Delete(config_map("a"), body={"preconditions": {"uid": "stale"}}, exact=True),
    ]
    changed, updated, _ = assert_same(steps, kubestage, reference)
    assert "cannot change roleRef" in changed["body"]["message"]
    assert (
        f"invalid object, Code: 4, Key: /registry/configmaps/{NS}/a" in updated["body"]["message"]
    )
