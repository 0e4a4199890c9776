"""Lists of a collection that is large enough to be indexed, and replies made from stored bytes."""

from concurrent.futures import ThreadPoolExecutor

from kubestage import codec
from tests.harness import config_map

MERGE = "application/merge-patch+json"
PROTOBUF = {"Accept": codec.PROTOBUF}


def test_selectors_follow_changes_through_more_labels_than_there_are_indexes(kubestage):
    maps = f"/api/v1/namespaces/{kubestage.namespace()}/configmaps"
    labels = {f"m{n:03}": {f"by{d}": str(n % d) for d in range(5, 16)} for n in range(520)}

    def create(name):
        kubestage.request("POST", maps, {"metadata": {"name": name, "labels": labels[name]}}).ok()

    def check():
        for key in (f"by{d}" for d in range(5, 16)):
            listed = kubestage.request("GET", maps, params={"labelSelector": f"{key}=1,by5!=2"})
            assert [each["metadata"]["name"] for each in listed.ok()["items"]] == [
                name
                for name, own in sorted(labels.items())
                if own.get(key) == "1" and own["by5"] != "2"
            ]

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(create, labels))
    check()
    labels["a"] = dict(labels.pop("m001"))
    create("a")
    kubestage.request("DELETE", f"{maps}/m001").ok()
    for name, change in (("m016", {"by15": None}), ("m003", {"by15": "1", "by14": "1"})):
        patch = {"metadata": {"labels": change}}
        patched = kubestage.request("PATCH", f"{maps}/{name}", patch, content_type=MERGE).ok()
        labels[name] = patched["metadata"]["labels"]
    check()
    assert kubestage.request("DELETE", maps).code == 200


def test_an_object_that_was_read_as_protobuf_is_still_the_same_object(kubestage):
    namespace = kubestage.namespace()
    made = kubestage.create(config_map("a", data="x"), namespace)
    path, since = kubestage.path(made), made["metadata"]["resourceVersion"]
    assert codec.from_protobuf(kubestage.request("GET", path, headers=PROTOBUF).content) == made
    assert kubestage.request("PUT", path, made).ok() == made
    kubestage.request("DELETE", path).ok()
    asked = {"watch": "true", "resourceVersion": since, "timeoutSeconds": 1}
    events = kubestage.request("GET", path.removesuffix("/a"), headers=PROTOBUF, params=asked)
    deleted = codec.from_protobuf(events.content[events.content.index(b"k8s\0") :])
    assert int(deleted["metadata"]["resourceVersion"]) > int(since)
    assert deleted["data"] == made["data"]
