"""Defaulting, validating and printing an object takes work in proportion to its size."""

from itertools import product
from random import Random

import pytest

from kubestage import codec
from kubestage.api.errors import MAX_CAUSES, invalid
from kubestage.api.fielderrors import FieldError
from kubestage.api.metadata import metadata_errors
from kubestage.api.names import dns_subdomain
from kubestage.api.objects import GroupVersionKind
from kubestage.api.pods import covers, merge_tolerations
from kubestage.quota.amounts import pod_total
from kubestage_registry.kinds import endpoints, pods, storageversions
from kubestage_registry.kinds.admissionregistration import webhooks
from kubestage_registry.kinds.batch.schedule import is_time_zone
from kubestage_registry.kinds.resource import claims
from kubestage_registry.kinds.storage import classes, csi
from kubestage_registry.strategy import Write
from tests.harness import NS, Create, Request, manifest
from tests.harness.counting import assert_linear, counted, peak_bytes

KINDS = {
    "Pod": ("v1", pods.strategy(allow_privileged=True)),
    "Endpoints": ("v1", endpoints.ENDPOINTS),
    "StorageClass": ("storage.k8s.io/v1", classes.STORAGE_CLASS),
    "CSINode": ("storage.k8s.io/v1", csi.CSI_NODE),
    "ResourceClaim": ("resource.k8s.io/v1", claims.CLAIM),
    "StorageVersion": ("internal.apiserver.k8s.io/v1alpha1", storageversions.STORAGE_VERSION),
    "ValidatingWebhookConfiguration": ("admissionregistration.k8s.io/v1", webhooks.VALIDATING),
}


def names(count, prefix="n"):
    return [f"{prefix}{number}" for number in range(count)]


def named(count, **more):
    return [{"name": name} | more for name in names(count)]


def pod(metadata=None, status=None, **spec):
    spec = {"containers": named(1, image="a")} | spec
    return "Pod", {"metadata": {"name": "a"} | (metadata or {}), "spec": spec, "status": status}


def own_resources(n):
    return [
        {"name": name, "restartPolicy": "Always", "resources": {"limits": {f"a.io/{name}": "1"}}}
        for name in names(n)
    ]


def spreading(selector, keys, **more):
    return [{"labelSelector": selector, "matchLabelKeys": keys} | more]


MANY = {
    "faults that an update keeps": lambda n: pod(hostAliases=[{"ip": ip} for ip in names(n)]),
    "claims of containers": lambda n: pod(
        containers=named(n, resources={"claims": named(1)}), resourceClaims=named(n)
    ),
    "label keys": lambda n: pod(
        topologySpreadConstraints=spreading({"matchExpressions": [{"key": "a"}] * n}, names(n))
    ),
    "statuses of claims": lambda n: pod(
        status={"resourceClaimStatuses": named(n)}, resourceClaims=named(n)
    ),
    "readiness gates": lambda n: pod(
        status={"conditions": [{"type": name} for name in names(n)]},
        readinessGates=[{"conditionType": "a"}] * n,
    ),
    "review versions": lambda n: (
        "ValidatingWebhookConfiguration",
        {"webhooks": [{"admissionReviewVersions": names(n)}]},
    ),
    "topologies": lambda n: (
        "StorageClass",
        {
            "allowedTopologies": [
                {"matchLabelExpressions": [{"key": "a", "values": [k]}]} for k in names(n)
            ]
        },
    ),
    "topology keys": lambda n: ("CSINode", {"spec": {"drivers": [{"topologyKeys": names(n)}]}}),
    "consumers": lambda n: ("ResourceClaim", {"status": {"reservedFor": named(n)}}),
    "served versions": lambda n: (
        "StorageVersion",
        {
            "status": {
                "storageVersions": [{"decodableVersions": names(n), "servedVersions": names(n)}]
            }
        },
    ),
}
LONG = {
    "list of totals": lambda n: pod(
        initContainers=own_resources(n), resources={"limits": {"cpu": 1}}
    ),
    "label": lambda n: pod(
        {"labels": {"a": "v" * 100 * n}}, topologySpreadConstraints=spreading({}, ["a"] * n)
    ),
    "name of a pod": lambda n: pod({"name": "a" * 100 * n}, volumes=named(n, ephemeral={})),
    "name of a controller": lambda n: pod(
        {
            "ownerReferences": [
                {"name": name, "controller": True} for name in ["a" * 100 * n, *names(n)]
            ]
        }
    ),
    "name of a request": lambda n: (
        "ResourceClaim",
        {"spec": {"devices": {"requests": [{"name": "a" * 100 * n, "firstAvailable": named(n)}]}}},
    ),
    "row of endpoints": lambda n: (
        "Endpoints",
        {"subsets": [{"addresses": [{"ip": "10.0.0.1"}] * n, "ports": named(n, port=1)}]},
    ),
}


