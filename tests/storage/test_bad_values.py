"""One bad stored value harms only itself, and whatever it may have governed."""

import json
import logging
from contextlib import aclosing

import pytest

from kubestage.api.errors import ApiError
from kubestage.contracts.registry import FOLLOW
from kubestage.pb.mirror_pb2 import Following, Subject
from kubestage.schema import builtin_resources
from tests.crds.widgets import definition
from tests.embedded.objects import WIDGETS, widget
from tests.harness import config_map, eventually, manifest
from tests.storage.stored import (
    DEFINITIONS,
    Keys,
    code,
    encoded,
    named_in_metrics,
    serving,
    stale_versions,
)
from tests.workloads.manifests import pod

RBAC, ADMISSION = "rbac.authorization.k8s.io", "admissionregistration.k8s.io"
HERE, THERE = "/api/v1/namespaces/default", "/api/v1/namespaces/other"
UNDECRYPTABLE = b"k8s:enc:aesgcm:v1:lost:0123456789abcdef0123456789abcdef"
STORED = {each.storage_prefix: each for each in builtin_resources() if each.storage_prefix}
# What a bad one of these could govern is tried below, one at a time.
FAR_REACHING = (
    "mutatingwebhookconfigurations",
    "validatingwebhookconfigurations",
    "validatingadmissionpolicybindings",
    "priorityclasses",
)
OWN = (
    "namespaces/kube-public",
    "clusterroles/system:heapster",
    "clusterrolebindings/system:monitoring",
    "services/specs/default/kubernetes",
    "flowschemas/catch-all",
    "prioritylevelconfigurations/catch-all",
    "apiregistration.k8s.io/apiservices/v1.apps",
    "ipaddresses/10.96.0.1",
    "configmaps/kube-system/extension-apiserver-authentication",
    "ranges/servicenodeports",
)


def bad_values(resource):
    """By key. The last can be read, but no server would have stored it."""
    place = {"namespace": "other"} if resource.namespaced else {}
    folder = "/".join((resource.storage_prefix, *place.values()))

    def of(kind, name, api_version=resource.gvk.api_version, **fields):
        return manifest(api_version, kind, f"{name}.bad.example", metadata=place, **fields)

    mistyped = of(resource.kind, "mistyped")
    mistyped["metadata"]["labels"] = [1]
    values = {
        "garbage": b"garbage",
        "empty": b"",
        "cut": encoded(of(resource.kind, "cut"))[:-12],
        "foreign": encoded(of("Binding", "foreign", "v1")),
        "mistyped": json.dumps(mistyped).encode(),
        "misnamed": encoded(of(resource.kind, "another")),
        "sealed": UNDECRYPTABLE,
        "too/deep": encoded(of(resource.kind, "too/deep")),
        'a "\n\udcff': b"{}",
        "bare": encoded(of(resource.kind, "bare")),
    }
    return {f"{folder}/{name}.bad.example": value for name, value in values.items()}


def binding(name, user, role, **metadata):
    kind = "RoleBinding" if metadata else "ClusterRoleBinding"
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": role}
    subjects = [{"apiGroup": RBAC, "kind": "User", "name": user}]
    return manifest(f"{RBAC}/v1", kind, name, metadata=metadata, roleRef=role, subjects=subjects)


def assert_works(server, word):
    """Each stage and each controller does something new."""
    server.apply(manifest("v1", "Namespace", word))
    here, user = f"/api/v1/namespaces/{word}", server.user(word)
    assert code(user, "GET", f"{here}/pods") == 403
    server.apply(binding(word, word, "cluster-admin", namespace=word))
    eventually(lambda: server.find(f"{here}/serviceaccounts/default"))
    user.request("POST", f"{here}/pods", pod())
    ports = {"type": "NodePort", "ports": [{"port": 80}]}
    user.request("POST", f"{here}/services", manifest("v1", "Service", "a", spec=ports))
    assert len(user.request("GET", f"{here}/pods")["items"]) == 1
    server.apply(definition(group=f"{word}.example.com"))
    eventually(
        lambda: server.find(f"/apis/apiregistration.k8s.io/v1/apiservices/v1.{word}.example.com")
    )
    server.request("DELETE", here)
    eventually(lambda: not server.find(here))
    assert server.request("GET", "/readyz") == "ok"


