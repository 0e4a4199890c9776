"""`why` and `who-can`, held against what the same request really gets."""

import json
import random
import subprocess
import sys
from typing import NamedTuple

import pytest
import yaml

from kubestage import cli
from kubestage.explain import EXPLAIN_HEADER
from tests.harness import config_map, eventually, manifest
from tests.workloads.manifests import budget, pod

RBAC = "rbac.authorization.k8s.io"
ADMISSION = "admissionregistration.k8s.io/v1"
VERBS = ("get", "list", "watch", "create", "update", "patch", "delete", "deletecollection")
METHODS = dict(zip(VERBS, ("GET",) * 3 + ("POST", "PUT", "PATCH", "DELETE", "DELETE"), strict=True))
PARTS = {
    "pods": ("", "", "log", "exec", "status", "eviction"),
    "configmaps": ("",),
    "namespaces": ("",),
}


@pytest.fixture
def namespace(kubestage):
    return kubestage.namespace()


@pytest.fixture
def ask(kubestage, capsys):
    def ask(command, *arguments):
        code = cli.main([command, f"--kubeconfig={kubestage.kubeconfig}", *arguments])
        return code, "".join(capsys.readouterr())

    return ask


def role(name, *rules, **metadata):
    return manifest(f"{RBAC}/v1", "Role", name, metadata=metadata, rules=list(rules))


def binding(name, user, **metadata):
    reference = {"apiGroup": RBAC, "kind": "Role", "name": name}
    fields = {"roleRef": reference, "subjects": [{"kind": "User", "name": user}]}
    return manifest(f"{RBAC}/v1", "RoleBinding", name, metadata=metadata, **fields)


def grant(kubestage, namespace, user, *rules):
    for obj in (role(user, *rules), binding(user, user)):
        kubestage.create(obj, namespace)


def rule(verbs, resources, group="", **more):
    return {"apiGroups": [group], "verbs": verbs, "resources": resources, **more}


class Wish(NamedTuple):
    verb: str
    resource: str
    name: str
    part: str

    @classmethod
    def drawn(cls, draw, namespace):
        resource = draw.choice(["pods", *PARTS])
        part = draw.choice(PARTS[resource])
        verb = draw.choice(("get", "create", "patch") if part else VERBS)
        return cls(verb, resource, namespace if resource == "namespaces" else "web", part)

    def rule_nearby(self, draw):
        """One that grants it, or misses it narrowly."""
        whole = "/".join(filter(None, (self.resource, self.part)))
        verb = draw.choice([self.verb, self.verb, "*", "*", "get", "delete"])
        resource = draw.choice([whole, whole, self.resource, self.resource, f"*/{self.part}", "*"])
        names = draw.choice([[], [], [self.name], [self.name], ["other"]])
        return rule([verb], [resource], resourceNames=names)

    def spelt(self, draw, any_name):
        typed = draw.choice([self.resource, self.resource.removesuffix("s").title()])
        spellings = [["/".join(filter(None, (typed, self.name, self.part)))]]
        if self.part:
            spellings.append([f"{typed}/{self.name}", f"--subresource={self.part}"])
            spellings += [[f"{typed}/{self.part}"]] * (3 * any_name)
        return [self.verb, *draw.choice(spellings)]

    def real_code(self, server, namespace, user):
        scope = "" if self.resource == "namespaces" else f"/namespaces/{namespace}"
        path, params = f"/api/v1{scope}/{self.resource}", {"dryRun": "All"}
        if self.verb in ("list", "watch", "deletecollection"):
            params["fieldSelector"] = f"metadata.name={self.name}"
            params |= {"watch": "true"} if self.verb == "watch" else {}
        elif self.verb != "create" or self.part:
            path += f"/{self.name}/{self.part}".rstrip("/")
        body = {} if self.verb in ("create", "update", "patch") else None
        if self.part == "eviction" and self.verb == "create":
            body = manifest("policy/v1", "Eviction", self.name)
        options = {"params": params, "headers": {"Impersonate-User": user}}
        with server.stream(METHODS[self.verb], path, body, **options) as response:
            return response.status_code


@pytest.mark.parametrize("seed", range(2))
def test_generated_rights(kubestage, namespace, ask, seed):
    draw, codes = random.Random(seed), set()
    for obj in (pod("web"), config_map("web")):
        kubestage.create(obj, namespace)
    for number in range(25):
        wish, user = Wish.drawn(draw, namespace), f"user-{number}"
        given = wish.rule_nearby(draw)
        grant(kubestage, namespace, user, given)
        words = [*wish.spelt(draw, not given["resourceNames"]), "-n", namespace]
        real = wish.real_code(kubestage, namespace, user)
        code, text = ask("why", *words, f"--as={user}")
        assert code == (real in (403, 405)), (words, given, real, text)
        assert code == 0 or f"refused ({real} " in text, (words, given, real, text)
        holders = json.loads(ask("who-can", *words, "-ojson")[1])["holders"]
        assert (user in [each["subject"]["name"] for each in holders]) == (real != 403), (
            words,
            given,
        )
        codes.add(code)
    assert codes == {0, 1}


