"""The plugins that are off by default, and settings from the configuration file."""

import json

import pytest

from tests.admission.objects import (
    DRY,
    accepted,
    claim,
    container,
    csr,
    grant,
    mark_namespace,
    owned,
    pod,
    refused,
    service,
    settle,
    sized,
)
from tests.harness import NS, Create, Delete, Earlier, Get, Patch, Request, config_map, manifest

SCHEDULER = "scheduler.alpha.kubernetes.io/"
ELSEWHERE = f"/api/v1/namespaces/{NS}-new/configmaps"
ZONED = manifest(
    "v1",
    "Node",
    NS,
    metadata={
        "labels": {"topology.k8s.io/zone": "z", "topology.kubernetes.io/zone": "y", "a": "b"}
    },
)
KUBELET = {"user": "node-1"}
KUBELET_SIGNER = "kubernetes.io/kube-apiserver-client-kubelet"
RESTRICTED = {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}


def apart(key):
    required = [{"topologyKey": key, "labelSelector": {"matchLabels": {"a": "b"}}}]
    return pod(
        affinity={"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
    )


def node(name="node-1", **labels):
    return manifest("v1", "Node", name, metadata={"labels": labels})


def mirror_pod(name, uid, **spec):
    owner = {"apiVersion": "v1", "kind": "Node", "name": "node-1", "uid": uid, "controller": True}
    metadata = {"annotations": {"kubernetes.io/config.mirror": "x"}, "ownerReferences": [owner]}
    return pod(name, metadata=metadata, **{"nodeName": "node-1"} | spec)


def lease(name, namespace):
    path = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
    return Request("POST", path, manifest("coordination.k8s.io/v1", "Lease", name), **KUBELET)


def token(pod_name, uid, *audiences, **options):
    bound = {"apiVersion": "v1", "kind": "Pod", "name": pod_name, "uid": uid}
    spec = {"boundObjectRef": bound if pod_name else None, "audiences": audiences}
    body = manifest("authentication.k8s.io/v1", "TokenRequest", spec=spec)
    path = f"/api/v1/namespaces/{NS}/serviceaccounts/sa/token"
    return Request("POST", path, body, **KUBELET, only=lambda _: None, **options)


NODE_UID, MINE, THEIRS = (Earlier(step, "metadata", "uid") for step in (2, 3, 4))
PROJECTED = [
    {
        "name": "t",
        "projected": {"sources": [{"serviceAccountToken": {"path": "t", "audience": "vault"}}]},
    }
]
CASES = {
    "namespaces": [
        Request("POST", ELSEWHERE, config_map("a"), **DRY),
        Request("POST", ELSEWHERE, config_map("a")),
        Get(manifest("v1", "Namespace", f"{NS}-new")),
    ],
    "LimitPodHardAntiAffinityTopology": [
        Create(apart("zone")),
        Create(apart("kubernetes.io/hostname")),
    ],
    "AlwaysPullImages": [
        Create(pod("a", container(imagePullPolicy="Never"), initContainers=[container("init")])),
        Patch(pod("a"), {"spec": {"containers": [container(image="app:2")]}}, "strategic"),
    ],
    "ImagePolicyWebhook": [Create(pod("a", container(image="banned:1"))), Create(pod("a"))],
    "PodNodeSelector": [
        mark_namespace(annotations={f"{SCHEDULER}node-selector": "env=test, tier=web"}),
        settle(pod(nodeSelector={"env": "prod"}), refused),
        Create(pod(nodeSelector={"disk": "ssd"})),
    ],
    "PodTolerationRestriction": [
        mark_namespace(
            annotations={
                f"{SCHEDULER}defaultTolerations": json.dumps(
                    [{"key": "a", "operator": "Exists", "effect": "NoSchedule"}]
                ),
                f"{SCHEDULER}tolerationsWhitelist": json.dumps(
                    [
                        {"operator": "Exists", "effect": "NoExecute"},
                        {"key": "a", "operator": "Exists"},
                        {"key": "node.kubernetes.io/memory-pressure", "operator": "Exists"},
                    ]
                ),
            }
        ),
        settle(pod(), lambda reply: len(reply.body["spec"]["tolerations"]) == 3),
        Create(pod("a")),
        Create(sized("b", {"cpu": "1"})),
    ],
    "ExtendedResourceToleration": [Create(sized("a", limits={"example.com/gpu": "1", "cpu": "1"}))],
    "limitedResources": [Create(sized("a", limits={"example.com/scarce": "1"}), exact=True)],
    "DenyServiceExternalIPs": [
        Create(service(externalIPs=["192.0.2.1"]), exact=True),
        Create(service()),
        Patch(service(), {"spec": {"externalIPs": ["192.0.2.1"]}}),
    ],
    "PodTopologyLabels": [
        Create(ZONED, setup=True),
        settle(pod(nodeName=NS), lambda reply: reply.body["metadata"].get("labels")),
        Create(pod("a", nodeName=NS)),
        Create(pod("b"), setup=True),
        Create(
            pod("b"),
            subresource="binding",
            body=manifest("v1", "Binding", "b", target={"name": NS}),
        ),
        Get(pod("b"), only=lambda found: found["metadata"].get("labels")),
    ],
    "OwnerReferencesPermissionEnforcement": [
        *grant("alice", ["create", "patch"], ["configmaps"]),
        Create(owned("a"), user="alice", until=accepted),
        Patch(config_map("a"), owned("a", uid="2"), user="alice"),
        Create(owned("b", blockOwnerDeletion=True), user="alice"),
        *grant("alice", ["update"], ["secrets/finalizers"], name="finalizers"),
        Create(owned("b", blockOwnerDeletion=True), user="alice", until=accepted),
    ],
    "PodSecurity-settings": [
        Create(pod("a", hostPID=True), exact=True),
        *grant("bob", ["create"], ["pods"]),
        Create(pod("a", hostPID=True), user="bob", until=accepted),
        Create(manifest("v1", "Namespace", "exempt", metadata=RESTRICTED)),
        Request("POST", "/api/v1/namespaces/exempt/pods", pod("a", hostPID=True)),
    ],
    "NodeRestriction": [
        *grant("system:node:node-1", ["*"], ["*"], name="node"),
        Create(node(**{"kubernetes.io/os": "linux", "a": "b"}), **KUBELET, until=accepted),
        Create(
            pod("mine", nodeName="node-1", serviceAccountName="sa", volumes=PROJECTED), setup=True
        ),
        Create(pod("theirs", nodeName="node-2", serviceAccountName="sa"), setup=True),
        Create(manifest("v1", "ServiceAccount", "sa"), setup=True),
        Create(node("node-2"), **KUBELET),
        Patch(node(), node(**{"node-role.kubernetes.io/master": ""}), **KUBELET),
        Patch(node(), node(**{"node.kubernetes.io/pool": "a"}), **KUBELET),
        Patch(node(), {"spec": {"taints": None}}, **KUBELET),
        Create(pod("plain", nodeName="node-1"), **KUBELET),
        Create(mirror_pod("m", NODE_UID), **KUBELET, until=accepted),
        Create(mirror_pod("n", "wrong"), **KUBELET),
        Create(mirror_pod("n", NODE_UID, nodeName="node-2"), **KUBELET),
        Create(mirror_pod("n", NODE_UID, imagePullSecrets=[{"name": "s"}]), **KUBELET),
        Create(
            pod(
                "n",
                nodeName="node-1",
                metadata={"annotations": {"kubernetes.io/config.mirror": "x"}},
            ),
            **KUBELET,
        ),
        *(
            Patch(pod(name), change, subresource="status", **KUBELET)
            for name in ("mine", "theirs")
            for change in ({"status": {"message": "a"}}, {"metadata": {"labels": {"a": "b"}}})
        ),
        Patch(pod("mine"), {"metadata": {"labels": {"a": "b"}}}, **KUBELET),
        token("mine", MINE, "vault", until=accepted),
        token("theirs", THEIRS),
        token("", ""),
        Delete(pod("theirs"), **KUBELET),
        Delete(pod("mine"), **KUBELET, only=lambda _: None),
        lease("node-1", "kube-node-lease"),
        lease("node-2", "kube-node-lease"),
        lease("node-1", NS),
        Create(claim(), setup=True),
        Patch(
            claim(), {"status": {"capacity": {"storage": "1Gi"}}}, subresource="status", **KUBELET
        ),
        Patch(claim(), {"status": {"phase": "Bound"}}, subresource="status", **KUBELET),
        Create(csr(KUBELET_SIGNER, "system:node:node-2"), **KUBELET),
        Create(csr(KUBELET_SIGNER, "system:node:node-1"), **KUBELET),
    ],
}


@pytest.mark.parametrize("steps", CASES.values(), ids=list(CASES))
def test_plugin(steps, strict):
    assert strict.kubestage.play(steps) == strict.reference.play(steps)


def test_a_toleration_that_is_not_listed_is_the_callers_mistake(strict):
    listed = json.dumps([{"operator": "Exists", "effect": "NoExecute"}])
    steps = [
        mark_namespace(annotations={f"{SCHEDULER}tolerationsWhitelist": listed}),
        settle(pod(tolerations=[{"key": "b", "operator": "Exists"}]), refused),
    ]
    assert [server.play(steps)[-1]["code"] for server in strict] == [403, 500]


def test_event_rate_limit(strict):
    def flood(server):
        path = f"/api/v1/namespaces/{(namespace := server.namespace())}/events"
        event = {"metadata": {"generateName": "e"}, "involvedObject": {"namespace": namespace}}
        replies = [server.request("POST", path, event) for _ in range(20)]
        return [reply.code for reply in replies[:2]], {
            (r.code, r.body.get("reason")) for r in replies
        }

    expected = ([201, 201], {(201, None), (429, "TooManyRequests")})
    assert flood(strict.kubestage) == flood(strict.reference) == expected
