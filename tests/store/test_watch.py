"""Watches, beside the reference."""

import json

import pytest

from kubestage import codec
from tests.harness import (
    NS,
    Create,
    Delete,
    Earlier,
    List,
    Patch,
    Update,
    Watch,
    start_kubestage,
    start_reference,
)
from tests.store.objects import MAPS, cm

A = cm("a")
CHANGES = [Create(A), Patch(A, {"data": {"k": "v"}}), Update(cm("a", {"k": "v"})), Delete(A)]
STREAMING = {
    "sendInitialEvents": "true",
    "resourceVersionMatch": "NotOlderThan",
    "allowWatchBookmarks": "true",
}
SECRET = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": {"k": "dg=="}}
TABLE = "application/json;as=Table;g=meta.k8s.io;v=v1"
METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"


def label(value):
    return Patch(A, {"metadata": {"labels": {"x": value}}})


def since(step):
    return {"resourceVersion": Earlier(step, "metadata", "resourceVersion")}


CASES = {
    "live": [Watch(A, CHANGES, events=3, params={"watch": "True"})],
    "starts-with-what-exists": [Create(cm("b")), Watch(A, [Create(A)], events=2)],
    "from-a-revision": [Create(cm("b")), *CHANGES, Watch(A, params=since(0), events=3)],
    "entering-and-leaving-a-selector": [
        Create(A),
        Watch(
            A,
            [label("1"), Patch(A, {"data": {"k": "v"}}), label("2"), label("1"), Delete(A)],
            events=5,
            params={"labelSelector": "x=1"},
        ),
        Watch(A, events=5, params={"labelSelector": "x=1", **since(0)}),
    ],
    "one-name": [
        Watch(
            A, [Create(cm("b")), Create(A)], events=1, params={"fieldSelector": "metadata.name=a"}
        ),
        Watch(f"/api/v1/watch/namespaces/{NS}/configmaps/b", [Delete(cm("b"))], events=2),
    ],
    "streaming-list": [
        Watch(A, params=STREAMING, events=1),
        Create(A),
        Watch(A, [Create(cm("b"))], params=STREAMING, events=3),
        Watch(
            A,
            params=STREAMING | {"labelSelector": "nothing"},
            headers={"Accept": METADATA},
            events=1,
        ),
    ],
    "timeout": [Create(A), Watch(A)],
    "bad-options": [
        Watch(A, params={"sendInitialEvents": "true"}),
        Watch(A, params={"resourceVersionMatch": "NotOlderThan"}),
        Watch(A, params={"labelSelector": "a b"}),
        Watch(A, params={"fieldSelector": "data.k=v"}),
    ],
    "only-the-first-table-has-columns": [
        Watch(A, CHANGES, events=3, headers={"Accept": TABLE}),
        Watch(A, params=since(0), events=2, headers={"Accept": TABLE}),
    ],
    "metadata": [Watch(A, CHANGES, events=3, headers={"Accept": METADATA})],
    "secrets": [Watch(SECRET, [Create(SECRET), Delete(SECRET)], events=2)],
}


@pytest.mark.parametrize("steps", CASES.values(), ids=list(CASES))
def test_watch(steps, kubestage, reference):
    assert kubestage.play(steps) == reference.play(steps)


@pytest.mark.long
def test_a_watch_from_before_the_start_is_gone(tmp_path):
    """On a new etcd either server may hold every revision, and then it replays them."""
    steps = [List(A, setup=True), Watch(A, params={"resourceVersion": "1"}, events=1)]

    def after_a_restart(start):
        with start(tmp_path / start.__name__) as first:
            first.namespace()
        with start(tmp_path / start.__name__) as restarted:
            return restarted.play(steps)

    assert after_a_restart(start_kubestage) == after_a_restart(start_reference)


def test_an_event_too_large_for_nats_arrives(kubestage):
    path = MAPS.replace(NS, kubestage.namespace())
    # Each of these bytes takes six as JSON.
    large = cm("large", {"k": "\x01" * 1_000_000})
    with kubestage.watch(path) as events:
        body = codec.to_protobuf(large)
        kubestage.request("POST", path, body, content_type=codec.PROTOBUF).ok()
        assert next(events)["object"]["data"] == large["data"]


def test_a_watch_that_times_out_ends_with_a_bookmark_that_can_be_resumed(kubestage):
    path = MAPS.replace(NS, kubestage.namespace())
    created = kubestage.request("POST", path, A).ok()
    with kubestage.watch(path, params={"timeoutSeconds": 1, "allowWatchBookmarks": "1"}) as events:
        added, bookmark = events
    revision = bookmark["object"]["metadata"]["resourceVersion"]
    assert (added["type"], bookmark["type"]) == ("ADDED", "BOOKMARK")
    assert int(revision) >= int(created["metadata"]["resourceVersion"])
    kubestage.request("DELETE", f"{path}/a").ok()
    with kubestage.watch(path, params={"resourceVersion": revision}) as events:
        assert next(events)["type"] == "DELETED"


def test_a_watcher_that_does_not_read_is_closed_and_holds_up_no_other(kubestage):
    path, writes = MAPS.replace(NS, kubestage.namespace()), 80
    with (
        kubestage.stream("GET", path, params={"watch": "1"}) as stalled,
        kubestage.watch(path) as events,
    ):
        kubestage.request("POST", path, A).ok()
        next(events)
        for count in range(writes):
            kubestage.request("PUT", f"{path}/a", cm("a", {"k": f"{count:900000}"})).ok()
            assert int(next(events)["object"]["data"]["k"]) == count
        received = [json.loads(line)["object"] for line in stalled.iter_lines()][1:]
    assert len(received) < writes
    assert [int(each["data"]["k"]) for each in received] == list(range(len(received)))
