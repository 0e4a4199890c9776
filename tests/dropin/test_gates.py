"""With every changeable gate flipped, both servers still agree. `make conformance` goes further."""

from contextlib import closing

import pytest

from tests.conformance.cases import generate
from tests.conformance.corpus import Examples, load_seeds
from tests.conformance.gates import gates_flag
from tests.conformance.report import Report
from tests.conformance.trial import Connections, Trial
from tests.harness import Create, Edit, config_map, eventually, manifest
from tests.harness.launch import start_twins
from tests.storage.gated import CASES, at, merged
from tests.storage.test_gated_fields import DRY, adding, without_owners
from tests.workloads.manifests import job, pod

_ALL_APIS = "--runtime-config=api/all=true"
_CONTEXT = {"supplementalGroupsPolicy": "Strict", "seLinuxChangePolicy": "MountOption"}
_SPREAD = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
_RESIZE = [{"resourceName": "cpu", "restartPolicy": "NotRequired"}]
OF_GATES_THAT_ARE_USUALLY_ON = [
    merged(pod(), at("spec.resources.limits", {"cpu": "1", "memory": "1Gi"})),
    merged(pod(), {"spec": {"hostUsers": False, "securityContext": _CONTEXT}}),
    merged(pod(), at("spec.containers", [{"securityContext": {"procMount": "Unmasked"}}])),
    merged(pod(), at("spec.containers", [{"resizePolicy": _RESIZE}])),
    merged(pod(), at("spec.topologySpreadConstraints", [_SPREAD | {"matchLabelKeys": ["a"]}])),
    merged(
        pod(), {"metadata": {"annotations": {"controller.kubernetes.io/pod-deletion-cost": "x"}}}
    ),
    merged(job(), at("spec.managedBy", "example.com/other")),
    manifest("v1", "Service", "1st", spec={"clusterIP": "None"}),
    manifest(
        "v1", "Service", "a", spec={"clusterIP": "None", "trafficDistribution": "PreferSameNode"}
    ),
]


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with start_twins(tmp_path_factory.mktemp("gates"), gates_flag("flipped"), _ALL_APIS) as pair:
        yield pair


def assert_alike(pair, steps):
    assert pair.kubestage.play(steps) == pair.reference.play(steps)


@pytest.mark.parametrize("kind", CASES)
def test_fields_that_are_usually_dropped(pair, kind):
    plain, features, part = CASES[kind]
    steps = [
        Create(merged(plain, each), params=DRY, only=without_owners) for each in features.values()
    ]
    steps.append(Create(plain, only=without_owners))
    for each in features.values():
        steps.append(Edit(plain, adding(each), subresource=part, params=DRY, only=without_owners))
    assert_alike(pair, steps)


@pytest.mark.parametrize("obj", OF_GATES_THAT_ARE_USUALLY_ON)
def test_fields_that_are_usually_kept(pair, obj):
    assert_alike(pair, [Create(obj, params=DRY, only=without_owners)])


_OF_FEATURES = (
    *("restartPolicy", "stopSignal", "fileKeyRef", "clusterTrustBundle", "podCertificate"),
    *("volumes.image", "allocatedResourcesStatus", "extendedResourceClaimStatus", "requestPolicy"),
    *("consumesCounters", "perDeviceNodeSelection", "taints", "distinctAttribute", "shareID"),
)


@pytest.mark.parametrize("seed", load_seeds("gated"), ids=lambda seed: seed.resource.kind)
def test_changes_to_the_fields_of_features_in_use(pair, seed):
    ((_, cases),) = generate([seed], Examples(load_seeds()))
    cases = [case for case in cases if any(name in case.field for name in _OF_FEATURES)][::3]
    report = Report()
    with closing(Connections(pair.kubestage)) as one, closing(Connections(pair.reference)) as other:
        ours, theirs = Trial(one, seed).run(cases), Trial(other, seed).run(cases)
    for case in cases:
        report.add(seed, case, ours[case.key], theirs[case.key])
    assert report.total["refused"] and not report.findings, "\n".join(report.disagreements())


def test_a_class_of_attributes_gets_no_finalizer(pair):
    given = {"driverName": "a.example.com", "parameters": {"speed": "fast"}}
    obj = manifest("storage.k8s.io/v1", "VolumeAttributesClass", "fast", **given)
    assert [server.create(obj)["metadata"].get("finalizers") for server in pair] == [None, None]


def test_a_pod_has_no_resize_and_a_watch_no_initial_events(pair):
    streamed = "watch=1&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&timeoutSeconds=1"
    for server in pair:
        names = {each["name"] for each in server.request("GET", "/api/v1").ok()["resources"]}
        assert "pods/resize" not in names and "pods/status" in names
        assert server.request("GET", f"/api/v1/secrets?{streamed}").code == 422


def test_a_large_reply_is_not_compressed(pair):
    for server in pair:
        path = server.path(server.create(config_map("large", a="x" * 300_000), "default"))
        reply = server.request("GET", path, headers={"Accept-Encoding": "gzip"})
        assert (reply.code, reply.headers.get("content-encoding")) == (200, None)


def test_the_default_roles(pair):
    def rights(server):
        path = "/apis/rbac.authorization.k8s.io/v1"
        roles, bindings = (
            server.request("GET", f"{path}/cluster{k}").ok() for k in ("roles", "rolebindings")
        )
        rules = {r["metadata"]["name"]: sorted(map(str, r["rules"] or ())) for r in roles["items"]}
        return rules, {each["metadata"]["name"] for each in bindings["items"]}

    assert rights(pair.kubestage) == rights(pair.reference)


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("/apis/certificates.k8s.io/v1beta1/clustertrustbundles", 200),
        ("/apis/certificates.k8s.io/v1alpha1/podcertificaterequests", 403),
        (
            "/apis/certificates.k8s.io/v1alpha1/podcertificaterequests?fieldSelector=spec.nodeName=node-1",
            200,
        ),
    ],
)
def test_what_a_node_may_read(pair, path, code):
    assert [server.request("GET", path, user="node-1").code for server in pair] == [code, code]


def test_storage_versions_are_written(pair):
    def encodings(server):
        found = server.request(
            "GET", "/apis/internal.apiserver.k8s.io/v1alpha1/storageversions"
        ).ok()
        return {
            e["metadata"]["name"]: e["status"].get("commonEncodingVersion") for e in found["items"]
        }

    def agree():
        assert encodings(pair.kubestage) == encodings(pair.reference)
        return True

    eventually(agree, timeout=30, interval=0.5)
    ours = pair.kubestage.request(
        "GET", "/apis/internal.apiserver.k8s.io/v1alpha1/storageversions/core.pods"
    )
    (entry,) = ours.ok()["status"]["storageVersions"]
    lease = f"/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/{entry['apiServerID']}"
    assert pair.kubestage.request("GET", lease).code == 200
