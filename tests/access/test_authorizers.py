"""Node, ABAC, Webhook, AlwaysAllow and AlwaysDeny, alone and in chains."""

import json
from itertools import product

import pytest

from tests.access.asking import REVIEWS, agreed, decision, pod
from tests.access.outside import ACCESS_ANSWERS
from tests.access.settings import authorization
from tests.harness import eventually, manifest

VERBS = ("get", "list", "watch", "create", "update", "patch", "delete", "deletecollection")
NAMED_BY_POD = {
    "secrets": "pull env env-from volume projected csi of-pv for-controller of-mirror other",
    "configmaps": "env env-from volume projected other",
    "persistentvolumeclaims": "claim p-scratch other",
    "serviceaccounts": "robot other",
    "pods": "p mirror other",
}


def node_objects(namespace, node):
    def reference(name):
        return {"name": name, "namespace": namespace}

    storage = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1"}}}
    container = {
        "name": "init",
        "image": "i",
        "envFrom": [{key: {"name": "env-from"}} for key in ("secretRef", "configMapRef")],
        "env": [
            {"name": key, "valueFrom": {key: {"name": "env", "key": "k"}}}
            for key in ("secretKeyRef", "configMapKeyRef")
        ],
    }
    projected = [{key: {"name": "projected"}} for key in ("secret", "configMap")]
    volumes = {
        "a": {"secret": {"secretName": "volume"}},
        "b": {"configMap": {"name": "volume"}},
        "c": {"projected": {"sources": projected}},
        "d": {"csi": {"driver": "d", "nodePublishSecretRef": {"name": "csi"}}},
        "e": {"persistentVolumeClaim": {"claimName": "claim"}},
        "scratch": {"ephemeral": {"volumeClaimTemplate": {"spec": storage}}},
    }
    csi = {
        "driver": "d",
        "volumeHandle": "h",
        "nodeStageSecretRef": reference("of-pv"),
        "controllerPublishSecretRef": reference("for-controller"),
    }
    volume = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1"}, "csi": csi}
    attachment = {"attacher": "a", "nodeName": node, "source": {"persistentVolumeName": "v"}}
    pool = {"name": "p", "generation": 1, "resourceSliceCount": 1}
    mirror = pod("mirror", nodeName=node)
    mirror["metadata"]["annotations"] = {"kubernetes.io/config.mirror": "m"}
    return [
        manifest("v1", "ServiceAccount", "robot"),
        manifest("v1", "ServiceAccount", "default"),
        manifest("v1", "PersistentVolume", node, spec=volume | {"claimRef": reference("claim")}),
        manifest("storage.k8s.io/v1", "VolumeAttachment", node, spec=attachment),
        manifest(
            "resource.k8s.io/v1",
            "ResourceSlice",
            node,
            spec={"driver": "d.example", "nodeName": node, "pool": pool},
        ),
        mirror,
        pod(
            "p",
            nodeName=node,
            serviceAccountName="robot",
            imagePullSecrets=[{"name": "pull"}],
            initContainers=[container],
            volumes=[{"name": name, **source} for name, source in volumes.items()],
            resourceClaims=[{"name": "c", "resourceClaimName": "claim"}],
        ),
    ]


def node_questions(namespace, node):
    for resource, names in NAMED_BY_POD.items():
        for name in names.split():
            yield {"verb": "get", "resource": resource, "namespace": namespace, "name": name}
    for group, resource, home, name in (
        ("", "secrets", namespace, "pull"),
        ("", "secrets", "", "pull"),
        ("", "persistentvolumeclaims/status", namespace, "claim"),
        ("", "serviceaccounts/token", namespace, "robot"),
        ("", "pods", namespace, "p"),
        ("", "pods/status", namespace, "other"),
        ("", "pods/eviction", namespace, "other"),
        ("", "pods/exec", namespace, "p"),
        ("", "persistentvolumes", "", node),
        ("", "nodes", "", node),
        ("", "nodes", "", "other"),
        ("", "nodes/status", "", "other"),
        ("", "services", "", ""),
        ("", "events", namespace, ""),
        ("coordination.k8s.io", "leases", "kube-node-lease", node),
        ("coordination.k8s.io", "leases", "kube-node-lease", "other"),
        ("coordination.k8s.io", "leases", namespace, node),
        ("storage.k8s.io", "csinodes", "", "other"),
        ("storage.k8s.io", "volumeattachments", "", node),
        ("resource.k8s.io", "resourceclaims", namespace, "claim"),
        ("resource.k8s.io", "resourceslices", "", node),
    ):
        resource, _, part = resource.partition("/")
        target = {"group": group, "resource": resource, "subresource": part, "namespace": home}
        yield from ({"verb": verb, "name": name, **target} for verb in VERBS)
    for (group, resource), on in product(
        (("", "pods"), ("resource.k8s.io", "resourceslices")), (f"={node}", f"!={node}", "=other")
    ):
        selector = {"rawSelector": f"a=b,spec.nodeName{on}"}
        yield {"verb": "list", "group": group, "resource": resource, "fieldSelector": selector}


