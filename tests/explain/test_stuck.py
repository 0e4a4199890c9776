"""`why stuck`, a workload's template, and the ways to name a cluster and a right."""

import json
import os
import subprocess
import sys

import pytest
import yaml

from kubestage import cli
from tests.harness import config_map, manifest
from tests.workloads.manifests import pod, template, workload

RBAC = "rbac.authorization.k8s.io"
RESTRICTED = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}


@pytest.fixture
def why(kube, capsys):
    def why(*words, command="why", config=kube.kubeconfig):
        code = cli.main([command, *([f"--kubeconfig={config}"] if config else []), *words])
        return code, "".join(capsys.readouterr())

    return why


def says(answer, code, *phrases):
    assert answer[0] == code and all(each in answer[1] for each in phrases), answer[1]


def test_a_namespace_names_the_object_its_finalizer_and_the_server_that_is_down(kube, why):
    namespace = kube.namespace()
    says(why("stuck", f"namespace/{namespace}"), 0, "waits for nothing")
    held = config_map("held", metadata={"finalizers": ["example.com/hold"]})
    kube.request("POST", f"/api/v1/namespaces/{namespace}/configmaps?fieldManager=shop", held)
    spec = {"group": "down.example.com", "version": "v1", "insecureSkipTLSVerify": True}
    spec |= {"service": {"namespace": "default", "name": "gone"}}
    spec |= {"groupPriorityMinimum": 1, "versionPriority": 1}
    kube.apply(
        manifest("apiregistration.k8s.io/v1", "APIService", "v1.down.example.com", spec=spec)
    )
    kube.request("DELETE", f"/api/v1/namespaces/{namespace}")
    wanted = (
        f"ConfigMap {namespace}/held",
        "example.com/hold, added by shop",
        "v1.down.example.com",
    )
    kube.wait(lambda: all(each in why("stuck", "ns", namespace)[1] for each in wanted))
    code, text = why("stuck", "ns", namespace, "-o", "json")
    (finalizer,) = json.loads(text)["waitsFor"]
    assert code == 1 and {"object", "apiservice"} == {w["what"] for w in finalizer["because"]}


def test_a_claim_waits_for_its_pod_which_waits_for_a_kubelet(kube, why):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = kube.apply(manifest("v1", "PersistentVolumeClaim", "data", spec=spec))
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    for each in (kube.apply(pod(nodeName="lost", volumes=volumes)), claim):
        kube.request("DELETE", kube.path(each))
    says(why("stuck", "pvc/data"), 1, "Pod default/web, which uses it", "kubelet of node lost")


def test_a_pod_waits_for_a_node_and_then_for_its_container(kube, why):
    kube.apply(pod())
    says(why("stuck", "pod/web"), 1, "the cluster has none", "--nodes")
    (nodes := kube.nodes()).fail()
    kube.wait(lambda: "the container main: CrashLoopBackOff" in why("stuck", "pod/web")[1])
    nodes.heal()
    kube.wait(lambda: why("stuck", "pod/web")[0] == 0)


def test_a_workload_with_missing_pods_names_what_refuses_them(kube, why):
    kube.apply(workload("Deployment"))
    says(why("stuck", "deploy/web"), 1, "is kube-controller-manager running?")
    quota = kube.apply(manifest("v1", "ResourceQuota", "tight", spec={"hard": {"pods": "0"}}))
    kube.wait(lambda: "exceeded quota: tight" in why("stuck", "deploy/web")[1])
    kube.request("DELETE", kube.path(quota))
    kube.request("PATCH", "/api/v1/namespaces/default", RESTRICTED)
    kube.wait(lambda: "plugin PodSecurity refuses" in why("stuck", "deploy/web")[1])
    says(why("stuck", "deploy/none"), 1, "not found")
    says(why("stuck", "deployments"), 1, "name one object")


