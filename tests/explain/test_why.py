"""`kubestage why` names the true cause, stores nothing, and shows nothing unreadable."""

import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ssl import PROTOCOL_TLS_SERVER, SSLContext

import pytest

from kubestage import cli
from kubestage.explain import EXPLAIN_HEADER
from kubestage.pki import Authority, Identity
from tests.harness import config_map, eventually, manifest
from tests.harness.traces import find_trace

RBAC = "rbac.authorization.k8s.io"
ADMISSION = "admissionregistration.k8s.io/v1"
POD = manifest("v1", "Pod", "web", spec={"containers": [{"name": "c", "image": "i:1"}]})
MAP_RULE = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}
MAP_RULE |= {"operations": ["CREATE"]}
SLOW_SECONDS = 0.5


class Webhook(BaseHTTPRequestHandler):
    """/deny refuses, /slow waits, and any other path is written into a label."""

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        action = self.path[1:].partition("?")[0]
        response = {"uid": review["request"]["uid"], "allowed": action != "deny"}
        if action == "slow":
            time.sleep(SLOW_SECONDS)
        elif action != "deny":
            patch = json.dumps([{"op": "add", "path": "/metadata/labels", "value": {"by": action}}])
            response |= {
                "patchType": "JSONPatch",
                "patch": base64.b64encode(patch.encode()).decode(),
            }
        body = json.dumps(review | {"request": None, "response": response}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def namespace(kubestage):
    return kubestage.namespace()


@pytest.fixture
def only_here(namespace):
    return {"matchLabels": {"kubernetes.io/metadata.name": namespace}}


@pytest.fixture
def cluster_wide(kubestage):
    made = []
    yield lambda obj: made.append(kubestage.create(obj))
    for obj in made:
        kubestage.request("DELETE", kubestage.path(obj)).ok()


@pytest.fixture
def webhooks(cluster_wide, namespace, only_here, tmp_path):
    authority, tls = Authority.create("webhooks"), SSLContext(PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*authority.issue(Identity("w", hosts=("127.0.0.1",))).write(tmp_path / "w"))
    bundle = base64.b64encode(authority.certificate_pem).decode()

    def register(*actions):
        hooks = [
            {
                "name": f"{action}.example.com",
                "clientConfig": {"url": f"https://127.0.0.1:{port}/{action}", "caBundle": bundle},
                "rules": [MAP_RULE],
                "namespaceSelector": only_here,
                "sideEffects": "None",
                "admissionReviewVersions": ["v1"],
            }
            for action in actions
        ]
        cluster_wide(manifest(ADMISSION, "MutatingWebhookConfiguration", namespace, webhooks=hooks))

    with ThreadingHTTPServer(("127.0.0.1", 0), Webhook) as server:
        server.socket, port = tls.wrap_socket(server.socket, server_side=True), server.server_port
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield register
        server.shutdown()


@pytest.fixture
def run(kubestage, namespace, tmp_path, capsys):
    def run(*arguments, obj=None, user=None, command="why", until=""):
        if obj is not None:
            (tmp_path / "object.json").write_text(json.dumps(obj))
            arguments += ("-f", str(tmp_path / "object.json"))
        kubeconfig = kubestage.kubeconfig_for(user) if user else kubestage.kubeconfig

        def attempt():
            code = cli.main([command, "-n", namespace, f"--kubeconfig={kubeconfig}", *arguments])
            text = "".join(capsys.readouterr())
            assert until in text, text
            return code, text

        return eventually(attempt, timeout=30, what=until)

    return run


def grant(kubestage, namespace, user, **rule):
    kubestage.create(manifest(f"{RBAC}/v1", "Role", "the-role", rules=[rule]), namespace)
    reference = {"apiGroup": RBAC, "kind": "Role", "name": "the-role"}
    subjects = [{"kind": "User", "name": user}]
    binding = manifest(
        f"{RBAC}/v1", "RoleBinding", "the-binding", roleRef=reference, subjects=subjects
    )
    kubestage.create(binding, namespace)


def test_no_binding_and_the_role_that_it_suggests_is_enough(run, kubestage, namespace):
    question = ("get", "secrets", "--as=carol")
    code, text = run(*question)
    assert (code, "no binding gives this user anything close" in text) == (1, True)
    (answer,) = json.loads(run(*question, "-o", "json")[1])
    grant(kubestage, namespace, "carol", **answer["smallestRole"]["rules"][0])
    code, text = run(*question)
    assert (code, f"allowed by RoleBinding {namespace}/the-binding" in text) == (0, True)
    assert f"User carol   RoleBinding {namespace}/the-binding" in "   ".join(
        part.strip()
        for part in run("list", "secrets", command="who-can")[1].split("  ")
        if part.strip()
    )


def test_a_wrong_api_group(run, kubestage, namespace):
    grant(kubestage, namespace, "dave", apiGroups=[""], resources=["deployments"], verbs=["list"])
    assert (
        f"Role {namespace}/the-role names another API group"
        in run("list", "deploy", "--as=dave")[1]
    )


def test_pod_security(run, kubestage, namespace):
    labels = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    merge = "application/merge-patch+json"
    kubestage.request("PATCH", f"/api/v1/namespaces/{namespace}", labels, content_type=merge).ok()
    code, text = run(obj=POD, until="Denied   by plugin PodSecurity")
    assert (code, "runAsNonRoot" in text) == (1, True)


def test_quota(run, kubestage, namespace):
    hard = {"hard": {"pods": "0"}}
    quota = kubestage.create(manifest("v1", "ResourceQuota", "none", spec=hard), namespace)
    quota["status"] = hard | {"used": {"pods": "0"}}
    kubestage.request("PUT", kubestage.path(quota) + "/status", quota).ok()
    assert "exceeded quota: none" in run(obj=POD, until="Denied   by plugin ResourceQuota")[1]


def test_a_policy(run, cluster_wide, namespace, only_here):
    spec = {"matchConstraints": {"resourceRules": [MAP_RULE], "namespaceSelector": only_here}}
    spec["validations"] = [{"expression": "has(object.data)", "message": "it is empty"}]
    cluster_wide(manifest(ADMISSION, "ValidatingAdmissionPolicy", namespace, spec=spec))
    spec = {"policyName": namespace, "validationActions": ["Deny"]}
    cluster_wide(manifest(ADMISSION, "ValidatingAdmissionPolicyBinding", namespace, spec=spec))
    assert "it is empty" in run(obj=config_map("a"), until=f"Denied   by policy {namespace}")[1]


def test_a_denying_webhook(run, webhooks):
    webhooks("first", "deny")
    assert run(obj=config_map("a"), until="Denied   by webhook deny.example.com")[0] == 1


def test_a_slow_webhook(run, webhooks):
    webhooks("first", "slow")
    (answer,) = json.loads(run("-o", "json", obj=config_map("a"), until="slow.example.com")[1])
    seconds = {each.get("name"): each.get("seconds") for each in answer["findings"]}
    assert seconds["slow.example.com"] >= SLOW_SECONDS


def test_two_webhooks_that_change_one_field(run, webhooks):
    webhooks("first", "second")
    lines = [line[9:] for line in run(obj=config_map("a"), until="second")[1].splitlines()]
    start = lines.index("by webhook first.example.com")
    assert lines[start + 1 : start + 4] == [
        '  + metadata.labels: {"by":"first"}',
        "by webhook second.example.com",
        '  ~ metadata.labels.by: "first" -> "second"',
    ]


def test_it_shows_defaults_links_a_trace_and_stores_nothing(run, kubestage, namespace):
    code, text = run(obj=POD)
    assert (code, '+ spec.restartPolicy: "Always"' in text) == (0, True)
    assert f"{kubestage.jaeger_url}/trace/" in text
    assert find_trace(kubestage.jaeger_url, text.split()[-1].rpartition("/")[2].lstrip("0"))
    assert kubestage.request("GET", kubestage.path(POD, namespace)).code == 404
    kept = kubestage.create(config_map("kept"), namespace)
    path = kubestage.path(kept)
    assert run("delete", "cm/kept")[0] == run(obj=config_map("kept", k="v"))[0] == 0
    assert kubestage.request("DELETE", path, {}, headers={EXPLAIN_HEADER: "1"}).ok()["allowed"]
    assert kubestage.request("GET", path).ok() == kept


def test_nobody_learns_of_what_they_could_not_read(run, kubestage, namespace, webhooks):
    grant(kubestage, namespace, "alice", apiGroups=[""], resources=["configmaps"], verbs=["create"])
    webhooks("first")
    code, text = run("-o", "json", obj=config_map("a"), user="alice", until='"webhook"')
    assert code == 0
    assert not [name for name in ("the-role", "the-binding", "first.example.com") if name in text]
    text = run("create", "cm", user="alice", command="who-can")[1]
    assert ("you may not list" in text, "the-binding" in text) == (True, False)
    assert "cannot impersonate" in run("get", "secrets", "--as=admin", user="alice")[1]


def test_another_server_is_not_asked_to_do_it(reference, capsys):
    kept = reference.create(config_map("kept"), reference.namespace())
    arguments = ["why", "delete", "cm/kept", "-n", kept["metadata"]["namespace"]]
    assert cli.main([*arguments, f"--kubeconfig={reference.kubeconfig}"]) == 1
    assert "is not kubestage" in capsys.readouterr().err
    assert reference.request("GET", reference.path(kept)).code == 200
