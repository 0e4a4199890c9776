"""Updates to what a kube-apiserver stored while features that are now off were on."""

from dataclasses import dataclass
from functools import reduce

import pytest

from tests.harness import Edit, Get, Patch, Update, manifest, start_pair, start_reference
from tests.harness.steps import Step
from tests.storage.gated import CASES, merged

GATES = (
    *("ClusterTrustBundle", "ClusterTrustBundleProjection", "ContainerRestartRules"),
    *("ContainerStopSignals", "CoordinatedLeaderElection", "CrossNamespaceVolumeDataSource"),
    *("DRAConsumableCapacity", "DRADeviceBindingConditions", "DRADeviceTaints"),
    *("DRAExtendedResource", "DRAPartitionableDevices", "DeploymentReplicaSetTerminatingReplicas"),
    *("EnvFiles", "HPAConfigurableTolerance", "HPAScaleToZero", "HostnameOverride", "ImageVolume"),
    *("MaxUnavailableStatefulSet", "MutableCSINodeAllocatableCount", "PodCertificateRequest"),
    *("RelaxedServiceNameValidation", "ResourceHealthStatus"),
)
DRY = {"dryRun": "All"}
LABEL = {"metadata": {"labels": {"touched": "yes"}}}
FEATURES = [(kind, feature) for kind, case in CASES.items() for feature in case.features]


@pytest.fixture(scope="module")
def writer(tmp_path_factory):
    flags = (
        f"--feature-gates={','.join(f'{gate}=true' for gate in GATES)}",
        "--runtime-config=coordination.k8s.io/v1beta1=true,certificates.k8s.io/v1beta1=true,"
        "certificates.k8s.io/v1alpha1=true",
    )
    with start_reference(tmp_path_factory.mktemp("writer"), *flags) as server:
        yield server


@pytest.fixture(scope="module")
def pair(writer, tmp_path_factory):
    with start_pair(
        tmp_path_factory.mktemp("readers"), f"--etcd-servers={writer.etcd_url}"
    ) as pair:
        yield pair


@dataclass
class Stored(Step):
    """Written by the server with the gates on."""

    writer: object
    obj: dict

    def run(self, play):
        obj = play.resolve(self.obj)
        play.server.request("GET", f"/api/v1/namespaces/{play.namespace}").ok()
        path = self.writer.path(self.writer.create(obj, play.namespace))
        if "status" in obj:
            self.writer.request("PUT", f"{path}/status", _current(self.writer, path, obj)).ok()
        Get(self.obj, setup=True).run(play)


def _current(server, path, obj):
    return server.request("GET", path).ok() | {"status": obj["status"]}


def adding(extra):
    return lambda live: live.update(merged(live, extra))


def spoilt(value):
    """Copies, each with one value that is wrong or missing."""
    if isinstance(value, dict):
        for key, part in value.items():
            yield from (value | {key: each} for each in (*spoilt(part), None))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from ([*value[:index], each, *value[index + 1 :]] for each in spoilt(item))
    elif isinstance(value, bool):
        yield not value
    elif isinstance(value, int):
        yield from (-1, 0)
    elif value is not None:
        yield from ("-1",) if value.isdigit() else ("", "../Not valid")


def without_owners(body):
    return body | {"metadata": body["metadata"] | {"managedFields": None}}


@pytest.mark.parametrize(("kind", "feature"), FEATURES)
def test_an_update_keeps_the_features_that_are_in_use(writer, pair, kind, feature):
    plain, features, part = CASES[kind]
    stored, everything = merged(plain, features[feature]), reduce(merged, features.values())
    steps = [
        Stored(writer, stored),
        Edit(stored, adding(everything), subresource=part, params=DRY, only=without_owners),
        Patch(stored, LABEL),
        Edit(stored, adding({}), subresource=part),
        Get(stored),
    ]
    assert pair.kubestage.play(steps) == pair.reference.play(steps)


