"""Run `pytest` in this folder, with kubestage, kopf and kr8s installed."""

from pathlib import Path

import pytest
from kopf.testing import KopfRunner

from kubestage.testing import ApiError

GREETING = {
    "apiVersion": "example.com/v1",
    "kind": "Greeting",
    "metadata": {"name": "world"},
    "spec": {"to": "world"},
}


@pytest.fixture
def operator(kubeconfig, kube_namespace):
    source = str(Path(__file__).with_name("greeter.py"))
    with KopfRunner(["run", "--standalone", f"--namespace={kube_namespace}", source]):
        yield


def test_a_config_map_comes_and_goes_with_its_greeting(kube, kube_namespace, operator):
    config_map = f"/api/v1/namespaces/{kube_namespace}/configmaps/world"
    # The operator's first attempt fails, and it has to try again.
    outage = kube.fail_next(500, "create", "configmaps")

    greeting = kube.apply(GREETING, kube_namespace)
    assert kube.wait(lambda: kube.find(config_map))["data"] == {"text": "Hello, world"}
    assert outage.remaining == 0

    kube.request("DELETE", kube.path(greeting))
    kube.wait(lambda: kube.find(config_map) is None)


def test_a_greeting_needs_someone_to_greet(kube):
    with pytest.raises(ApiError, match=r"spec\.to: Required value"):
        kube.apply(GREETING | {"spec": {}})
