"""The fixtures, beside what an operator's author brings to a test."""

import asyncio
import json
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

import freezegun
import psutil
import pytest
import time_machine
import yaml
from kubernetes import client as official

from kubestage.admission import mutating
from kubestage.configfile import ConfigError
from kubestage.local import programs
from kubestage.testing import ApiError, ApiServer
from tests.embedded.objects import WIDGETS
from tests.harness import config_map, manifest, program
from tests.workloads.manifests import pod, workload

RBAC = "rbac.authorization.k8s.io"
REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


def freeze():
    # freezegun would import all of the official client's models, which refuse its datetime.
    return freezegun.freeze_time("2020-01-01", ignore=["kubernetes"])


def who(client):
    return client.request("POST", REVIEWS, {})["status"]["userInfo"]


@pytest.mark.parametrize(
    "freezing",
    [freeze, lambda: time_machine.travel("2020-01-01")],
    ids=["freezegun", "time-machine"],
)
def test_a_frozen_clock_does_not_reach_the_server(kube, freezing):
    year, years = datetime.now(UTC).year, []
    with freezing():
        kube.admit(
            mutating("configmaps", name="clock")(lambda _: years.append(datetime.now().year))
        )
        made = kube.apply(config_map("a"))
        assert who(alice := kube.user("alice"))["username"] == "alice"
        with pytest.raises(TimeoutError):
            kube.wait(lambda: False, timeout=0.05)
    assert int(made["metadata"]["creationTimestamp"][:4]) >= year and set(years) == {2020}
    assert who(alice)["username"] == "alice"


def test_a_server_starts_under_a_frozen_clock_and_calls_no_patched_sleep():
    before = set(psutil.Process().children())
    with (
        freeze(),
        mock.patch("asyncio.sleep", mock.AsyncMock(wraps=asyncio.sleep)) as sleep,
        ApiServer() as server,
    ):
        server.nodes()
        assert server.find(f"/api/v1/namespaces/{server.namespace()}")
    assert not sleep.called and set(psutil.Process().children()) == before


def test_a_plugin_may_call_the_server_while_a_fault_waits(kube):
    @mutating("secrets")
    def copy(request):
        request.object["stringData"] = kube.find(kube.path(config_map("source")))["data"]

    kube.apply(config_map("source", key="value"))
    kube.admit(copy)
    kube.fail_next(500, "delete", "secrets")
    assert kube.apply(manifest("v1", "Secret", "copy"))["data"] == {"key": "dmFsdWU="}


def test_the_server_s_log_is_among_the_test_s(kube, caplog):
    kube.fail_next(500, "list", "secrets")
    with pytest.raises(ApiError):
        kube.request("GET", "/api/v1/secrets")
    kube.wait(lambda: "/api/v1/secrets" in [vars(r).get("url.path") for r in caplog.records], 10)


class Refusing(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = {"message": f"refused at {self.path.partition('?')[0]}"}
        response = {"uid": review.pop("request")["uid"], "allowed": False, "status": status}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review | {"response": response}).encode())


def test_a_webhook_s_service_becomes_the_test_s_own_server(kube, kube_webhooks, tmp_path):
    config = {"service": {"name": "hooks", "namespace": "system", "path": "/validate"}}
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}
    hook = {"name": "a.example.com", "clientConfig": config, "sideEffects": "None"}
    hook |= {"rules": [rule | {"operations": ["CREATE"]}], "admissionReviewVersions": ["v1"]}
    hooks = manifest("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "a")
    (tmp_path / "hooks.yaml").write_text(yaml.safe_dump(hooks | {"webhooks": [hook]}))
    with ThreadingHTTPServer((kube_webhooks.host, kube_webhooks.port), Refusing) as server:
        server.socket = kube_webhooks.ssl_context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        kube_webhooks.load(tmp_path)
        # With no wait: a helper that returned before the webhook was in force would mislead.
        with pytest.raises(ApiError, match="refused at /validate"):
            kube.apply(config_map("a"))
        server.shutdown()
    conversion = {"strategy": "Webhook", "webhook": {"clientConfig": config}}
    crd = kube_webhooks.localized(WIDGETS | {"spec": {"conversion": conversion}})
    assert crd["spec"]["conversion"]["webhook"]["clientConfig"]["url"].startswith(kube_webhooks.url)
    assert "service" in config


def write(folder, **files):
    for name, content in files.items():
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(content), "utf-8-sig", newline="\r\n")


