"""The versions that an Eviction may be written in."""

import orjson
import pytest

from tests.harness import NS, Create, Get, Request
from tests.workloads.manifests import pod

POD = pod()


@pytest.mark.parametrize("content_type", ["application/json", "application/yaml"])
@pytest.mark.parametrize("version", ["policy/v1", "policy/v1beta1", "policy/v2"])
def test_an_eviction_is_taken_in_two_versions(kubestage, reference, version, content_type):
    # A text that only looks like the version comes first.
    metadata = {"name": "web", "annotations": {"was": "policy/v1beta1"}}
    body = orjson.dumps({"metadata": metadata, "kind": "Eviction", "apiVersion": version})
    url = f"/api/v1/namespaces/{NS}/pods/web/eviction"
    steps = [
        Create(POD, setup=True),
        Request("POST", url, body, content_type=content_type),
        Get(POD),
    ]
    assert kubestage.play(steps) == reference.play(steps)
