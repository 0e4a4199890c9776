"""RBAC's kinds, the escalation checks, the default roles and the reviews."""

import orjson
import pytest

from kubestage.api.rbac import Rule, unheld
from kubestage_registry.kinds.rbac.bootstrap import AUTOUPDATE, DEFAULTS, KINDS
from tests.access.asking import RBAC, REVIEWS, WHO_AM_I, binding, role, rule
from tests.harness import NS, Create, Edit, Get, List, Patch, Request, Update, eventually

TABLE = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}
READER = role("reader", rule("get list", "configmaps"))
URLS = {"verbs": ["get"], "nonResourceURLs": ["/x"]}
ACCOUNT = {"kind": "ServiceAccount", "name": "robot"}
BOUND = binding("b", "Role/reader", "User/a", "User/b", "Group/g", ACCOUNT)
GROUPED = {"clusterRoleSelectors": [{"matchLabels": {"a": "b"}}]}


def cluster_role(*rules, **fields):
    return role(NS, *rules, kind="ClusterRole", **fields)


def granted(*rules, cluster=False):
    """Gives alice the rules, and waits for the reference to learn of it."""
    name, prefix = f"{NS}-held", "Cluster" if cluster else ""
    user = f"{NS}-user"
    marker = rule("get", "configmaps", names="marker")
    return [
        Create(role(name, *rules, marker, kind=f"{prefix}Role"), setup=True),
        Create(
            binding(name, f"{prefix}Role/{name}", f"User/{user}", kind=f"{prefix}RoleBinding"),
            setup=True,
        ),
        Request(
            "GET",
            f"/api/v1/namespaces/{NS}/configmaps/marker",
            until=lambda reply: reply.code == 404,
            **AS_USER,
        ),
    ]


def review(plural, spec, **options):
    return Request("POST", f"{REVIEWS}/{plural}", {"spec": spec}, **options)


def selecting(**selectors):
    return review("subjectaccessreviews", {"user": "u", "resourceAttributes": selectors})


def requirement(operator, *values, key="k"):
    return {"requirements": [{"key": key, "operator": operator, "values": list(values)}]}


AS_USER = {"headers": {"Impersonate-User": f"{NS}-user"}}
EDITS_RBAC = rule("get create update patch", "roles rolebindings clusterroles", RBAC)
PODS = {"verb": "get", "resource": "pods", "namespace": NS}
LOCAL = f"namespaces/{NS}/localsubjectaccessreviews"

CASES = {
    "defaults-and-tables": [
        Create(READER),
        Create(BOUND),
        List(BOUND, headers=TABLE),
        List(READER, headers=TABLE),
        Update(role("made:by PUT")),
        Create(role("a%b")),
    ],
    "bad-roles": [
        Create(role("r", {}, URLS, URLS | {"resources": ["pods"]}, {"verbs": ["get"]})),
        Create(cluster_role(URLS | {"resourceNames": ["a"]})),
        Create(cluster_role(aggregationRule={})),
        Create(
            cluster_role(aggregationRule={"clusterRoleSelectors": [{"matchLabels": {"": "!"}}]})
        ),
    ],
    "bad-bindings": [
        Create(
            binding("b", "Other/", "User/", "Robot/r", ACCOUNT | {"name": "A", "apiGroup": "x"})
        ),
        Create(binding("b", "Role/a/b", {"kind": "Group", "name": "g", "apiGroup": "x"}, {})),
        Create(binding(NS, "Role/r", ACCOUNT, kind="ClusterRoleBinding")),
        Create(BOUND | {"roleRef": {"apiGroup": "x", "kind": "Role", "name": "r"}}),
        Create(BOUND, setup=True),
        Patch(BOUND, {"roleRef": {"name": "other"}}),
    ],
    "escalation": [
        *granted(EDITS_RBAC, rule("get", "pods */status"), rule("*", "secrets", names="a b")),
        Create(role("held", rule("get", "pods nodes/status")), **AS_USER),
        Create(role("named", rule("delete", "secrets", names="a")), **AS_USER),
        Create(role("unnamed", rule("get", "secrets")), exact=True, **AS_USER),
        Create(role("wide", rule("*", "pods")), **AS_USER),
        Patch(role("held"), {"rules": [rule("list", "pods")]}, **AS_USER),
        Create(READER, setup=True),
        Patch(READER, {"metadata": {"finalizers": ["example.com/f"]}}, **AS_USER),
        Patch(READER, {"metadata": {"labels": {"a": "b"}}}, **AS_USER),
        Create(binding("fine", "Role/held", "User/x"), **AS_USER),
        Create(binding("more", "Role/reader", "User/x"), **AS_USER),
        Create(binding("most", "ClusterRole/cluster-admin", "User/x"), **AS_USER),
        Create(binding("absent", "Role/absent", "User/x"), **AS_USER),
        Update(binding("put", "ClusterRole/cluster-admin", "User/x"), **AS_USER),
    ],
    "escalate-and-bind": [
        *granted(
            EDITS_RBAC,
            rule("escalate", "roles", RBAC, "reader"),
            rule("bind", "clusterroles", RBAC, "cluster-admin"),
        ),
        Create(READER, **AS_USER),
        Update(READER, **AS_USER),
        Edit(READER, lambda live: live["rules"].append(rule("*", "*")), **AS_USER),
        Create(binding("most", "ClusterRole/cluster-admin", "User/x"), **AS_USER),
    ],
    "aggregation": [
        *granted(EDITS_RBAC, {"verbs": ["get"], "nonResourceURLs": ["/x*"]}, cluster=True),
        Create(cluster_role(aggregationRule=GROUPED), exact=True, **AS_USER),
        Create(cluster_role(URLS), **AS_USER),
        Get(cluster_role()),
    ],
    "reviews": [
        *granted(rule("get", "pods")),
        Request("POST", WHO_AM_I, {}, user="bob"),
        review("selfsubjectaccessreviews", {"resourceAttributes": PODS}, **AS_USER),
        review("selfsubjectaccessreviews", {"nonResourceAttributes": {"path": "/x"}}, user="bob"),
        review(LOCAL, {"user": f"{NS}-user", "resourceAttributes": PODS}),
        review(
            "selfsubjectrulesreviews",
            {"namespace": NS},
            only=lambda body: body | {"status": {k: _sorted(v) for k, v in body["status"].items()}},
            **AS_USER,
        ),
    ],
    "bad-reviews": [
        review("subjectaccessreviews", {}),
        review("selfsubjectaccessreviews", {"resourceAttributes": {}, "nonResourceAttributes": {}}),
        review(LOCAL, {"user": "u", "resourceAttributes": {"namespace": "other"}}),
        review(LOCAL, {"user": "u", "nonResourceAttributes": {}}),
        review("selfsubjectrulesreviews", {}),
        Request("POST", f"{REVIEWS}/subjectaccessreviews", {"metadata": {"name": "n"}}),
    ],
    "review-selectors": [
        selecting(fieldSelector={}, labelSelector={"rawSelector": "a"} | requirement("Exists")),
        selecting(
            fieldSelector=requirement("In", key=""), labelSelector=requirement("Exists", "!")
        ),
        selecting(fieldSelector={"rawSelector": "a"}, labelSelector={"rawSelector": "=="}),
        selecting(fieldSelector=requirement("In", "a", "b"), labelSelector=requirement("Near")),
    ],
}