def test_a_subresource_is_not_taken_for_a_name(kubestage, namespace, ask):
    grant(kubestage, namespace, "carol", rule(["*"], ["pods"]))
    for words in (("create", "pods/exec"), ("get", "pods/log")):
        code, text = ask("why", *words, "-n", namespace, "--as=carol")
        assert (code, f"- {words[1]}\n" in text, "resourceNames" in text) == (1, True, False)
        assert "carol" not in ask("who-can", *words, "-n", namespace)[1]
    assert ask("why", "get", "pods", "--name=log", "-n", namespace, "--as=carol")[0] == 0
    assert "'logs' does not exist" in ask("why", "get", "pods/logs", "-n", namespace)[1]
    assert "refused (404" in ask("why", "get", "pods/a/logs", "-n", namespace)[1]
    assert "only once" in ask("why", "get", "pods/a/log", "--subresource=exec")[1]
    assert "write it as TYPE" in ask("who-can", "get", "/api/v1/secrets")[1]


def test_a_policy_that_refuses_an_exec(kubestage, namespace, ask):
    match = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods/exec"]}
    spec = {"validations": [{"expression": "false", "message": "no shells"}]}
    spec["matchConstraints"] = {
        "resourceRules": [match | {"operations": ["CONNECT"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
    }
    kubestage.create(pod(), namespace)
    words = ("why", "create", "pods/web", "--subresource=exec", "-n", namespace)
    assert ask(*words)[0] == 0
    bound = {"policyName": namespace, "validationActions": ["Deny"]}
    made = [
        kubestage.create(
            manifest(ADMISSION, f"ValidatingAdmissionPolicy{end}", namespace, spec=each)
        )
        for end, each in (("", spec), ("Binding", bound))
    ]
    try:
        path = f"{kubestage.path(pod(), namespace)}/exec?command=sh&stdout=1"
        eventually(lambda: kubestage.request("POST", path).code == 422)
        code, text = ask(*words)
        assert (code, "no shells" in text) == (1, True)
    finally:
        for obj in made:
            kubestage.request("DELETE", kubestage.path(obj)).ok()


def test_a_budget_that_refuses_an_eviction(kubestage, namespace, ask):
    path = kubestage.path(kubestage.create(pod(), namespace))
    words = ("why", "create", "pods/web", "--subresource=eviction", "-n", namespace)
    assert ask(*words)[0] == 0
    running = kubestage.request("GET", path).ok() | {"status": {"phase": "Running"}}
    kubestage.request("PUT", f"{path}/status", running).ok()
    kubestage.create(budget(minAvailable=1), namespace)
    assert "refused (429" in ask(*words)[1]


@pytest.mark.parametrize(
    "body", [{"preconditions": {"uid": "other"}}, "[]", {"dryRun": ["x"]}, {"dryRun": []}]
)
def test_an_explained_delete_reads_its_options(kubestage, namespace, body):
    path = kubestage.path(kubestage.create(config_map("a"), namespace))
    answer = kubestage.request("DELETE", path, body, headers={EXPLAIN_HEADER: "1"}).ok()
    assert kubestage.request("GET", path).code == 200
    real = kubestage.request("DELETE", path, body).code
    assert (answer["refusal"] or {"code": 200})["code"] == real


def test_only_an_explanation_can_assume_a_namespace(kubestage):
    absent = manifest("v1", "Namespace", "absent")
    path = "/api/v1/namespaces/absent/configmaps"

    def post(assumed, **options):
        params = {"kubestage.io/assume": json.dumps(assumed)}
        return kubestage.request("POST", path, config_map("a"), params=params, **options)

    explained = {"headers": {EXPLAIN_HEADER: "1"}}
    assert post(absent).code == 400
    assert post(absent, **explained).ok()["allowed"]
    for wrong in ([], {"kind": []}, config_map("a"), absent | {"metadata": {"labels": 1}}):
        assert post(wrong, **explained).ok()["refusal"]["code"] == 400
    assert kubestage.request("GET", path).ok()["items"] == []


def pieces(draw, old, new):
    """Manifests that may come in one file, some of them wrong, and some needing others."""
    fresh, placed = {"namespace": new}, {"namespace": old}
    level = draw.choice(["restricted", "baseline"])
    limits = [{"type": "Container", "max": {"cpu": "1"}, "min": {"cpu": "1"}}]
    greedy = [{"name": "c", "image": "i", "resources": {"limits": {"cpu": "2"}}}]
    urgent = manifest("scheduling.k8s.io/v1", "PriorityClass", new, value=5)
    return [
        manifest(
            "v1",
            "Namespace",
            new,
            metadata={"labels": {"pod-security.kubernetes.io/enforce": level}},
        ),
        config_map("inside", metadata=fresh),
        config_map("Bad name", metadata=fresh),
        config_map("misspelt", metadata=draw.choice([fresh, placed])) | {"dota": {}},
        manifest("v1", "LimitRange", "limits", metadata=fresh, spec={"limits": limits}),
        urgent,
        pod("plain", metadata=fresh),
        pod("greedy", metadata=fresh, containers=greedy),
        pod("urgent", metadata=placed, priorityClassName=new),
        config_map("owned", metadata=placed, key=draw.choice(["theirs", "mine", "mine"])),
        config_map(
            "spare", metadata=placed | draw.choice([{}, {"resourceVersion": "1"}, {"uid": "1"}])
        ),
    ]


@pytest.mark.parametrize("seed", range(8))
def test_generated_files(kubestage, namespace, ask, tmp_path, seed):
    draw, file = random.Random(seed), tmp_path / "objects.yaml"
    kubestage.create(config_map("owned", key="theirs"), namespace)
    kubestage.create(config_map("spare"), namespace)
    objects = [each for each in pieces(draw, namespace, f"new-{namespace}") if draw.random() < 0.8]
    if seed % 3 == 2:
        # A limit that comes after a namespace's first pod takes a moment to hold.
        objects = [each for each in objects if each["kind"] != "LimitRange"]
        draw.shuffle(objects)
    file.write_text(yaml.safe_dump_all(objects))
    force = ["--force-conflicts"] * (seed % 4 == 3)
    code, text = ask("why", "-f", str(file), "-ojson", *force)
    real = kubestage.kubectl("apply", "--server-side", "-oname", "-f", file, *force, check=False)
    stored = [line.partition("/")[2] for line in real.stdout.split()]
    allowed = [
        obj["metadata"]["name"]
        for obj, answer in zip(objects, json.loads(text), strict=True)
        if answer["allowed"]
    ]
    kubestage.request("DELETE", f"/apis/scheduling.k8s.io/v1/priorityclasses/new-{namespace}")
    assert (allowed, code) == (stored, real.returncode), real.stderr


def test_a_conflict_is_named(kubestage, namespace, ask, tmp_path):
    kubestage.create(config_map("a", key="theirs"), namespace)
    (file := tmp_path / "a.json").write_text(json.dumps(config_map("a", key="mine")))
    code, text = ask("why", "-f", str(file), "-n", namespace)
    assert (code, 'conflict with "harness"' in text, "--force-conflicts" in text) == (1, True, True)


def test_a_terminal_that_knows_only_ascii(kubestage, tmp_path):
    (file := tmp_path / "a.json").write_text(json.dumps(config_map("caf\u00e9")))
    command = [sys.executable, "-m", "kubestage", "why", "-f", file]
    environment = kubestage.client_environment() | {"PYTHONIOENCODING": "ascii"}
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert r"caf\xe9 in default: refused (422" in run.stdout, run.stderr


def test_a_user_who_binds_a_role_of_the_same_file(kubestage, namespace, ask, tmp_path):
    reading = rule(["get"], ["pods"])
    grant(kubestage, namespace, "carol", reading, rule(["create"], ["roles", "rolebindings"], RBAC))
    (file := tmp_path / "a.yaml").write_text(
        yaml.safe_dump_all([role("reader", reading), binding("reader", "dave")])
    )
    words = ("-f", str(file), "-n", namespace, "--as=carol")
    assert ask("why", *words)[0] == kubestage.kubectl("create", *words).returncode == 0


def test_a_pod_whose_account_comes_with_it(kube, tmp_path, capsys):
    inside = {"namespace": "new"}
    objects = [manifest("v1", "Namespace", "new"), pod("first", metadata=inside)]
    objects += [manifest("v1", "ServiceAccount", "own", metadata=inside)]
    objects += [pod(name, metadata=inside, serviceAccountName=name) for name in ("own", "other")]
    (file := tmp_path / "a.yaml").write_text(yaml.safe_dump_all(objects))
    cli.main(["why", f"--kubeconfig={kube.kubeconfig}", "-f", str(file), "-ojson"])
    verdicts = [each["allowed"] for each in json.loads(capsys.readouterr().out)]
    assert (verdicts, kube.find("/api/v1/namespaces/new")) == ([True] * 4 + [False], None)
