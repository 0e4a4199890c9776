"""Server-side apply in the corners that random sequences seldom reach."""

import json

import pytest

from tests.harness import Apply, Create, Edit, Get, Patch, config_map, manifest

A = config_map("a")
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def by(manager):
    return {"params": {"fieldManager": manager}}


def owners(entries):
    return {"metadata": {"managedFields": entries}}


def entry(manager, fields, **more):
    fixed = {"operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1"}
    return {"manager": manager, **fixed, "fieldsV1": fields} | more


def service(*ports, **spec):
    return manifest("v1", "Service", "a", spec={"clusterIP": "None", "ports": list(ports), **spec})


def client_applied(**data):
    last = json.dumps(config_map("a", **data))
    obj = config_map("a", metadata={"annotations": {LAST_APPLIED: last}}, **data)
    return Create(obj, **by("kubectl-client-side-apply"))


CASES = {
    "conflicts-in-words": [
        Apply(config_map("a", x="1", y="1"), "one"),
        Patch(A, {"data": {"z": "1"}}, **by("two")),
        Apply(config_map("a", x="2"), "three", exact=True),
        Apply(config_map("a", x="2", y="2", z="2"), "three", exact=True),
    ],
    "conflicts-in-lists": [
        Apply(service({"port": 443, "name": "a"}, {"port": 80, "name": "b"}), "one"),
        Apply(service({"port": 443, "name": "c"}, {"port": 80, "name": "d"}), "two", exact=True),
    ],
    "shared-until-the-last-lets-go": [
        Apply(config_map("a", x="1"), "one"),
        Apply(config_map("a", x="1"), "two"),
        Apply(A, "one"),
        Apply(A, "two"),
    ],
    "nothing-changes": [Apply(config_map("a", x="1")), Apply(config_map("a", x="1"))],
    "null-and-empty": [
        Apply(config_map("a", x="1"), "one"),
        Apply(A | {"data": None}, "two"),
        Apply(A | {"data": {}}, "three"),
        Apply(config_map("a", metadata={"finalizers": [], "labels": {}}), "four"),
        Apply(A, "one"),
    ],
    "cleared-then-applied": [
        Create(config_map("a", x="1")),
        Patch(A, owners([{}])),
        Patch(A, {"data": {"y": "1"}}),
        Apply(config_map("a", y="2")),
        Apply(config_map("a", y="2"), force=True),
    ],
    "an-empty-list-of-owners": [Create(config_map("a", x="1")), Patch(A, owners([]))],
    "an-empty-list-of-owners-put": [
        Create(config_map("a", x="1")),
        Edit(A, lambda live: live["metadata"].update(managedFields=[])),
    ],
    "owners-left-out": [
        Create(config_map("a", x="1"), **by("one")),
        Edit(A, lambda live: live["metadata"].pop("managedFields")),
    ],
    "owners-rewritten": [
        Create(config_map("a", x="1", y="1")),
        Patch(A, owners([entry("heir", {"f:data": {"f:x": {".": {}}}})])),
        Apply(config_map("a", x="2", y="2")),
    ],
    "owners-unreadable": [
        Create(config_map("a", x="1")),
        Patch(A, owners([entry("heir", {"f:data": {}}, operation="Steal")])),
        Patch(A, owners([entry("heir", {"k:{": {}})])),
        Patch(A, owners([entry("heir", {"f:data": {}}, apiVersion="v9")])),
    ],
    "too-many-updaters": [
        Create(A),
        *(Patch(A, {"data": {f"k{n}": "1"}}, **by(f"m{n:02}"), setup=True) for n in range(14)),
        Get(A),
    ],
    "refused": [
        Apply(config_map("a", metadata={"managedFields": [entry("x", {})]})),
        Apply(A, body=A | {"kind": "Secret"}),
        Apply(A, params={"fieldManager": ""}),
        Apply(config_map("a", metadata={"uid": "no-such-object"})),
    ],
    "from-client-side-apply": [
        client_applied(x="1", y="1"),
        Apply(config_map("a", x="2", y="1", z="<&>"), "kubectl"),
        Apply(config_map("a", x="3"), "kubectl"),
    ],
    "from-client-side-apply-after-an-edit": [
        client_applied(x="1", y="1"),
        Patch(A, {"data": {"y": "edited"}}, **by("editor")),
        Apply(config_map("a", x="2", y="2"), "kubectl", exact=True),
        Apply(config_map("a", x="2"), "not-kubectl", exact=True),
    ],
}


@pytest.mark.parametrize("steps", CASES.values(), ids=list(CASES))
def test_apply(steps, kubestage, reference):
    assert kubestage.play(steps) == reference.play(steps)


@pytest.mark.parametrize(
    ("obj", "cause"),
    [
        (A | {"dta": {}}, ".dta: field not declared in schema"),
        (config_map("a", x=1), ".data.x: expected string"),
        (service({"port": 80}, {"port": 80}), 'duplicate entries for key [port=80,protocol="TCP"]'),
        (service("http"), ".spec.ports: element 0"),
    ],
)
def test_a_configuration_that_fits_no_schema_is_the_callers_mistake(obj, cause, kubestage):
    """The reference answers these with a 500."""
    path = kubestage.path(obj, kubestage.namespace())
    options = {"content_type": "application/apply-patch+yaml", **by("one")}
    reply = kubestage.request("PATCH", path, obj, **options)
    assert (reply.code, cause in reply.body["message"]) == (400, True), reply.body
    assert kubestage.request("GET", path).code == 404


def test_kubectl_moves_to_server_side_apply_and_back(kubestage, reference):
    def history(server):
        namespace = server.namespace()
        states = []
        for flags, data in (
            ([], {"x": "1", "dropped": "1"}),
            (["--server-side"], {"x": "2", "y": "1"}),
            ([], {"x": "3"}),
        ):
            arguments = ("apply", "-n", namespace, "-f", "-", *flags)
            server.kubectl(*arguments, input=config_map("a", **data))
            live = server.request("GET", server.path(A, namespace)).ok()
            entries = live["metadata"]["managedFields"]
            states.append((live["data"], {e["manager"]: e["fieldsV1"] for e in entries}))
        return states

    ours = history(kubestage)
    assert ours == history(reference)
    assert [data for data, _ in ours[1:]] == [{"x": "2", "y": "1"}, {"x": "3"}]
