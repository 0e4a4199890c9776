"""Spans say what was changed, and never to what."""

import json

from tests.admission.objects import ACCOUNT, pod
from tests.admission.test_webhooks import MUTATING, hook, install
from tests.harness import Create
from tests.harness.steps import Play
from tests.harness.traces import find_trace


def test_spans_name_the_changed_paths(kubestage, hooks):
    play = Play(kubestage)
    remove = install(play, hooks, MUTATING, [hook("sidecar", "/v1/pods")])
    play.run([ACCOUNT, Create(pod(), setup=True), remove])
    replicas = json.loads(kubestage.command("status", "-o", "json"))
    [jaeger] = (each["address"] for each in replicas if each["stage"] == "jaeger")
    trace = find_trace(f"http://{jaeger}", "webhook hook-0.example.com")
    changed = {
        span["operationName"]: tag["value"]
        for span in trace["spans"]
        for tag in span["tags"]
        if tag["key"] == "admission.changed"
    }
    assert "spec.containers[1]" in changed["webhook hook-0.example.com"]
    assert "spec.tolerations" in changed["plugin DefaultTolerationSeconds"]
    assert "side:1" not in json.dumps(trace)
