"""Generated policies and requests get the reference's decision. RBAC_PAIRS says how many."""

import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.access.asking import binding, decision, role, rule
from tests.harness import eventually

PAIRS = int(os.environ.get("RBAC_PAIRS", "300"))
REQUESTS_A_POLICY = 50
VERBS = ["get", "list", "create", "GET", "*"]
GROUPS = ["", "apps", "*"]
RESOURCES = ["pods", "pods/log", "jobs", "*/log", "pods/*", "*"]
NAMES = ["a", "b", "*", ""]
PATHS = ["/a", "/a/", "/a/b", "/a*", "/a/*", "/a/**", "/b", "*"]


class Policy:
    """Roles and bindings for subjects of its own, so that policies do not affect each other."""

    def __init__(self, seed, namespaces):
        self.random, self.namespaces = random.Random(seed), namespaces
        self.names = [f"{namespaces[0]}-{seed}-{index}" for index in range(2)]

    def some(self, values, most=3):
        return self.random.sample(values, self.random.randint(1, most))

    def rule(self, cluster):
        if cluster and self.random.random() < 0.3:
            return {"verbs": self.some(VERBS), "nonResourceURLs": self.some(PATHS)}
        return {
            "verbs": self.some(VERBS),
            "apiGroups": self.some(GROUPS),
            "resources": self.some(RESOURCES),
            "resourceNames": self.some(NAMES) if self.random.random() < 0.3 else [],
        }

    def subject(self, cluster):
        pick = self.random.choice
        subject = {"kind": pick(["User", "Group", "ServiceAccount"]), "name": pick(self.names)}
        if subject["kind"] == "ServiceAccount" and (cluster or pick([True, False])):
            subject["namespace"] = pick(self.namespaces)
        return subject

    def objects(self):
        for name in self.names:
            for namespace in (None, *self.namespaces):
                cluster, prefix = namespace is None, "" if namespace else "Cluster"
                if self.random.random() < 0.85:
                    rules = [self.rule(cluster) for _ in range(self.random.randint(0, 4))]
                    yield role(name, *rules, kind=f"{prefix}Role"), namespace
                kind = "ClusterRole" if cluster else self.random.choice(["Role", "ClusterRole"])
                target = f"{kind}/{self.random.choice(self.names)}"
                subjects = [self.subject(cluster) for _ in range(self.random.randint(0, 3))]
                yield binding(name, target, *subjects, kind=f"{prefix}RoleBinding"), namespace

    def request(self):
        pick = self.random.choice
        account = f"system:serviceaccount:{pick(self.namespaces)}:{pick(self.names)}"
        who = {"user": pick([*self.names, account]), "groups": self.some([*self.names, "x"], 2)}
        if self.random.random() < 0.2:
            return who | {"verb": pick(VERBS), "path": pick([*PATHS, "/ab", ""])}
        return who | {
            "verb": pick(VERBS),
            "group": pick(GROUPS),
            "resource": pick(["pods", "pods", "jobs", "*", "pods/log", "jobs/log"]),
            "subresource": pick(["", "", "log", "status", "*"]),
            "name": pick(NAMES),
            "namespace": pick([*self.namespaces, *self.namespaces, ""]),
        }


def settle(server, name, namespace):
    """The reference learns of each kind in order, so the last of each stands for them all."""
    for prefix, home in (("", namespace), ("Cluster", None)):
        server.create(role(name, rule("get", f"{prefix}marker"), kind=f"{prefix}Role"), home)
        kind = f"{prefix}RoleBinding"
        server.create(binding(name, f"{prefix}Role/{name}", f"User/{name}", kind=kind), home)
        asked = {"verb": "get", "resource": f"{prefix}marker", "namespace": namespace}
        eventually(lambda asked=asked: decision(server, name, **asked)["allowed"])


def decisions(server):
    namespaces = [server.namespace(), server.namespace()]
    policies = [Policy(seed, namespaces) for seed in range(PAIRS // REQUESTS_A_POLICY)]
    objects = [each for policy in policies for each in policy.objects()]
    requests = [policy.request() for policy in policies for _ in range(REQUESTS_A_POLICY)]
    with ThreadPoolExecutor(16) as pool:
        made = list(pool.map(lambda each: server.create(*each), objects))
        settle(server, f"{namespaces[0]}-last", namespaces[0])
        allowed = list(pool.map(lambda each: decision(server, **each)["allowed"], requests))
        cluster_wide = [server.path(each) for each in made if "namespace" not in each["metadata"]]
        list(pool.map(lambda path: server.request("DELETE", path).ok(), cluster_wide))
    return requests, allowed


@pytest.mark.timeout(300 + PAIRS // 10)
def test_decisions_agree(kubestage, reference):
    (requests, ours), (_, theirs) = decisions(kubestage), decisions(reference)
    assert [each for each, a, b in zip(requests, ours, theirs, strict=True) if a != b] == []
    assert len(ours) == PAIRS
    assert 0.1 < sum(theirs) / PAIRS < 0.9
