"""Throughput with 1, 2 and 4 replicas of the limiting stage, in containers.

Each replica is capped at a small share of a core, so that four fit beside everything else.
"""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from bench.data import RBAC, bind, grant_user, new_namespace
from bench.figures import check, table
from bench.load import Load, run
from bench.objects import pod
from bench.servers import Subject
from kubestage import codec
from kubestage.codec import JSON
from tests.compose.load import proxied_path
from tests.compose.project import project_on_clean_engine
from tests.harness import config_map, eventually, manifest

_TARGETS = {1: 1.0, 2: 1.7, 4: 3.0}
_IN_FLIGHT_PER_REPLICA = 32
_ROUNDS = 3
_POLICIES = "admissionregistration.k8s.io/v1"
_REVIEWS = "authorization.k8s.io/v1"
_RULES = 5000


def _gets(project: Any) -> Load:
    server = project.server
    created = server.create(pod("web"), new_namespace(server))
    return Load([server.path(created)], 0)


def _posts(path: str, obj: dict[str, Any]) -> Load:
    body = codec.encode(obj, JSON)
    return Load([path], 0, method="POST", body=body, headers={"content-type": JSON})


def _tokens(project: Any) -> Load:
    path = f"/api/v1/namespaces/{new_namespace(project.server)}/serviceaccounts/default/token"
    return _posts(path, {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest"})


def _reviews(project: Any) -> Load:
    """Only the last rule allows it."""
    server, names = project.server, [f"n{number}" for number in range(_RULES)]
    rule = {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}
    rules = [rule | {"resourceNames": [name]} for name in names]
    server.create(manifest(f"{RBAC}/v1", "ClusterRole", "long", rules=rules))
    bind(server, "long", "long", "User", "reviewed")
    asked = {"verb": "get", "resource": "pods", "name": names[-1]}
    review: dict[str, Any] = {"apiVersion": _REVIEWS, "kind": "SubjectAccessReview"}
    review["spec"] = {"user": "reviewed", "resourceAttributes": asked}
    path = f"/apis/{_REVIEWS}/subjectaccessreviews"
    check("the review allows", server.request("POST", path, review).ok()["status"]["allowed"], True)
    return _posts(path, review)


def _costly_policy(project: Any) -> Load:
    """A rule that compares each of a ConfigMap's 20 keys with every other."""
    server = project.server
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}
    expression = "object.data.all(a, object.data.exists_one(b, object.data[a] == object.data[b]))"
    policy = {
        "matchConstraints": {"resourceRules": [rule | {"operations": ["CREATE"]}]},
        "validations": [{"expression": expression}],
    }
    namespace = server.namespace()
    only_there = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}}
    binding = {"policyName": "costly", "validationActions": ["Deny"], "matchResources": only_there}
    server.create(manifest(_POLICIES, "ValidatingAdmissionPolicy", "costly", spec=policy))
    server.create(manifest(_POLICIES, "ValidatingAdmissionPolicyBinding", "costly", spec=binding))
    path = f"/api/v1/namespaces/{namespace}/configmaps?dryRun=All"
    repeated = config_map("a", a="same", b="same")
    eventually(lambda: server.request("POST", path, repeated).code == 422, what="the policy")
    return _posts(path, config_map("a", **{f"k{n}": f"v{n}" for n in range(20)}))


def _creates(project: Any) -> Load:
    return _posts(f"/api/v1/namespaces/{new_namespace(project.server)}/pods", pod())


def _proxied_gets(project: Any) -> Load:
    return Load([proxied_path(project)], 0)


_WORK: dict[str, tuple[str, Callable[[Any], Load]]] = {
    "gateway": ("get a pod", _gets),
    "authn": ("issue a service-account token", _tokens),
    "authz": (f"review access under a role of {_RULES:,} rules", _reviews),
    "admission": ("create under a costly policy", _costly_policy),
    "registry": ("create a pod", _creates),
    "aggregator-proxy": ("get through a node's proxy", _proxied_gets),
}


def _rate(project: Any, load: Load, replicas: int, seconds: float) -> float:
    in_flight = _IN_FLIGHT_PER_REPLICA * replicas
    subject, count = Subject(project.server, {}, 0), 3 * in_flight
    rates = []
    for _ in range(1 + _ROUNDS):
        sized = replace(load, count=count, in_flight=in_flight, connections=replicas)
        rates.append(count / run(subject, sized).seconds)
        count = max(count, round(rates[-1] * seconds))
    # The first round warms the replicas, and sizes the others.
    return statistics.median(rates[1:])


def _rates(project: Any, stage: str, share: float, seconds: float) -> Iterator[float]:
    load = _WORK[stage][1](project)
    for replicas in _TARGETS:
        project.scale(**{stage: replicas})
        ids = [each.id for each in project.containers(stage)]
        project.engine.docker("update", f"--cpus={share}", *ids)
        rate = _rate(project, load, replicas, seconds)
        print(f"{stage}, {replicas}: {rate:,.1f} requests a second", file=sys.stderr)
        yield rate
        project.engine.docker("update", "--cpus=1", *ids)
    project.scale(**{stage: 1})


def main() -> int:
    parser = argparse.ArgumentParser(prog="make bench-replicas", description=__doc__)
    parser.add_argument("--share", type=float, default=0.1, help="of a core, for each replica")
    parser.add_argument("--seconds", type=float, default=10, help="of each round")
    parser.add_argument("--stage", choices=_WORK, action="append", help="only this one")
    arguments = parser.parse_args()
    rows, missed = [], False
    with tempfile.TemporaryDirectory() as folder, project_on_clean_engine(Path(folder)) as project:
        # h2load fails its remaining requests when it is asked to reconnect.
        project.override(OTEL_TRACES_EXPORTER="none", KUBESTAGE_SPREAD_CONNECTIONS="false")
        project.up()
        grant_user(project.server)
        for stage in arguments.stage or _WORK:
            rates = list(_rates(project, stage, arguments.share, arguments.seconds))
            cells = [f"{rates[0]:,.1f}"]
            for rate, target in list(zip(rates, _TARGETS.values(), strict=True))[1:]:
                missed |= (falls_short := rate / rates[0] < target)
                cells.append(f"{rate:,.1f} ({rate / rates[0]:.2f}x{', **missed**' * falls_short})")
            rows.append((stage, _WORK[stage][0], *cells))
    print(table(("Stage", "Requests a second", "1 replica", "2", "4"), *rows))
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