@pytest.mark.parametrize("kind", CASES)
def test_an_update_cannot_start_to_use_a_feature(writer, pair, kind):
    plain, features, part = CASES[kind]
    steps = [Stored(writer, plain)]
    steps += [
        Edit(plain, adding(each), subresource=part, params=DRY, only=without_owners)
        for each in features.values()
    ]
    assert pair.kubestage.play(steps) == pair.reference.play(steps)


# A pod's spec cannot change at all, and one kind stands for all that have a template.
CHANGEABLE = [
    (kind, feature)
    for kind, feature in FEATURES
    if kind == "pod template" or (kind != "pod" and feature != "image")
]


@pytest.mark.parametrize(("kind", "feature"), CHANGEABLE)
def test_a_field_that_is_kept_is_still_validated(writer, pair, kind, feature):
    plain, features, part = CASES[kind]
    wrong = list(spoilt(features[feature]))
    steps = [Stored(writer, merged(plain, features[feature]))]
    steps += [Edit(plain, adding(each), subresource=part, params=DRY) for each in wrong]
    ours, theirs = ([each["code"] for each in server.play(steps)] for server in pair)
    differ = [(w, a, b) for w, a, b in zip(wrong, ours, theirs, strict=True) if a != b]
    assert differ == [], "\n".join(map(str, differ))


@pytest.mark.parametrize("feature", ["restart rules", "init policy"])
@pytest.mark.parametrize("exit_code", [0, 42])
@pytest.mark.parametrize("policy", ["Always", "Never"])
def test_the_pods_policy_says_whether_a_container_may_start_again(
    writer, pair, feature, exit_code, policy
):
    plain, features, _ = CASES["pod"]
    stored = merged(merged(plain, features[feature]), {"spec": {"restartPolicy": policy}})
    name, key = ("main", "containerStatuses")
    if feature == "init policy":
        name, key = ("first", "initContainerStatuses")
    steps = [Stored(writer, stored)]
    for state in ({"terminated": {"exitCode": exit_code}}, {"running": {}}):
        status = {"status": {key: [{"name": name, "state": state}]}}
        steps.append(Patch(stored, status, subresource="status", only=lambda _: None))
    assert pair.kubestage.play(steps) == pair.reference.play(steps)


def test_subresources_and_older_versions_keep_them_too(writer, pair):
    pod, deployment, autoscaler = (
        reduce(merged, CASES[kind].features.values(), CASES[kind].plain)
        for kind in ("pod", "deployment", "autoscaler")
    )
    debugger = {
        "name": "debug",
        "image": "i",
        "volumeMounts": [{"name": "model", "mountPath": "/m"}],
    }
    older = autoscaler | {"apiVersion": "autoscaling/v1"}
    steps = [
        *(Stored(writer, each) for each in (pod, deployment, autoscaler)),
        Patch(
            pod, {"spec": {"ephemeralContainers": [debugger]}}, subresource="ephemeralcontainers"
        ),
        Patch(pod, {}, subresource="resize"),
        Patch(deployment, {"spec": {"replicas": 2}}, subresource="scale"),
        Get(deployment),
        Patch(older, {"spec": {"maxReplicas": 4}}, only=lambda obj: obj["spec"]),
        Get(autoscaler, only=lambda obj: obj["spec"]),
    ]
    assert pair.kubestage.play(steps) == pair.reference.play(steps)


def test_a_service_keeps_a_name_that_a_new_one_may_not_have(writer, pair):
    service = manifest("v1", "Service", "1st", spec={"ports": [{"port": 80}]})
    node_port = {"spec": {"type": "NodePort"}}
    steps = [Stored(writer, service), Patch(service, LABEL), Patch(service, node_port)]
    steps.append(Update(merged(service, {"metadata": {"name": "2nd"}})))
    assert pair.kubestage.play(steps) == pair.reference.play(steps)
