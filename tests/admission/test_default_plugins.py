"""The plugins that are on by default allow, change and deny as the reference's do."""

import pytest

from kubestage.pki.authority import Authority
from tests.admission.objects import (
    ACCOUNT,
    DRY,
    NAMESPACE,
    accepted,
    claim,
    container,
    csr,
    grant,
    pod,
    refused,
    settle,
    sized,
)
from tests.harness import NS, Create, Delete, Edit, Patch, Request, config_map, manifest

MIRROR = {"annotations": {"kubernetes.io/config.mirror": "x"}}
TOKEN_PATH = "/var/run/secrets/kubernetes.io/serviceaccount"


def account(name, **fields):
    return Create(manifest("v1", "ServiceAccount", name, **fields), setup=True)


def secret_volume(name):
    return [{"name": "v", "secret": {"secretName": name}}]


def has(field):
    return lambda reply: reply.body.get("spec", {}).get(field)


def lacks(field):
    return lambda reply: accepted(reply) and not reply.body["spec"].get(field)


PRIORITY = manifest("scheduling.k8s.io/v1", "PriorityClass", NS, value=7, globalDefault=True)
RUNTIME = manifest(
    "node.k8s.io/v1",
    "RuntimeClass",
    NS,
    handler="h",
    overhead={"podFixed": {"cpu": "100m"}},
    scheduling={"nodeSelector": {"a": "b"}, "tolerations": [{"key": "k", "operator": "Exists"}]},
)
STORAGE = manifest(
    "storage.k8s.io/v1",
    "StorageClass",
    NS,
    provisioner="example.com/p",
    allowVolumeExpansion=True,
    metadata={"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
)
INGRESS_CLASS = manifest(
    "networking.k8s.io/v1",
    "IngressClass",
    NS,
    spec={"controller": "example.com/c"},
    metadata={"annotations": {"ingressclass.kubernetes.io/is-default-class": "true"}},
)
BACKEND = {"defaultBackend": {"service": {"name": "s", "port": {"number": 80}}}}
INGRESS = manifest("networking.k8s.io/v1", "Ingress", "a", spec=BACKEND)
LIMITS = [
    {
        "type": "Container",
        "default": {"cpu": "500m"},
        "defaultRequest": {"cpu": "250m"},
        "min": {"cpu": "100m"},
        "max": {"cpu": "2"},
        "maxLimitRequestRatio": {"cpu": "4"},
    },
    {"type": "Pod", "max": {"cpu": "3"}},
    {"type": "PersistentVolumeClaim", "min": {"storage": "1Gi"}, "max": {"storage": "2Gi"}},
]
GROW = {"spec": {"resources": {"requests": {"storage": "2Gi"}}}}
BIND = {"status": {"phase": "Bound"}}
SIGNER = f"{NS}.example.com/signer"
APPROVE = {"status": {"conditions": [{"type": "Approved", "status": "True"}]}}
AUTHORITY = Authority.create("test").certificate_pem.decode()
FAIL = {
    "status": {
        "conditions": [*APPROVE["status"]["conditions"], {"type": "Failed", "status": "True"}]
    }
}
BUNDLE = manifest(
    "certificates.k8s.io/v1beta1",
    "ClusterTrustBundle",
    f"{NS}.example.com:signer:a",
    spec={"signerName": SIGNER, "trustBundle": AUTHORITY},
)
BIG = container(resources={"limits": {"cpu": "2"}})


def signer_right(verb, name):
    return grant("alice", [verb], ["signers"], name=verb, resourceNames=[name])


CASES = {
    "NamespaceLifecycle": [
        Request("POST", "/api/v1/namespaces/nowhere/configmaps", config_map("a"), exact=True),
        Delete(manifest("v1", "Namespace", "kube-public"), exact=True),
        Create(config_map("a")),
        Delete(NAMESPACE, setup=True),
        Create(config_map("b"), exact=True),
        Patch(config_map("a"), {"data": {"a": "b"}}),
        Delete(config_map("a")),
    ],
    "ServiceAccount": [
        Create(pod(), exact=True),
        ACCOUNT,
        Create(pod("a", initContainers=[container("init")])),
        Create(pod("b", automountServiceAccountToken=False)),
        Create(
            pod(
                "c",
                container(volumeMounts=[{"name": "v", "mountPath": TOKEN_PATH}]),
                volumes=secret_volume("s"),
            )
        ),
        account("quiet", automountServiceAccountToken=False, imagePullSecrets=[{"name": "pull"}]),
        Create(pod("d", serviceAccountName="quiet")),
        account(
            "strict",
            secrets=[{"name": "mine"}],
            metadata={"annotations": {"kubernetes.io/enforce-mountable-secrets": "true"}},
        ),
        Create(pod("e", serviceAccountName="strict", volumes=secret_volume("mine"))),
        Create(pod("f", serviceAccountName="strict", volumes=secret_volume("other"))),
        Create(pod("f", serviceAccountName="strict", imagePullSecrets=[{"name": "mine"}])),
        Create(pod("g", metadata=MIRROR, nodeName="n")),
        Create(pod("h", metadata=MIRROR, nodeName="n", serviceAccountName="default")),
        Create(pod("h", metadata=MIRROR, nodeName="n", volumes=secret_volume("s"))),
    ],
    "Priority": [
        ACCOUNT,
        Create(pod(priorityClassName="none"), exact=True),
        Create(pod(priority=5)),
        Create(pod(preemptionPolicy="Never")),
        Create(pod("a", priorityClassName="system-node-critical")),
        Edit(pod("a"), lambda live: live["spec"].pop("priority")),
        Create(PRIORITY),
        settle(pod("b"), has("priority")),
        Create(pod("b")),
        Create(PRIORITY | {"metadata": {"name": f"{NS}-second"}}),
        Delete(PRIORITY, setup=True),
        settle(pod("c"), lacks("priority")),
    ],
    "DefaultTolerationSeconds": [
        ACCOUNT,
        Create(pod("a", tolerations=[{"operator": "Exists"}])),
        Create(
            pod("b", tolerations=[{"key": "node.kubernetes.io/not-ready", "operator": "Exists"}])
        ),
        Create(pod("c", tolerations=[{"operator": "Exists", "effect": "NoSchedule"}])),
    ],
    "LimitRanger": [
        ACCOUNT,
        Create(manifest("v1", "LimitRange", "a", spec={"limits": LIMITS}), setup=True),
        Create(pod("a", initContainers=[container("init")])),
        Create(sized("b", {"cpu": "50m"}, {"cpu": "100m"}), exact=True),
        Create(sized("b", {"cpu": "1"}, {"cpu": "2500m"}), exact=True),
        Create(sized("b", {"cpu": "100m"}, {"cpu": "1"}), exact=True),
        Create(pod("b", BIG, BIG | {"name": "two"}), exact=True),
        *(Create(claim("a", size), exact=True) for size in ("1Mi", "3Gi", "1Gi")),
    ],
    "TaintNodesByCondition": [
        Create(
            manifest("v1", "Node", NS, spec={"taints": [{"key": "a", "effect": "NoSchedule"}]}),
            **DRY,
        ),
    ],
    "RuntimeClass": [
        ACCOUNT,
        Create(pod(runtimeClassName="none"), exact=True),
        Create(pod(overhead={"cpu": "1"})),
        Create(RUNTIME, setup=True),
        Create(pod("a", runtimeClassName=NS, tolerations=[{"key": "k", "value": "v"}])),
        Create(pod("b", runtimeClassName=NS, overhead={"cpu": "1"})),
        Create(pod("b", runtimeClassName=NS, nodeSelector={"a": "c"})),
    ],
    "storage": [
        Create(claim("plain")),
        Patch(claim("plain"), BIND, subresource="status", setup=True),
        Patch(claim("plain"), GROW),
        Create(STORAGE, setup=True),
        settle(claim("a"), has("storageClassName")),
        Create(claim("a")),
        Create(claim("b", storageClassName="")),
        Patch(claim("a"), BIND, subresource="status", setup=True),
        Patch(claim("a"), GROW),
        Delete(STORAGE, setup=True),
        settle(claim("c"), lacks("storageClassName")),
        Create(
            manifest(
                "storage.k8s.io/v1",
                "VolumeAttributesClass",
                NS,
                driverName="d",
                parameters={"a": "b"},
            ),
            **DRY,
        ),
    ],
    "DefaultIngressClass": [
        Create(INGRESS, **DRY),
        Create(INGRESS_CLASS, setup=True),
        Create(INGRESS, **DRY, until=has("ingressClassName")),
        Delete(INGRESS_CLASS, setup=True),
    ],
    "certificates": [
        Create(csr("kubernetes.io/kube-apiserver-client", "a", "system:masters"), exact=True),
        Create(csr("kubernetes.io/kube-apiserver-client", "a", "others"), **DRY),
        Create(csr(SIGNER), setup=True),
        *grant("alice", ["patch", "create"], ["*"], ["certificates.k8s.io"]),
        Patch(csr(SIGNER), {}, user="alice", until=accepted, setup=True),
        Patch(csr(SIGNER), APPROVE, subresource="approval", user="alice", exact=True),
        *signer_right("approve", SIGNER),
        Patch(csr(SIGNER), APPROVE, subresource="approval", user="alice", until=accepted),
        Patch(csr(SIGNER), FAIL, subresource="status", user="alice", exact=True),
        *signer_right("sign", f"{NS}.example.com/*"),
        Patch(csr(SIGNER), FAIL, subresource="status", user="alice", until=accepted),
        Create(BUNDLE, user="alice", until=refused),
        *signer_right("attest", SIGNER),
        Create(BUNDLE, user="alice", until=accepted),
    ],
}


@pytest.mark.parametrize("steps", CASES.values(), ids=list(CASES))
def test_plugin(steps, usual):
    assert usual.kubestage.play(steps) == usual.reference.play(steps)
