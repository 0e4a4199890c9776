"""An unmodified kubectl, with the kubeconfig that `kubestage up` writes."""

import json
import subprocess
from functools import partial

import pytest
import yaml

from tests.harness import config_map, program

DEPLOYMENT = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {app: web}}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: "nginx:1.27"}]
"""


@pytest.fixture
def namespace(kubestage):
    return kubestage.namespace()


@pytest.fixture
def kubectl(kubestage, namespace):
    return partial(kubestage.kubectl, f"--namespace={namespace}")


def fetch(kubectl, name):
    return json.loads(kubectl("get", name, "-o", "json").stdout)


def test_api_resources_lists_what_the_reference_does(kubestage, reference):
    def built_in(server):
        listing = json.loads(server.kubectl("api-resources", "-o", "json").stdout)["resources"]
        # Other tests add groups of their own to the shared servers.
        return {
            (each.get("group", ""), each["name"]): (each["kind"], sorted(each["verbs"]))
            for each in listing
            if "." not in each.get("group", "") or each["group"].endswith(".k8s.io")
        }

    assert built_in(kubestage) == built_in(reference)


def test_create_get_and_delete(kubectl, namespace):
    assert (
        kubectl("create", "configmap", "a", "--from-literal=k=v").stdout == "configmap/a created\n"
    )
    assert "already exists" in kubectl("create", "configmap", "a", check=False).stderr
    assert yaml.safe_load(kubectl("get", "cm", "a", "-o", "yaml").stdout)["data"] == {"k": "v"}
    rows = [line.split()[:3] for line in kubectl("get", "cm", "-A").stdout.splitlines()]
    assert rows[0] == ["NAMESPACE", "NAME", "DATA"]
    assert [namespace, "a", "1"] in rows
    kubectl("delete", "configmap", "a")
    assert 'configmaps "a" not found' in kubectl("get", "cm", "a", check=False).stderr


@pytest.mark.parametrize("mode", ["--server-side=false", "--server-side=true"])
def test_apply_changes_and_drops_fields(kubectl, mode):
    kubectl("apply", mode, "-f", "-", input=DEPLOYMENT)
    changed = DEPLOYMENT.replace("1.27", "1.28").replace(", labels: {app: web}}", "}")
    kubectl("apply", mode, "-f", "-", input=changed)
    live = fetch(kubectl, "deployment/web")
    assert live["spec"]["template"]["spec"]["containers"][0]["image"] == "nginx:1.28"
    assert "labels" not in live["metadata"]
    kubectl("apply", mode, "-f", "-", input=changed)
    assert fetch(kubectl, "deployment/web") == live


def test_apply_reports_a_typo(kubectl):
    result = kubectl("apply", "-f", "-", input=DEPLOYMENT.replace("image:", "imgae:"), check=False)
    assert 'unknown field "spec.template.spec.containers[0].imgae"' in result.stderr


def test_edit_patch_label_and_scale(kubectl):
    kubectl("create", "deployment", "web", "--image=nginx:1.27")
    kubectl("create", "deployment", "other", "--image=nginx")
    kubectl("edit", "deployment/web", env={"KUBE_EDITOR": "sed -i.old s/nginx:1.27/nginx:1.28/"})
    kubectl("patch", "deployment/web", "-p", '{"spec": {"minReadySeconds": 7}}')
    paused = '[{"op": "add", "path": "/spec/paused", "value": true}]'
    kubectl("patch", "deployment/web", "--type=json", "-p", paused)
    kubectl("label", "deployment/web", "tier=front")
    kubectl("scale", "deployment/web", "--replicas=3")
    spec = fetch(kubectl, "deployment/web")["spec"]
    assert spec["template"]["spec"]["containers"][0]["image"] == "nginx:1.28"
    assert (spec["minReadySeconds"], spec["paused"], spec["replicas"]) == (7, True, 3)
    assert (
        kubectl("get", "deploy", "-l", "tier=front", "-o", "name").stdout == "deployment.apps/web\n"
    )


def test_describe_shows_defaults_and_only_its_own_events(kubestage, kubectl, namespace):
    kubectl("apply", "-f", "-", input=DEPLOYMENT)
    uid = fetch(kubectl, "deployment/web")["metadata"]["uid"]
    for name, reason in (("web", "Mine"), ("other", "Theirs")):
        involved = {"kind": "Deployment", "namespace": namespace, "name": name, "uid": uid}
        event = {"apiVersion": "v1", "kind": "Event", "metadata": {"name": name}}
        kubestage.create(event | {"involvedObject": involved, "reason": reason}, namespace)
    text = kubectl("describe", "deployment/web").stdout
    assert "25% max unavailable, 25% max surge" in text
    assert "Mine" in text
    assert "Theirs" not in text


def test_get_watch_follows_changes(kubestage, kubectl, namespace):
    kubestage.create(config_map("first"), namespace)
    command = [program("kubectl"), "get", "cm", "-w", "--output-watch-events", "-n", namespace]
    environment = kubestage.client_environment()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as watch:
        try:
            rows = (line.split()[:2] for line in watch.stdout)
            assert [next(rows), next(rows)] == [["EVENT", "NAME"], ["ADDED", "first"]]
            kubestage.create(config_map("second"), namespace)
            kubectl("delete", "cm", "first")
            assert [next(rows), next(rows)] == [["ADDED", "second"], ["DELETED", "first"]]
        finally:
            watch.kill()


def test_explain_gives_the_type_and_a_description(kubectl):
    text = kubectl("explain", "deployment.spec.replicas").stdout
    assert "FIELD: replicas <integer>" in text
    assert "Number of desired pods" in text


def test_a_binding_grants_at_once(kubestage, kubectl, namespace):
    path = f"/api/v1/namespaces/{namespace}/configmaps"
    assert kubestage.request("GET", path, user="alice").code == 403
    assert kubectl("auth", "can-i", "list", "cm", user="alice", check=False).stdout == "no\n"
    kubectl("create", "role", "reader", "--verb=list", "--resource=configmaps")
    kubectl("create", "rolebinding", "reader", "--role=reader", "--user=alice")
    assert kubestage.request("GET", path, user="alice").code == 200
    assert kubectl("auth", "can-i", "list", "cm", user="alice").stdout == "yes\n"
    assert kubestage.request("GET", path, user="bob").code == 403