def names(loaded):
    return [each["metadata"]["name"] for each in loaded]


def test_a_kustomization_is_built(kube, tmp_path, monkeypatch):
    program("kustomize")
    write(tmp_path, a=config_map("a"), unlisted=config_map("unlisted"))
    write(tmp_path, kustomization={"namePrefix": "shop-", "resources": ["a.yaml"]})
    assert names(kube.load(tmp_path)) == ["shop-a"]
    write(tmp_path, kustomization={"resources": ["missing"]})
    with pytest.raises(ConfigError, match="missing"):
        kube.load(tmp_path)
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(programs, "find", lambda _: None)
    write(tmp_path, kustomization={"resources": ["a.yaml"], "patches": None})
    assert names(kube.load(tmp_path)) == ["a"]
    write(tmp_path, kustomization={"namePrefix": "shop-", "resources": ["a.yaml"]})
    with pytest.raises(ConfigError, match="namePrefix needs kustomize or kubectl"):
        kube.load(tmp_path)


def test_a_folder_loads_in_an_order_that_works(kube, tmp_path):
    write(tmp_path, a=pod(serviceAccountName="runner", priorityClassName="high"))
    write(tmp_path, b=manifest("v1", "ServiceAccount", "runner"))
    write(tmp_path, c=manifest("scheduling.k8s.io/v1", "PriorityClass", "high", value=5))
    write(tmp_path, kustomizeconfig={"nameReference": []})
    assert names(kube.load(tmp_path)) == ["runner", "high", "web"]


def test_a_status_is_not_dropped_in_silence(kube, recwarn):
    wanted = workload("Deployment") | {"status": {"replicas": 2}}
    with pytest.warns(UserWarning, match="set_status"):
        assert "replicas" not in kube.apply(wanted)["status"]
    assert kube.set_status(wanted)["status"]["replicas"] == 2
    kube.apply(wanted)
    kube.apply(WIDGETS | {"status": {"acceptedNames": {"kind": ""}, "conditions": []}})
    assert not [each for each in recwarn if "set_status" in str(each.message)]


@pytest.mark.parametrize(
    ("verb", "resource", "complaint"),
    [
        ("get", "deployment.apps", "did you mean 'deployments.apps'"),
        ("get", "pods/stats", "did you mean 'pods/status'"),
        ("list", "pods/status", "nobody can list"),
        ("", "gizmos.shop.test", "is not served"),
    ],
)
def test_a_fault_for_what_is_not_served_is_refused(kube, verb, resource, complaint):
    with pytest.raises(ValueError, match=complaint):
        kube.fail_next(500, verb, resource)


@pytest.mark.parametrize(("code", "reason"), [(401, "Unauthorized"), (422, "Invalid")])
def test_more_faults(kube, code, reason):
    kube.apply(WIDGETS)
    kube.fail_next(code, "list", "widgets.example.com")
    with pytest.raises(ApiError) as refusal:
        kube.request("GET", "/apis/example.com/v1/widgets")
    assert (refusal.value.code, refusal.value.reason) == (code, reason)


def test_a_service_account_has_its_groups(kube):
    groups = who(kube.user("system:serviceaccount:shop:runner", "extra"))["groups"]
    own = {"system:serviceaccounts", "system:serviceaccounts:shop"}
    assert set(groups) == own | {"extra", "system:authenticated"}


def test_the_official_client_s_models_are_taken(kube):
    metadata = official.V1ObjectMeta(name="web", labels={"a": "b"})
    main = official.V1Container(name="main", image="app", image_pull_policy="Never")
    model = official.V1Pod(metadata=metadata, spec=official.V1PodSpec(containers=[main]))
    assert kube.apply(model)["spec"]["containers"][0]["imagePullPolicy"] == "Never"
    status = kube.set_status(model, official.V1PodStatus(pod_ip="10.0.0.9"))["status"]
    assert status["podIP"] == "10.0.0.9"
    assert kube.path(official.V1Role(metadata=metadata)).startswith(f"/apis/{RBAC}/v1/")
    with pytest.raises(TypeError):
        kube.apply(object())
