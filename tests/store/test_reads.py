"""Lists, selectors, pages, revisions and encodings, beside the reference."""

import pytest

from kubestage import codec
from tests.harness import NS, Create, Delete, Earlier, Get, List, Patch, Request
from tests.store.objects import MAPS, cm

A = cm("a")
SOME = [
    Create(cm("a", labels={"tier": "web", "n": "1"})),
    Create(cm("b", labels={"tier": "db", "n": "2"})),
    Create(cm("c", labels={"tier": ""})),
    Create(cm("d")),
]
FIRST_REVISION = Earlier(0, "metadata", "resourceVersion")
LABELS = [
    *("tier=web", "tier==web", "tier!=web", "tier", "!tier", "tier=", " tier = web , n "),
    *("tier in (web,db)", "tier notin (web)", "tier in ()", "tier in (web,)", "n>1", "n<2", " "),
    *("tier in web", "tier=a=b", "a b", ",", "tier,", "n>x", "tier=-", "bad/key/x=1", "!tier=a"),
]
FIELDS = [
    *("metadata.name=a", "metadata.name!=a", "metadata.name==b,metadata.name!=c", ","),
    *(f"metadata.namespace={NS}", r"metadata.name=a\,b", "data.k=v", "metadata.name", "a=b=c"),
]


def names(body):
    return [item["metadata"]["name"] for item in body["items"]], sorted(body["metadata"])


def listing(**params):
    return List(A, params=params)


def accepting(accept, step=Get, **params):
    return step(A, headers={"Accept": accept}, params=params)


def shaped(shape, version="v1", media_type="application/json"):
    return f"{media_type};as={shape};g=meta.k8s.io;v={version}"


CASES = {
    "empty": [List(A), listing(limit="1")],
    "labels": [*SOME, *(List(A, params={"labelSelector": each}, only=names) for each in LABELS)],
    "fields": [*SOME, *(List(A, params={"fieldSelector": each}, only=names) for each in FIELDS)],
    "later-pages-show-the-first-pages-revision": [
        *SOME,
        listing(limit="1"),
        Delete(cm("b")),
        Create(cm("bb")),
        Patch(cm("c"), {"data": {"k": "v"}}),
        listing(limit="2", **{"continue": Earlier(4, "metadata", "continue")}),
        listing(limit="2", **{"continue": Earlier(8, "metadata", "continue")}),
        listing(limit="4"),
        listing(limit="1", labelSelector="tier"),
        listing(resourceVersion=FIRST_REVISION, **{"continue": Earlier(4, "metadata", "continue")}),
        listing(**{"continue": "nonsense"}),
        listing(limit="many"),
    ],
    "revisions": [
        *SOME,
        List(A),
        listing(resourceVersion="0", limit="1"),
        listing(resourceVersion=FIRST_REVISION),
        listing(resourceVersion=FIRST_REVISION, limit="10"),
        listing(resourceVersion=FIRST_REVISION, resourceVersionMatch="Exact"),
        listing(resourceVersion=FIRST_REVISION, resourceVersionMatch="NotOlderThan"),
        listing(resourceVersionMatch="Exact"),
        listing(resourceVersion="0", resourceVersionMatch="Exact"),
        listing(resourceVersion="1", resourceVersionMatch="Newest"),
        listing(sendInitialEvents="true"),
        Get(A, params={"resourceVersion": FIRST_REVISION}),
    ],
    "a-revision-from-the-future": [
        List(A, params={"resourceVersion": "9999999999"}, reply_headers=["retry-after"])
    ],
    "shapes": [
        *SOME[:2],
        accepting(shaped("Table")),
        accepting(shaped("Table", "v1beta1"), List),
        accepting(shaped("Table"), List, includeObject="Object", limit="1"),
        accepting(shaped("Table"), List, includeObject="None"),
        accepting(shaped("Table"), includeObject="Some"),
        accepting(shaped("Table"), List, labelSelector="nothing"),
        accepting(shaped("PartialObjectMetadata")),
        accepting(shaped("PartialObjectMetadataList"), List),
        accepting(shaped("PartialObjectMetadataList")),
        accepting(shaped("PartialObjectMetadata"), List),
        accepting(shaped("Table", "v9") + ",application/json"),
        accepting(shaped("Table", "v9")),
        accepting("text/html"),
        accepting("text/html,*/*;q=0.1"),
    ],
    "bodies": [
        Request("POST", MAPS, {"metadata": {"name": "untyped"}}, content_type=None),
        Request("POST", MAPS, "metadata: {name: yaml}", content_type="application/yaml"),
        Request("POST", MAPS, A, content_type="text/plain"),
        Request("POST", MAPS, A | {"kind": "Secret"}),
        Request("POST", MAPS, A | {"apiVersion": "v2"}),
        Request("POST", MAPS, A | {"data": ["a"]}),
        Request("POST", MAPS, "[]"),
        Request("POST", MAPS, '{"metadata":'),
        Request("POST", MAPS, b"k8s\0\xff\xff", content_type=codec.PROTOBUF),
        List(A, only=names),
    ],
    "field-validation": [
        Create(cm("a") | {"dta": {}}),
        Create(cm("b") | {"dta": {}}, params={"fieldValidation": "Strict"}),
        Create(cm("c") | {"dta": {}}, params={"fieldValidation": "Ignore"}),
        Request("POST", MAPS, '{"metadata":{"name":"x","name":"d"}}'),
        Patch(A, {"dta": 1}),
        Patch(A, {"dta": 1}, params={"fieldValidation": "Strict"}),
        Patch(A, {"data": 1}),
    ],
}


@pytest.mark.parametrize("steps", CASES.values(), ids=list(CASES))
def test_read(steps, kubestage, reference):
    assert kubestage.play(steps) == reference.play(steps)


@pytest.mark.parametrize("media_type", [codec.YAML, codec.PROTOBUF])
def test_every_encoding_carries_the_same_objects(kubestage, media_type):
    path = MAPS.replace(NS, kubestage.namespace())
    sent = {"headers": {"Accept": media_type}, "content_type": media_type}

    def exchange(method, suffix="", obj=None):
        reply = kubestage.request(
            method, path + suffix, obj and codec.encode(obj, media_type), **sent
        )
        assert reply.headers["content-type"] == media_type
        return codec.parse(reply.content, media_type).value

    created = exchange("POST", obj=cm("a", data={"k": "on"}))
    assert created == exchange("GET", "/a") == kubestage.request("GET", f"{path}/a").ok()
    assert exchange("GET")["items"] == kubestage.request("GET", path).ok()["items"]
    options = {"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": {"uid": "other"}}
    assert exchange("DELETE", "/a", options)["reason"] == "Conflict"
    assert exchange("DELETE", "/a")["status"] == "Success"


def test_pretty_replies_are_indented_as_the_references_are(kubestage, reference):
    def lines(server):
        path = MAPS.replace(NS, server.namespace())
        server.request("POST", path, cm("a", data={"k": "v"})).ok()
        replies = (server.request("GET", each + "?pretty=true") for each in (path, f"{path}/a"))
        return [line.partition(b'":')[0] for each in replies for line in each.content.splitlines()]

    assert lines(kubestage) == lines(reference)