def test_with_bad_values_everywhere_the_rest_works(plain_etcd, tmp_path):
    keys = Keys(plain_etcd.urls[0])
    bad = dict.fromkeys((*OWN, "pods", "pods/", "pods/homeless", "\udcff", ""), b"garbage")
    for folder, resource in STORED.items():
        values = bad_values(resource)
        bad |= [values.popitem()] if folder in FAR_REACHING else values
    with serving(tmp_path, keys) as server:
        keys.put_all(bad)
        assert_works(server, "running")
        assert not server.stages.problems()
        assert len(named_in_metrics(keys)) == 20
    keys.delete(f"{DEFINITIONS}/sealed.bad.example")
    with serving(tmp_path, keys) as server:
        assert_works(server, "started")
        assert not server.stages.problems()
        keys.put_all(dict.fromkeys(bad))
        assert_works(server, "mended")
        eventually(lambda: server.find(f"/apis/{RBAC}/v1/clusterroles/system:heapster"))
        assert not named_in_metrics(keys) and not stale_versions(server)


@pytest.fixture(scope="module")
def keys(plain_etcd):
    return Keys(plain_etcd.urls[0])


@pytest.fixture(scope="module")
def server(keys, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server"), keys) as server:
        server.apply(manifest("v1", "Namespace", "other"))
        for each in (HERE, THERE):
            eventually(lambda each=each: server.find(f"{each}/serviceaccounts/default"))
        server.apply(binding("alice", "alice", "cluster-admin"))
        yield server


def test_a_bad_value_fails_its_own_reads_and_is_named_once(server, keys, caplog):
    alice, pods = server.user("alice"), bad_values(STORED["pods"])
    pods.popitem()
    alice.request("POST", f"{THERE}/pods", pod("good"))
    for key, value in pods.items():
        caplog.clear()
        with keys.spoiled(key, value):
            if (name := key.rpartition("/")[2]).isascii() and key.count("/") == 2:
                for method in ("GET", "DELETE"):
                    assert code(alice, method, f"{THERE}/pods/{name}") == 500
                assert code(alice, "POST", f"{THERE}/pods", pod(name)) == 409
            for path in (f"{THERE}/pods", "/api/v1/pods"):
                assert code(alice, "GET", path) == 500
            for path in (f"{THERE}/pods/good", f"{HERE}/pods"):
                assert code(alice, "GET", path) == 200
            shown = key.replace("\udcff", "\\xff")
            assert named_in_metrics(keys) == {shown}
        assert code(alice, "GET", "/api/v1/pods") == 200
        assert not named_in_metrics(keys)
        logged = [each for each in caplog.records if each.levelno >= logging.WARNING]
        assert [each.key for each in logged if hasattr(each, "key")] == [f"{keys.prefix}/{shown}"]


def policy(name, resource, **spec):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": [resource]}
    spec |= {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "true"}]}
    return manifest(f"{ADMISSION}/v1", "ValidatingAdmissionPolicy", name, spec=spec)


def bound(name, **spec):
    spec = {"policyName": name, "validationActions": ["Deny"], **spec}
    return manifest(f"{ADMISSION}/v1", "ValidatingAdmissionPolicyBinding", name, spec=spec)


def in_other(name):
    labels = {"matchLabels": {"kubernetes.io/metadata.name": "other"}}
    return bound(name, matchResources={"namespaceSelector": labels})


CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1"}}}
CREATES = {
    "map": (f"{HERE}/configmaps", config_map("a")),
    "pod": (f"{HERE}/pods", pod("a")),
    "ranked pod": (f"{HERE}/pods", pod("a", priorityClassName="system-node-critical")),
    "claim": (
        f"{HERE}/persistentvolumeclaims",
        manifest("v1", "PersistentVolumeClaim", "a", spec=CLAIM),
    ),
    "other map": (f"{THERE}/configmaps", config_map("a")),
    "other pod": (f"{THERE}/pods", pod("a")),
    "other event": (
        f"{THERE}/events",
        manifest("v1", "Event", "a", involvedObject={"namespace": "other"}),
    ),
    "policy": (f"/apis/{ADMISSION}/v1/validatingadmissionpolicies", policy("a", "pods")),
}
ALL_BUT_POLICY = CREATES.keys() - {"policy"}
OTHER = {"other map", "other pod", "other event"}
PARAMETER = {"name": "bad", "namespace": "other", "parameterNotFoundAction": "Allow"}
LENIENT = {"failurePolicy": "Ignore"}
GOVERNED = [
    ("validatingwebhookconfigurations/bad", [], ALL_BUT_POLICY),
    ("mutatingwebhookconfigurations/bad", [], ALL_BUT_POLICY),
    ("validatingadmissionpolicies/bad", [], set()),
    ("validatingadmissionpolicies/bad", [in_other("bad")], OTHER),
    ("validatingadmissionpolicies/bad", [bound("bad")], ALL_BUT_POLICY),
    ("validatingadmissionpolicies/bad", [bound("bad", validationActions=["Warn"])], set()),
    ("validatingadmissionpolicybindings/bad", [], set()),
    ("validatingadmissionpolicybindings/bad", [policy("p", "configmaps")], {"map", "other map"}),
    (
        "secrets/other/bad",
        [
            policy("p", "events", paramKind={"apiVersion": "v1", "kind": "Secret"}, **LENIENT),
            bound("p", paramRef=PARAMETER),
        ],
        {"other event"},
    ),
    (
        f"{DEFINITIONS}/bads.example.org",
        [
            policy(
                "p", "events", paramKind={"apiVersion": "example.org/v1", "kind": "Bad"}, **LENIENT
            ),
            bound("p", paramRef=PARAMETER),
        ],
        {"other event"},
    ),
    ("resourcequotas/other/bad", [], {"other map", "other pod"}),
    ("limitranges/other/bad", [], {"other pod"}),
    ("namespaces/other", [], OTHER),
    ("serviceaccounts/other/default", [], {"other pod"}),
    ("priorityclasses/bad", [], {"pod", "other pod"}),
    ("storageclasses/bad", [], {"claim"}),
]


@pytest.mark.parametrize(("key", "objects", "expected"), GOVERNED)
def test_what_a_bad_value_could_govern_fails_closed(server, keys, key, objects, expected):
    def refused():
        codes = {k: code(server, "POST", f"{p}?dryRun=All", obj) for k, (p, obj) in CREATES.items()}
        assert set(codes.values()) <= {200, 500, 503}
        return {name for name in codes if codes[name] != 200}

    try:
        for obj in objects:
            server.apply(obj)
        with keys.spoiled(key):
            server.catch_up()
            assert refused() == expected
        server.catch_up()
        assert not refused()
    finally:
        for obj in objects:
            server.request("DELETE", server.path(obj))


def test_a_bad_role_or_binding_grants_nothing_and_takes_nothing_else(server, keys):
    bob = server.user("bob")
    for plural in ("pods", "secrets"):
        rules = [{"apiGroups": [""], "resources": [plural], "verbs": ["list"]}]
        server.apply(manifest(f"{RBAC}/v1", "ClusterRole", plural, rules=rules))
        server.apply(binding(plural, "bob", plural))
    for key in ("clusterroles/pods", "clusterrolebindings/pods"):
        with keys.spoiled(key):
            server.catch_up()
            assert code(bob, "GET", f"{HERE}/pods") == 403
            assert code(bob, "GET", f"{HERE}/secrets") == 200
        assert code(bob, "GET", f"{HERE}/pods") == 200
    # Under a namespace's key, and claiming to be of another.
    with keys.spoiled(
        "rolebindings/other/a", encoded(binding("a", "bob", "cluster-admin", namespace="default"))
    ):
        assert code(bob, "GET", f"{HERE}/configmaps") == 403