def _sorted(value):
    return sorted(value, key=lambda each: sorted(each.items())) if type(value) is list else value


@pytest.mark.parametrize("steps", CASES.values(), ids=list(CASES))
def test_case(kubestage, reference, steps):
    assert kubestage.play(steps) == reference.play(steps)


def test_a_binding_counts_at_once_and_ends_soon(kubestage):
    for _ in range(10):
        namespace = kubestage.namespace()
        path = f"/api/v1/namespaces/{namespace}/configmaps"
        assert kubestage.request("GET", path, user="alice").code == 403
        kubestage.create(READER, namespace)
        made = kubestage.create(binding("b", "Role/reader", "User/alice"), namespace)
        assert kubestage.request("GET", path, user="alice").code == 200
    kubestage.request("DELETE", kubestage.path(made)).ok()
    eventually(lambda: kubestage.request("GET", path, user="alice").code == 403)


@pytest.mark.parametrize("kind", KINDS)
def test_default_roles_are_the_references(kubestage, reference, kind):
    def defaults(server):
        params = {"labelSelector": "kubernetes.io/bootstrapping=rbac-defaults"}
        items = server.request("GET", f"/apis/{RBAC}/v1/{kind.lower()}s", params=params).ok()[
            "items"
        ]
        for item in items:
            for key in ("uid", "resourceVersion", "creationTimestamp", "managedFields"):
                del item["metadata"][key]
        return items

    assert defaults(kubestage) == defaults(reference) == orjson.loads(DEFAULTS.read_bytes())[kind]


def test_default_roles_are_mended_at_start(structured):
    server, roles = structured.kubestage, f"/apis/{RBAC}/v1/clusterroles"
    own = rule("get", "widgets")

    def edit(name, **changes):
        options = {"content_type": "application/merge-patch+json"}
        server.request("PATCH", f"{roles}/{name}", changes, **options).ok()

    def rules(name):
        return server.request("GET", f"{roles}/{name}").body.get("rules") or []

    original = rules("system:heapster")
    edit("system:heapster", rules=[own])
    edit("system:kube-dns", rules=[own], metadata={"annotations": {AUTOUPDATE: "false"}})
    server.request("DELETE", f"{roles}/system:monitoring").ok()
    server.command("scale", "registry=2")
    eventually(lambda: len(rules("system:heapster")) > 1 and rules("system:monitoring"))
    assert not list(unheld([Rule.of(each) for each in rules("system:heapster")], [own, *original]))
    assert rules("system:kube-dns") == [own]


def test_long_lists_do_not_multiply():
    many = [str(number) for number in range(2000)]
    wanted = dict.fromkeys(("verbs", "apiGroups", "resources", "resourceNames"), many)
    held = Rule.of({"verbs": many[1:], "apiGroups": ["*"], "resources": ["*"]})
    assert list(unheld([held], [wanted])) == [wanted | {"verbs": ["0"]}]
