"""Every admission replica obeys new rules at once, and without one nothing is written."""

import json
import os
import signal
import time

import pytest

from tests.admission import policy_cases
from tests.admission.objects import DRY
from tests.admission.test_webhooks import VALIDATING, configuration, hook
from tests.harness import Create, Delete, config_map, eventually
from tests.harness.steps import Play


@pytest.mark.parametrize("rule", ["webhook", "policy"])
def test_a_new_rule_applies_everywhere_within_a_second(rule, usual, hooks):
    if rule == "webhook":
        steps = [Create(configuration(hooks, VALIDATING, [hook("deny")]), setup=True)]
    else:
        steps = policy_cases.validating("a", "false")
    play = Play(usual.kubestage)
    play.run(steps)
    time.sleep(1)
    play.run([Create(config_map("a"), **DRY)] * 20)
    messages = [reply.body.get("message", "") for reply in play.replies[-20:]]
    play.run([Delete(step.obj, setup=True) for step in steps])
    assert all("denied" in message for message in messages), messages


def test_with_admission_down_reads_go_on_and_writes_do_not(usual):
    server = usual.kubestage
    namespace = server.namespace()
    server.create(config_map("before"), namespace)
    path = server.path(config_map(), namespace, named=False)
    replicas = json.loads(server.command("status", "-o", "json"))
    pids = [each["pid"] for each in replicas if each["stage"] == "admission"]
    assert len(pids) == 2
    quick = {"params": {"timeout": "1s"}}
    try:
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        assert server.request("POST", path, config_map("during"), **quick).code in (503, 504)
        assert server.request("DELETE", f"{path}/before", **quick).code in (503, 504)
        assert server.request("GET", f"{path}/before").code == 200
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)
    eventually(lambda: server.request("POST", path, config_map("later")).code == 201)
    names = [each["metadata"]["name"] for each in server.request("GET", path).ok()["items"]]
    assert names == ["before", "later"]
