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
    trace = find_trace(kubestage.jaeger_url, f"pods/{play.namespace}/{pod()['metadata']['name']}")
    changed = {
        span["operationName"]: tag["value"]
        for span in trace["spans"]
        for tag in span["tags"]
        if tag["key"] == "admission.changed"
    }
    assert "spec.containers[1]" in changed["webhook hook-0.example.com"]
    assert "spec.tolerations" in changed["plugin DefaultTolerationSeconds"]
    assert "side:1" not in json.dumps(trace)
