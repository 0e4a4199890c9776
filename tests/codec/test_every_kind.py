"""Generated objects are put in the reference's etcd as protobuf, and read through its API."""

import base64
from random import Random

import httpx
import orjson
import pytest

from kubestage import codec, schema
from kubestage.codec import JSON, PROTOBUF, YAML
from kubestage.codec.envelope import stamped
from kubestage.codec.framing import list_chunks
from tests.codec.generated import generate
from tests.harness import start_reference

OBJECTS_OF_A_KIND = 6
# The reference keeps these two as JSON.
STORED = [
    resource
    for resource in schema.all_resources()
    if resource.storage_kind == resource.gvk
    and resource.plural not in ("customresourcedefinitions", "apiservices")
]
# Reading gives these a value that depends on others.
DERIVED = {"serviceAccount", "clusterIP", "clusterIPs", "podCIDR", "podCIDRs"}
DERIVED |= {"podIP", "podIPs", "ipFamilies", "ipFamilyPolicy", "internalTrafficPolicy"}
DERIVED |= {"sessionAffinityConfig", "terminationGracePeriodSeconds"}
# Reading merges one into `data`, and puts an apiVersion, which protobuf drops, in the other.
NEVER_GENERATED = ("stringData", "volumeClaimTemplates")


@pytest.fixture(scope="module")
def scratch_reference(tmp_path_factory):
    """Its own server, which acts on none of the nonsense that it is given."""
    flags = (
        "--runtime-config=api/all=true",
        "--feature-gates=AllAlpha=true,AllBeta=true",
        "--watch-cache=false",
        "--enable-priority-and-fairness=false",
        "--authorization-mode=AlwaysAllow",
        "--disable-admission-plugins=MutatingAdmissionWebhook,ValidatingAdmissionWebhook,"
        "MutatingAdmissionPolicy,ValidatingAdmissionPolicy",
    )
    with (
        start_reference(tmp_path_factory.mktemp("codec"), *flags) as server,
        httpx.Client(base_url=server.etcd_url, trust_env=False) as etcd,
    ):
        yield server, etcd


def generated(resource, number):
    random = Random(f"{resource.gvr}{number}")
    obj = generate(schema.definition_name(resource.gvk), random)
    for name in NEVER_GENERATED:
        for holder in (obj, obj.get("spec") or {}):
            holder.pop(name, None)
    place = {"name": f"n{number}", "namespace": "generated" if resource.namespaced else ""}
    metadata = (obj.get("metadata") or {}) | place | {"resourceVersion": "", "selfLink": ""}
    header = {"apiVersion": resource.gvk.api_version, "kind": resource.kind, "metadata": metadata}
    return codec.conform(obj | header, resource.gvk)


def lost(written, read, path=""):
    """The places at which the reference does not give back a value. It may add defaults."""
    if isinstance(written, dict) and isinstance(read, dict):
        keys = written.keys() - DERIVED
        return [p for key in keys for p in lost(written[key], read.get(key), f"{path}.{key}")]
    if isinstance(written, list) and isinstance(read, list) and len(written) == len(read):
        return [p for pair in zip(written, read, strict=True) for p in lost(*pair, f"{path}[]")]
    return [] if written == read or not written else [(path, written, read)]


@pytest.mark.parametrize("resource", STORED, ids=lambda r: f"{r.gvk.api_version}/{r.plural}")
def test_both_servers_read_and_write_the_same_bytes(resource, scratch_reference):
    server, etcd = scratch_reference
    for number in range(OBJECTS_OF_A_KIND):
        obj = generated(resource, number)
        folder = f"/registry/{resource.storage_prefix}{'/generated' * resource.namespaced}"
        entry = {"key": f"{folder}/n{number}".encode(), "value": codec.to_protobuf(obj)}
        put = {name: base64.b64encode(data).decode() for name, data in entry.items()}
        etcd.post("/v3/kv/put", json=put).raise_for_status()

        theirs = server.request("GET", server.path(obj)).ok()
        wire = server.request("GET", server.path(obj), headers={"Accept": PROTOBUF}).content
        assert lost(obj, theirs) == []
        assert codec.from_protobuf(wire) == theirs
        assert codec.to_protobuf(theirs) == wire
        unstamped = theirs | {"metadata": theirs["metadata"] | {"resourceVersion": ""}}
        revision = theirs["metadata"]["resourceVersion"]
        named = theirs["apiVersion"], theirs["kind"]
        assert stamped(codec.to_protobuf(unstamped), *named, revision) == wire
        # As text, so that the order of keys counts too.
        assert orjson.dumps(codec.from_protobuf(wire)) == orjson.dumps(theirs)
        assert orjson.dumps(codec.conform(theirs, resource.gvk)) == orjson.dumps(theirs)


def test_every_version_survives_every_format():
    for resource in schema.all_resources():
        obj = generated(resource, 0)
        assert codec.conform(obj, resource.gvk) == obj
        for media_type in (JSON, YAML):
            assert codec.parse(codec.encode(obj, media_type), media_type).value == obj
        wire = codec.to_protobuf(obj)
        assert lost(obj, codec.from_protobuf(wire)) == []


@pytest.mark.parametrize("media_type", [JSON, YAML, PROTOBUF])
@pytest.mark.parametrize("count", [0, 1, 700])
def test_a_list_made_of_encoded_items_reads_as_a_whole(media_type, count):
    kind = {"kind": "ConfigMap", "apiVersion": "v1"}
    text = {"a": "kind: x\n\n  indented\n", "b": "z" * 1000}
    items = [{"metadata": {"name": f"n{i}"}, "data": text} for i in range(count)]
    encoded = [codec.encode(i | kind, media_type) for i in items]
    gvk = codec.GroupVersionKind("", "v1", "ConfigMapList")
    chunks = list(list_chunks(gvk, {"resourceVersion": "7"}, encoded, media_type, False))
    assert len(chunks) == (3 if count == 700 else 1)
    assert codec.parse(b"".join(chunks), media_type).value == {
        "kind": "ConfigMapList",
        "apiVersion": "v1",
        "metadata": {"resourceVersion": "7"},
        "items": items,
    }