def handling(kind, given):
    """All that the registry asks of a strategy, with the object as both the new and the old."""
    api_version, strategy = KINDS[kind]
    given = {"apiVersion": api_version, "kind": kind} | given
    obj, created = (
        counted(codec.conform(given, GroupVersionKind.of(api_version, kind))) for _ in range(2)
    )

    def work():
        strategy.defaults(obj)
        strategy.defaults(created)
        strategy.create.prepare(created, Write(None))
        codec.encode(created, codec.JSON)
        errors = [*metadata_errors(obj["metadata"], dns_subdomain, False)]
        errors += strategy.create.validate(created)
        changed = obj | {"metadata": obj["metadata"] | {"annotations": {"a": "b"}}}
        for update in (strategy.update, *strategy.subresources.values()):
            errors += update.validate(changed, obj)
        if kind in ("Pod", "Endpoints"):
            strategy.table.cells(obj)

    return work


@pytest.mark.parametrize("case", MANY)
def test_many_items_are_not_compared_in_pairs(case):
    assert_linear(lambda n: handling(*MANY[case](n)))


@pytest.mark.parametrize("case", LONG)
def test_a_long_value_is_not_copied_for_each_item(case):
    assert_linear(lambda n: handling(*LONG[case](n)), peak_bytes)


def test_a_quota_adds_up_containers_in_one_pass():
    assert_linear(lambda n: lambda: pod_total({"initContainers": own_resources(n)}, "limits"))


def test_tolerations_are_not_compared_in_pairs():
    assert_linear(lambda n: lambda: merge_tolerations([{"key": "a", "value": v} for v in names(n)]))


def test_a_toleration_goes_if_a_kept_one_before_it_or_another_after_it_covers_it():
    choices = {
        "key": (None, "a", "b"),
        "operator": (None, "Equal", "Exists"),
        "value": (None, "x"),
        "effect": (None, "NoSchedule", "NoExecute", "NoExecute"),
        "tolerationSeconds": (None, 1, 2),
    }
    every = [
        {key: value for key, value in zip(choices, values, strict=True) if value}
        for values in product(*choices.values())
    ]
    random = Random(1)
    for _ in range(3000):
        given, kept = random.choices(random.sample(every, 6), k=8), []
        for index, each in enumerate(given):
            later = [other for other in given[index + 1 :] if other != each]
            kept += [] if any(covers(other, each) for other in kept + later) else [each]
        assert merge_tolerations(given) == kept


def test_a_refusal_names_the_first_thousand_causes():
    errors = (FieldError.invalid("a" * 100_000, n, "b" * 100_000) for n in range(10**9))
    refusal = invalid("", "Pod", "a", errors)
    assert len(refusal.details["causes"]) == MAX_CAUSES == 1000
    assert refusal.message.endswith("and more: only the first 1000 errors are shown]")
    assert len(str(refusal.details["causes"][0])) < 21_000


def test_a_list_that_each_item_blames_is_written_once():
    class Unwritable:
        """orjson asks `str` for its text."""

        def __str__(self):
            return "item"

    def refusing(n):
        blamed = [Unwritable()] * n
        return lambda: invalid("", "Pod", "a", [FieldError.invalid("a", blamed, "")] * n)

    assert_linear(refusing)


def test_a_time_zone_of_many_parts_is_unknown():
    assert not is_time_zone("a/" * 2000 + "a")


def test_sums_and_rows_agree_with_the_reference(kubestage, reference):
    def first_cells(table):
        return table["rows"][0]["cells"][:2]

    def container(name, **limits):
        return {"name": name, "image": "a", "resources": {"limits": limits}}

    sidecar = container("s", cpu="1", memory="1Gi") | {"restartPolicy": "Always"}
    spec = {
        "initContainers": [container("i", cpu="5"), sidecar, container("j", memory="3Gi")],
        "containers": [container("a", cpu="1500m"), container("b", memory="1Gi")],
        "resources": {"limits": {"cpu": "9", "memory": "9Gi"}},
    }
    addresses = [{"ip": f"10.0.0.{n}"} for n in range(1, 6)]
    ports = [{"name": f"p{n}", "port": n} for n in range(1, 6)]
    subsets = [{"addresses": addresses[:2], "ports": ports}, {"addresses": addresses[2:]}]
    table = {"Accept": "application/json;as=Table;g=meta.k8s.io;v=v1"}
    steps = [
        Create(manifest("v1", "Pod", "a", spec=spec)),
        Create(manifest("v1", "Endpoints", "a", subsets=subsets), setup=True),
        Request("GET", f"/api/v1/namespaces/{NS}/endpoints/a", headers=table, only=first_cells),
    ]
    assert kubestage.play(steps) == reference.play(steps)


def test_amounts_far_apart_can_be_added_up(kubestage):
    containers = [
        {"name": name, "image": "a", "resources": {"requests": {"cpu": amount}}}
        for name, amount in (("a", "1e1000"), ("b", "1e999"), ("c", "1e-3"))
    ]
    spec = {"containers": containers, "resources": {"requests": {"cpu": "1"}}}
    path = "/api/v1/namespaces/default/pods?dryRun=All"
    reply = kubestage.request("POST", path, manifest("v1", "Pod", "a", spec=spec))
    assert reply.code == 422, reply.text
    assert "must be at least the containers' requests" in reply.text