def test_a_file_s_workload_is_tried_down_to_its_pod(kube, tmp_path):
    mounting = template()
    mounting["spec"]["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claims = [{"metadata": {"name": "data"}, "spec": spec}]
    stateful = workload("StatefulSet", template=mounting, volumeClaimTemplates=claims)
    namespace = manifest("v1", "Namespace", "strict", metadata=RESTRICTED["metadata"])

    def piped(*words):
        command = [sys.executable, "-m", "kubestage", "why", f"--kubeconfig={kube.kubeconfig}"]
        text = yaml.safe_dump_all([namespace, stateful])
        ran = subprocess.run(
            [*command, "-f", "-", *words], input=text, text=True, capture_output=True
        )
        return ran.returncode, ran.stdout + ran.stderr

    says(piped(), 0, "Then, for its pods: create pods in default: allowed")
    says(piped("-n", "strict"), 1, "statefulsets web in strict: allowed", "violates PodSecurity")


def grant(kube, subject, namespace="", **rule):
    scope = "" if namespace else "Cluster"
    kube.apply(manifest(f"{RBAC}/v1", f"{scope}Role", "given", rules=[rule]), namespace)
    reference = {"apiGroup": RBAC, "kind": f"{scope}Role", "name": "given"}
    binding = manifest(f"{RBAC}/v1", f"{scope}RoleBinding", "given", roleRef=reference)
    kube.apply(binding | {"subjects": [subject]}, namespace)


@pytest.mark.parametrize(
    ("words", "group", "resource", "name"),
    [
        ("bind clusterrole admin", RBAC, "clusterroles", "admin"),
        ("escalate roles/reader", RBAC, "roles", "reader"),
        ("impersonate user bob", "", "users", "bob"),
        ("impersonate serviceaccounts/runner", "", "serviceaccounts", "runner"),
        ("approve signers/example.com/web", "certificates.k8s.io", "signers", "example.com/*"),
        ("get secret db", "", "secrets", "db"),
    ],
)
def test_a_right_is_explained_before_and_after_it_is_given(kube, why, words, group, resource, name):
    words = words.split()
    says(why(*words, "--as=alice"), 1, "refused (403", f"- {resource}", f"- {words[0]}")
    assert "alice" not in why(*words, command="who-can")[1]
    rule = {"apiGroups": [group], "resources": [resource], "resourceNames": [name]}
    grant(kube, {"kind": "User", "name": "alice"}, verbs=words[:1], **rule)
    says(why(*words, "--as=alice"), 0, ": allowed", "given")
    says(why(*words, command="who-can"), 0, "User alice")


def test_an_account_of_that_name_in_another_namespace_is_a_near_miss(kube, why):
    subject = {"kind": "ServiceAccount", "name": "runner", "namespace": "elsewhere"}
    grant(kube, subject, "default", apiGroups=[""], resources=["secrets"], verbs=["get"])
    answer = why("get", "secret", "db", "--as=system:serviceaccount:default:runner")
    says(answer, 1, "an account of that name in another namespace", "elsewhere/runner")


_PLUGIN = """#!{python}
import json, os, sys
asked = json.loads(os.environ["KUBERNETES_EXEC_INFO"])
files = dict(clientCertificateData=sys.argv[1], clientKeyData=os.environ["KEY"])
print(json.dumps(asked | dict(status={{key: open(file).read() for key, file in files.items()}})))
"""


def test_merged_files_contexts_and_credential_plugins(kube, why, tmp_path, monkeypatch):
    _, certificate, key = kube.user("carol").tls_files
    (tmp_path / "log-in").write_text(_PLUGIN.format(python=sys.executable))
    (tmp_path / "log-in").chmod(0o755)
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "./log-in"}
    plugin |= {"args": [str(certificate)], "env": [{"name": "KEY", "value": str(key)}]}
    plugins = {
        "carol": plugin,
        "absent": plugin | {"command": "./none", "installHint": "Ask Dana."},
    }
    cluster = yaml.safe_load(kube.kubeconfig.read_text())["clusters"][0]["name"]
    users = [{"name": name, "user": {"exec": each}} for name, each in plugins.items()]
    users.append({"name": "unused", "user": {"auth-provider": {"name": "oidc"}}})
    contexts = [
        {"name": name, "context": {"cluster": cluster, "user": name, "namespace": "shop"}}
        for name in (*plugins, "unused")
    ]
    more = tmp_path / "more"
    more.write_text(
        yaml.safe_dump({"users": users, "contexts": contexts}), "utf-8-sig", newline="\r\n"
    )
    (tmp_path / "empty").touch()
    files = (tmp_path / "missing", tmp_path / "empty", more, kube.kubeconfig)
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, files)))

    def asking(*words):
        return why("list", "pods", *words, config=None)

    says(asking(), 0, "list pods in default: allowed")
    says(asking("--context=carol"), 1, "list pods in shop: refused", "User     carol")
    says(asking("--context=absent"), 1, "cannot run ./none", "Ask Dana.")
    says(asking("--context=unused"), 1, "auth-provider")
    says(asking("--context=other"), 1, "there is no context 'other'")