def test_a_bad_definition_or_registration_is_not_an_absent_one(server, keys):
    server.apply(WIDGETS)
    server.apply(definition(plural="gadgets", group="example.com"))
    server.apply(widget("a"))
    here = "/apis/example.com/v1/namespaces/default"
    with keys.spoiled(f"{DEFINITIONS}/widgets.example.com"):
        server.catch_up()
        assert code(server, "GET", f"{here}/widgets/a") == 503
        assert code(server, "GET", f"{here}/gadgets") == 200
        assert stale_versions(server) == {"example.com/unreadable"}
    assert server.find(f"{here}/widgets/a")
    with keys.spoiled("apiregistration.k8s.io/apiservices/v1.example.net"):
        for path in ("/apis/example.net/v1", "/apis/example.net/v1/things"):
            assert code(server, "GET", path) == 503
        assert stale_versions(server) == {"example.net/v1"}
    assert code(server, "GET", "/apis/example.net/v1/things") == 404


def test_a_lost_record_gives_no_address_or_port_away(server, keys):
    def create(name, **port):
        spec = {"type": "NodePort", "ports": [{"port": 80, **port}]}
        return code(server, "POST", f"{HERE}/services", manifest("v1", "Service", name, spec=spec))

    assert create("first", nodePort=30001) == 200
    for value in (b"garbage", None):
        keys.put("ranges/servicenodeports", value)
        assert create("second", nodePort=30001) == 422
    assert create("second") == 200
    address = server.request("GET", f"{HERE}/services/first")["spec"]["clusterIP"]
    with keys.spoiled(f"ipaddresses/{address}"):
        assert code(server, "DELETE", f"{HERE}/services/first") == 200
        wanting = manifest(
            "v1", "Service", "a", spec={"clusterIP": address, "ports": [{"port": 1}]}
        )
        assert code(server, "POST", f"{HERE}/services", wanting) == 422


def test_a_mirror_that_cannot_be_told_is_refused_until_the_value_has_gone(server, keys):
    async def first_update(since=0, identity=""):
        subject = Subject(version="v1", resource="limitranges", since=since, identity=identity)
        stream = server.stages.contexts["admission"].stream(FOLLOW, Following(subjects=[subject]))
        async with aclosing(stream):
            return await anext(stream)

    before = server.run(first_update())
    place = before.revisions[0], before.identities[0]
    with keys.spoiled("limitranges/other/bad"), pytest.raises(ApiError, match="cannot read"):
        server.run(first_update(*place))
    assert server.run(first_update(*place)).revisions[0] > place[0]


def test_the_collector_takes_nothing_unreadable_for_gone(server, keys):
    def owned(name, owner):
        reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": owner["metadata"]["name"]}
        reference["uid"] = owner["metadata"]["uid"]
        return server.apply(config_map(name, metadata={"ownerReferences": [reference]}))

    def let_it_work():
        owned("lost", {"metadata": {"name": "gone", "uid": "gone"}})
        eventually(lambda: not server.find(f"{maps}/lost"))

    maps, owner = f"{HERE}/configmaps", server.apply(config_map("owner"))
    with keys.spoiled("configmaps/default/owner"):
        owned("dependent", owner)
        let_it_work()
    with keys.spoiled("configmaps/default/dependent"):
        server.request("DELETE", f"{maps}/owner", {"propagationPolicy": "Orphan"})
        let_it_work()
    eventually(lambda: not server.find(f"{maps}/owner"))
    let_it_work()
    assert "ownerReferences" not in server.request("GET", f"{maps}/dependent")["metadata"]