def test_node(kubestage, reference):
    def allowed(server):
        namespace = node = server.namespace()

        def may(question, node=node, groups=("system:nodes",)):
            return decision(server, f"system:node:{node}", groups, **question)["allowed"]

        made = [server.create(each, namespace) for each in node_objects(namespace, node)]
        secret = {"verb": "get", "resource": "secrets", "namespace": namespace, "name": "of-pv"}
        own = {"verb": "get", "name": node}
        attachment = own | {"group": "storage.k8s.io", "resource": "volumeattachments"}
        devices = own | {"group": "resource.k8s.io", "resource": "resourceslices"}
        # The reference learns of each kind by itself.
        eventually(lambda: all(map(may, (secret, attachment, devices))))
        assert not (may(secret, node="other") or may(secret, groups=()) or may(secret, node=""))
        questions = filter(may, node_questions(namespace, node))
        answers = [json.dumps(each).replace(namespace, "$NS") for each in questions]
        for each in made[2:]:
            server.request("DELETE", server.path(each), {"gracePeriodSeconds": 0}).ok()
        eventually(lambda: not may(secret))
        return answers

    assert len(agreed((kubestage, reference), allowed)) > 50


def test_abac(flagged):
    subjects = [("ann", []), ("ann", ["ops"]), ("x", ["system:authenticated"]), ("old", [])]
    targets = [
        {"resource": "pods", "namespace": "prod"},
        {"resource": "secrets", "group": "other"},
        {"resource": "deployments", "group": "apps", "namespace": "prod"},
        {"resource": "deployments", "group": "apps"},
        *({"path": path} for path in ("/logs/a", "/logs", "/everyone")),
    ]
    questions = list(product([*subjects, ("older", [])], ("get", "create"), targets))
    answers = agreed(
        flagged, lambda s: [decision(s, *who, verb=v, **target) for who, v, target in questions]
    )
    assert 10 < sum(each["allowed"] for each in answers) < 30


def test_rules_review_across_a_chain(flagged):
    def rules(server):
        headers = [("Impersonate-User", "ann"), ("Impersonate-Group", "ops")]
        body = {"spec": {"namespace": "prod"}}
        reply = server.request("POST", f"{REVIEWS}/selfsubjectrulesreviews", body, headers=headers)
        status = reply.ok()["status"]
        listed = status.pop("resourceRules") + status.pop("nonResourceRules")
        return status, sorted(json.dumps(each, sort_keys=True) for each in listed)

    assert agreed(flagged, rules)[0]["incomplete"]


def without_prose(status):
    return status | {"evaluationError": "evaluationError" in status}


@pytest.mark.parametrize("name", [*ACCESS_ANSWERS, "hook-broken", "other"])
def test_webhook(flagged, name):
    agreed(flagged, lambda s: without_prose(decision(s, "u", verb="get", resource="r", name=name)))
    path = f"/api/v1/namespaces/{name}"
    agreed(flagged, lambda s: s.request("GET", path, user="bob").code)


def test_what_the_webhook_is_sent(flagged, outside):
    def sent(server):
        params = {"labelSelector": "b,a in (x,y),c>1", "fieldSelector": "metadata.name!=n"}
        for _ in range(2):
            server.request("GET", "/api/v1/namespaces/sent/pods", user="bob", params=params)
        bodies = outside.bodies("authorize", server.name)
        return [(e["apiVersion"], e["spec"]) for e in bodies if '"sent"' in json.dumps(e)]

    assert len(agreed(flagged, sent)) == 1


@pytest.mark.parametrize(
    ("name", "namespace", "groups", "allowed"),
    [
        ("hook-denied", "guarded", [], False),
        ("hook-denied", "guarded", ["exempt"], True),
        ("hook-denied", "other", [], True),
        ("hook-broken", "guarded", [], False),
        ("other", "guarded", [], True),
    ],
)
def test_chain_from_file(structured, name, namespace, groups, allowed):
    asked = {"verb": "get", "resource": "r", "name": name, "namespace": namespace}
    status = agreed(structured, lambda s: without_prose(decision(s, "u", groups, **asked)))
    assert status["allowed"] == allowed


def test_chain_reloads(structured, outside):
    server = structured.kubestage
    asked = {"verb": "get", "resource": "r", "name": "hook-broken", "namespace": "guarded"}
    for policy, allowed in (("NoOpinion", True), ("Deny", False)):
        config = authorization(outside.kubeconfig("authorize", "reloaded"), policy)
        (server.directory.parent / "authz-kubestage.json").write_text(json.dumps(config))
        eventually(lambda wanted=allowed: decision(server, "u", **asked)["allowed"] == wanted)
