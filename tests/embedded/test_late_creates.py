"""A create that waits in a webhook while its namespace or its definition is deleted."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from kubestage.testing import ApiError
from tests.admission.hooks import HookServer
from tests.embedded.objects import WIDGETS, widget
from tests.harness import config_map, manifest

SECRET = manifest("v1", "Secret", "late")


@contextmanager
def held_up(kube, tmp_path, phase, create):
    """Gives the outcome of a create, which is in a webhook until the block ends."""
    with HookServer(tmp_path) as hooks, ThreadPoolExecutor() as pool:
        rule = {"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["secrets", "widgets"]}
        hook = {
            "name": "slow.example.com",
            "clientConfig": {"url": f"{hooks.url}/hang", "caBundle": hooks.ca_bundle},
            "rules": [rule | {"operations": ["CREATE"]}],
            "sideEffects": "None",
            "timeoutSeconds": 30,
            "admissionReviewVersions": ["v1"],
        }
        kind = f"{phase}WebhookConfiguration"
        kube.apply(manifest("admissionregistration.k8s.io/v1", kind, "slow", webhooks=[hook]))
        # This returns once every mirror has the configuration.
        with kube.sandbox():
            pass
        outcome = pool.submit(create)
        kube.wait(lambda: hooks.calls)
        try:
            yield outcome
        finally:
            hooks.released.set()
        outcome.exception()


def remove(kube, path):
    kube.request("DELETE", path)
    kube.wait(lambda: not kube.find(path))


@pytest.mark.parametrize("phase", ["Mutating", "Validating"])
@pytest.mark.parametrize("verb", ["post", "apply"])
@pytest.mark.parametrize("reborn", [False, True], ids=["gone", "reborn"])
def test_a_secret_does_not_outlive_its_namespace(
    kube, kube_namespace, tmp_path, phase, verb, reborn
):
    home = f"/api/v1/namespaces/{kube_namespace}"
    create = {
        "post": lambda: kube.request("POST", f"{home}/secrets", SECRET),
        "apply": lambda: kube.apply(SECRET, kube_namespace),
    }
    with held_up(kube, tmp_path, phase, create[verb]) as outcome:
        remove(kube, home)
        if reborn:
            kube.apply(manifest("v1", "Namespace", kube_namespace))
    assert not kube.find(f"{home}/secrets/late")
    with pytest.raises(ApiError, match=f'namespaces "{kube_namespace}" not found'):
        outcome.result()


def test_a_namespace_that_is_being_emptied_takes_nothing_more(kube, kube_namespace, tmp_path):
    kube.apply(config_map("held", metadata={"finalizers": ["example.com/hold"]}), kube_namespace)
    with held_up(kube, tmp_path, "Validating", lambda: kube.apply(SECRET, kube_namespace)) as late:
        kube.request("DELETE", f"/api/v1/namespaces/{kube_namespace}")
    assert late.exception().code == 403
    assert late.exception().details["causes"][0]["reason"] == "NamespaceTerminating"


def test_another_change_to_the_namespace_does_not_matter(kube, kube_namespace, tmp_path):
    with held_up(kube, tmp_path, "Validating", lambda: kube.apply(SECRET, kube_namespace)) as late:
        kube.apply(manifest("v1", "Namespace", kube_namespace, metadata={"labels": {"a": "b"}}))
    assert kube.find(kube.path(late.result()))


@pytest.mark.parametrize("phase", ["Mutating", "Validating"])
def test_an_object_does_not_outlive_its_definition(kube, tmp_path, phase):
    kube.apply(WIDGETS)
    with held_up(kube, tmp_path, phase, lambda: kube.apply(widget("late"))) as outcome:
        remove(kube, kube.path(WIDGETS))
        kube.apply(WIDGETS)
    assert kube.request("GET", "/apis/example.com/v1/widgets")["items"] == []
    assert outcome.exception().code == 404


def test_creates_that_race_with_a_namespace_s_deletion_leave_nothing(kube):
    def fill(namespace):
        secret = manifest("v1", "Secret", metadata={"generateName": "racing-"})
        with pytest.raises(ApiError, match=r"being terminated|not found"):
            while True:
                kube.request("POST", f"/api/v1/namespaces/{namespace}/secrets", secret)

    with ThreadPoolExecutor(4) as pool:
        for namespace in (kube.namespace() for _ in range(5)):
            writers = pool.map(fill, [namespace] * 4)
            kube.wait(lambda: kube.request("GET", "/api/v1/secrets")["items"])
            remove(kube, f"/api/v1/namespaces/{namespace}")
            list(writers)
            assert kube.request("GET", "/api/v1/secrets")["items"] == []
