"""What the real controllers do about a write is in that write's trace."""

import json
from collections import Counter

import pytest

from kubestage.pb.watch_pb2 import Followed
from kubestage_registry.events.lineage import MOST_SPANS, SECONDS, Lineage
from tests.crds.widgets import definition
from tests.harness import config_map, manifest
from tests.harness.traces import trace_of
from tests.tracing.setting import FORCE
from tests.workloads.cluster import running_cluster
from tests.workloads.manifests import job, workload

MERGE = "application/merge-patch+json"
MADE = "create pods by replicaset-controller"
BOUND, STARTED = "create pods/binding by kube-scheduler", "update pods/status by kubelet"


@pytest.fixture(scope="module")
def cluster(unsampled):
    with running_cluster(unsampled):
        yield unsampled


def traced(server, method, path, body=None, **options):
    reply = server.request(method, path, body, headers=FORCE, **options)
    reply.ok()
    return reply.headers["x-trace-id"]


def having(counts):
    return lambda trace: not Counter(counts) - Counter(span.name for span in trace.spans)


def test_a_deployment_is_made_changed_and_deleted(cluster):
    namespace, deployment = cluster.namespace(), workload("Deployment", replicas=3)
    path = cluster.path(deployment, namespace)
    first = traced(cluster, "POST", path.rpartition("/")[0], deployment)
    trace = trace_of(cluster, first, having({MADE: 3, BOUND: 3, STARTED: 3}))
    for span in trace.named(STARTED):
        pod, replica_set, rollout, *request = trace.ancestors(span)
        assert (pod.name, pod.tags["kubestage.object"]) == (MADE, span.tags["kubestage.object"])
        assert replica_set.name == "create replicasets by deployment-controller"
        assert (rollout.name, request[-1].name) == ("rollout", "create deployments")
        assert span.tags["user.name"].startswith("system:node:node-")
        assert rollout.start < replica_set.start < pod.start < span.start
    writes = [span for span in trace.spans if " by " in span.name]
    assert len({span.tags["process.pid"] for span in writes}) == 2
    assert len({span.tags["revision"] for span in writes}) == len(writes)
    stored = cluster.request("GET", f"/api/v1/namespaces/{namespace}/pods").text
    assert first not in stored + cluster.request("GET", path).text

    image = {"template": {"spec": {"containers": [{"name": "main", "image": "example.test/b"}]}}}
    second = traced(cluster, "PATCH", path, {"spec": image}, content_type=MERGE)
    replaced = {MADE: 3, STARTED: 3, "delete pods by replicaset-controller": 3}
    trace_of(cluster, second, having(replaced))
    assert len(trace_of(cluster, first).named(MADE)) == 3

    third = traced(cluster, "DELETE", path)
    trace_of(cluster, third, having({"delete pods by generic-garbage-collector": 3}))


def test_a_job(cluster):
    path = f"/apis/batch/v1/namespaces/{cluster.namespace()}/jobs"
    done = {
        "create pods by job-controller": 1,
        STARTED: 1,
        "update jobs/status by job-controller": 2,
    }
    trace_of(cluster, traced(cluster, "POST", path, job()), having(done))


def widget(server):
    """One that was made by a traced write: the trace's ID, and the object."""
    server.create(definition(group="traced.example.com"))
    obj = manifest("traced.example.com/v1", "Widget", "a", spec={"size": 1})
    path = server.path(obj, server.namespace(), named=False)
    reply = server.request("POST", path, obj, headers=FORCE)
    return reply.headers["x-trace-id"], reply.ok()


def own(server, owner, name, **options):
    reference = {key: owner[key] for key in ("apiVersion", "kind")}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    owned = config_map(name, metadata={"ownerReferences": [reference]})
    return server.create(owned, owner["metadata"]["namespace"], **options)


def test_an_operators_writes_join_until_an_untraced_change_supersedes_them(unsampled):
    trace_id, obj = widget(unsampled)
    own(unsampled, obj, "dry", params={"dryRun": "All"})
    own(unsampled, obj, "first")
    unsampled.create(config_map("unowned"), obj["metadata"]["namespace"])
    trace_of(unsampled, trace_id, having({"create configmaps by admin": 1}))
    path = unsampled.path(obj)
    unsampled.request("PATCH", path, {"spec": {"size": 2}}, content_type=MERGE).ok()
    later = traced(unsampled, "PATCH", path, {"spec": {"size": 3}}, content_type=MERGE)
    trace_of(unsampled, later, having({"rollout": 1}))
    for name in ("second", "third"):
        own(unsampled, obj, name)
    trace_of(unsampled, later, having({"create configmaps by admin": 2}))
    trace = trace_of(unsampled, trace_id)
    assert trace.one("create configmaps by admin").tags["kubestage.object"].endswith("/first")
    assert "size" not in json.dumps(trace.spans)


def test_a_rollout_has_only_so_many_spans(embedded):
    trace_id, obj = widget(embedded)
    path = embedded.path(own(embedded, obj, "busy"))
    for number in range(MOST_SPANS + 20):
        embedded.request("PATCH", path, {"data": {"a": str(number)}}, content_type=MERGE).ok()
    later = traced(embedded, "GET", path)
    trace_of(embedded, later, having({"Registry/Read": 1}))
    trace = trace_of(embedded, trace_id)
    assert trace.one("later writes are left out")
    assert len(trace.named("patch configmaps by admin")) == MOST_SPANS - 2


def news(uid, root, revision=1, traceparent="parent"):
    return Followed(
        uid=uid,
        root_uid=root,
        revision=revision,
        root_revision=revision,
        traceparent=traceparent,
        seconds_left=10 * SECONDS,
    )


def test_a_lineage_is_bounded_in_time_and_in_size():
    lineage = Lineage()
    lineage.learn(news("a", "a"), 0)
    assert lineage.find("pod", ["a"], SECONDS - 1) and not lineage.find("pod", ["a"], SECONDS)
    for number in range(5000):
        lineage.learn(news(f"root-{number}", f"root-{number}"), 1)
    assert len(lineage) == 1000
    for number in range(50_000):
        lineage.learn(news(f"pod-{number}", f"root-{4000 + number // 100}"), 1)
    assert len(lineage) <= 20_000
    lineage.learn(news("b", "b"), 2 * SECONDS)
    assert len(lineage) == 1


def test_news_that_is_overtaken_changes_nothing():
    lineage = Lineage()
    for each in (news("a", "a", 5, "new"), news("a", "a", 3, "old"), news("a", "", 4, "")):
        lineage.learn(each, 0)
    assert lineage.find("a", (), 0).traceparent == "new"
    lineage.learn(news("a", "", 6, ""), 0)
    assert len(lineage) == 0
