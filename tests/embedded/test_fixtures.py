"""The pytest plugin, as its users meet it."""

import json
import os
import subprocess

import httpx
import pytest
import yaml

from kubestage.admission import Deny, mutating, validating
from kubestage.configfile import ConfigError
from kubestage.flags import FlagError
from kubestage.testing import ApiError, ApiServer
from tests.embedded.objects import WIDGETS, pod, widget
from tests.harness import config_map, manifest, program

MAPS = "/api/v1/namespaces/default/configmaps"
RBAC = "rbac.authorization.k8s.io"


def code(call, *arguments):
    try:
        call(*arguments)
    except ApiError as error:
        return error.code
    return 200


def let_view(kube, group):
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "view"}
    subjects = [{"apiGroup": RBAC, "kind": "Group", "name": group}]
    kube.apply(manifest(f"{RBAC}/v1", "RoleBinding", "view", roleRef=role, subjects=subjects))


def test_kubectl_finds_the_server(kube, kubeconfig, kube_namespace, tmp_path):
    command = [program("kubectl"), f"--cache-dir={tmp_path}", "-n", kube_namespace]
    subprocess.run([*command, "run", "web", "--image=web"], check=True)
    assert os.environ["KUBECONFIG"] == str(kubeconfig)
    assert kube.find(kube.path(pod("web"), kube_namespace))["spec"]["serviceAccountName"]


def test_a_user_has_the_rights_of_its_groups(kube):
    let_view(kube, "developers")
    alice, bob = kube.user("alice", ["developers"]), kube.user("bob")
    assert [code(each.request, "GET", MAPS) for each in (alice, bob)] == [200, 403]
    assert code(alice.apply, config_map("a")) == 403


def test_a_sandbox_undoes_everything(kube):
    @validating("configmaps")
    def refuse(request):
        raise Deny("no")

    kept = kube.apply(config_map("kept", a="1"))
    deleted = kube.apply(config_map("deleted"))
    service = manifest("v1", "Service", "a", spec={"type": "NodePort"})
    service["spec"] |= {"clusterIP": "10.96.0.77", "ports": [{"port": 80, "nodePort": 30077}]}
    alice = kube.user("alice", ["developers"])
    for _ in range(2):
        with kube.sandbox():
            namespace = kube.namespace()
            for obj in (WIDGETS, widget("a"), service, config_map("kept", a="2")):
                kube.apply(obj)
            kube.request("DELETE", kube.path(deleted))
            let_view(kube, "developers")
            alice.request("GET", MAPS)
            kube.admit(refuse)
            kube.fail_next(500, "list")
        assert code(alice.request, "GET", MAPS) == 403
        for path in (f"/api/v1/namespaces/{namespace}", "/apis/example.com/v1", kube.path(service)):
            assert kube.find(path) is None
        now = [(o["metadata"]["uid"], o.get("data")) for o in kube.find(MAPS)["items"]]
        assert now == [(deleted["metadata"]["uid"], None), (kept["metadata"]["uid"], {"a": "1"})]
    kube.apply(config_map("allowed"))


def test_plugins_see_and_change_requests(kube):
    seen = []

    @mutating("configmaps")
    def label(request):
        seen.append(request.name)
        request.object["metadata"]["labels"] = {"by": request.user["username"]}

    @validating("configmaps")
    async def no_shouting(request):
        if request.object.get("data", {}).get("a", "").isupper():
            raise Deny("too loud")

    kube.admit(label, no_shouting)
    assert kube.apply(config_map("a"))["metadata"]["labels"] == {"by": "kubernetes-admin"}
    with pytest.raises(ApiError, match='"no_shouting" denied the request: too loud'):
        kube.apply(config_map("b", a="HEY"))
    assert seen == ["a", "b"]
    with pytest.raises(TypeError, match="is not marked"):
        kube.admit(print)


