"""The validating phase gets a call of its own whenever anything might judge the write."""

import pytest

from kubestage.contracts.admission import VALIDATE
from tests.admission import policy_cases
from tests.admission.test_webhooks import VALIDATING, hook, install, only
from tests.harness import Create, Delete, Patch, config_map, manifest, start_kubestage
from tests.harness.metrics import total
from tests.harness.steps import Play

LEASE = manifest("coordination.k8s.io/v1", "Lease", "a")
CHANGE = {"metadata": {"labels": {"changed": "yes"}}}
PHASES = "apiserver_admission_step_admission_duration_seconds_count"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with start_kubestage(tmp_path_factory.mktemp("one-call")) as started:
        yield started


def counts(server):
    [url] = (each["ready_url"] for each in server.replicas("admission"))
    calls = total(url, "kubestage_call_duration_seconds_count", method=VALIDATE.name)
    return calls, total(url, PHASES, type="validate", operation="UPDATE")


def guard(play, hooks, rule):
    """Refuses to change or delete the ConfigMap `a`. Gives the steps that undo this."""
    if rule == "webhook":
        return [install(play, hooks, VALIDATING, [hook("deny", **only("a"))])]
    spec = {"operations": ("UPDATE", "DELETE"), "validations": policy_cases.checks("false")}
    policy = policy_cases.policy(policy_cases.VALIDATING, "a", **spec)
    *installing, unbind, remove = policy_cases.case(policy_cases.VALIDATING, policy, [])
    play.run(installing)
    return [unbind, remove]


@pytest.mark.parametrize("rule", ["webhook", "policy"])
def test_a_guard_judges_what_it_names_and_costs_other_writes_no_call(server, hooks, rule):
    play = Play(server)
    play.run([Create(LEASE), Create(config_map("a"))])
    undoing = guard(play, hooks, rule)
    calls, phases = counts(server)
    play.run([Patch(LEASE, CHANGE)])
    assert play.replies[-1].code == 200
    assert counts(server) == (calls, phases + 1)
    play.run([Patch(config_map("a"), CHANGE), Delete(config_map("a"))])
    assert ["denied" in each.body["message"] for each in play.replies[-2:]] == [True, True]
    play.run(undoing)


def test_a_built_in_plugin_keeps_its_call(server):
    play, service = Play(server), manifest("v1", "Service", "a", spec={"ports": [{"port": 80}]})
    play.run([Create(service)])
    calls, _ = counts(server)
    play.run([Patch(service, CHANGE)])
    assert counts(server)[0] == calls + 1