@pytest.mark.parametrize("failure", [409, 429, 500])
def test_only_the_next_matching_requests_fail(kube, failure):
    path = kube.path(kube.apply(config_map("a")))
    fault = kube.fail_next(failure, "delete", "configmaps", name="a", times=2)
    assert [code(kube.request, "GET", path), code(kube.request, "DELETE", f"{path}b")] == [200, 404]
    assert [code(kube.request, "DELETE", path) for _ in range(3)] == [failure, failure, 200]
    assert fault.remaining == 0
    kube.fail_next(failure, resource="deployments.apps")
    assert [code(kube.find, "/apis/apps/v1/deployments") for _ in range(2)] == [failure, 200]


def test_a_fault_that_could_never_match_is_refused(kube):
    for wrong in ((200,), (409, "PUT"), (409, "update", "ConfigMap")):
        with pytest.raises(ValueError, match="is not"):
            kube.fail_next(*wrong)


async def test_a_watch_is_dropped_once(kube):
    kube.apply(config_map("a"))
    kube.drop_next_watch("configmaps")
    async with httpx.AsyncClient(verify=kube.ssl_context, trust_env=False, timeout=60) as client:
        dropped = await client.get(f"{kube.url}{MAPS}?watch=1")
        assert dropped.json()["type"] == "ADDED"
        async with client.stream("GET", f"{kube.url}{MAPS}?watch=1") as watch:
            events = (json.loads(line)["object"] async for line in watch.aiter_lines())
            assert (await anext(events))["metadata"]["name"] == "a"
            assert kube.apply(config_map("b")) == await anext(events)


def test_manifests_load_as_people_save_them(kube, tmp_path):
    several = yaml.safe_dump_all([widget("a"), WIDGETS])
    typed = {"apiVersion": "v1", "kind": "ConfigMapList", "items": [{"metadata": {"name": "b"}}]}
    exported = config_map("c", metadata={"resourceVersion": "9", "uid": "9", "namespace": "later"})
    files = {
        "1.yaml": f"# A comment\n---\n\n---\n{several}---\n",
        "2.JSON": json.dumps(typed, indent="\t"),
        "3.yml": yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [exported]}),
        "4.yaml": yaml.safe_dump(manifest("v1", "Namespace", "later")),
        "5.yaml": "",
        "kustomization.yaml": "resources: []",
        "README.md": "Not a manifest",
    }
    for name, text in files.items():
        encoding = "utf-16" if name == "4.yaml" else "utf-8-sig"
        (tmp_path / name).write_text(text, encoding, newline="\r\n")
    loaded = [(o["metadata"].get("namespace"), o["metadata"]["name"]) for o in kube.load(tmp_path)]
    first = [(None, "widgets.example.com"), (None, "later")]
    assert loaded == [*first, ("default", "a"), ("default", "b"), ("later", "c")]


def test_a_wrong_manifest_is_refused_with_its_place(kube, tmp_path):
    good, file = yaml.safe_dump(config_map("good")), tmp_path / "wrong.yaml"
    wrong = {
        "document 2: it has no kind": f"{good}---\napiVersion: v1",
        r"document 1, items\[0\]: it is not an object": "{kind: List, items: [1]}",
        "line 2": "a: b\n\tc: d",
    }
    for expected, text in wrong.items():
        file.write_text(text)
        with pytest.raises(ConfigError, match=f"{file}: .*{expected}"):
            kube.load(file)
    assert kube.find(f"{MAPS}/good") is None
    file.write_text(good + "dota: {}")
    with pytest.raises(ApiError, match=f"(?s)dota.*{file}: ConfigMap good"):
        kube.load(file)


@pytest.mark.parametrize("flag", ["--etcd-servers=unix://none", "--no-such-flag", "--v=x"])
def test_a_server_that_cannot_start_says_why(flag):
    with pytest.raises(FlagError, match=flag.partition("=")[0]):
        ApiServer(flag)
