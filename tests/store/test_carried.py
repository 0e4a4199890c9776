"""Events reach watchers whole, whether or not they cross NATS with their objects."""

import pytest

from kubestage import codec
from kubestage.codec import JSON, PROTOBUF
from kubestage.codec.wire import read_fields
from kubestage.contracts.registry import RENDER
from tests.harness import eventually, start_kubestage
from tests.harness.metrics import total
from tests.workloads.manifests import pod


@pytest.fixture(scope="module", params=["", "1"], ids=["compiled", "interpreted"])
def server(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("carried")
    with start_kubestage(directory, env={"KUBESTAGE_INTERPRETED": request.param}) as server:
        yield server


def renders(server):
    (registry,) = server.replicas("registry")
    return total(registry["ready_url"], "kubestage_call_duration_seconds_count", method=RENDER.name)


def objects(reply, media_type):
    if media_type == JSON:
        yield from (codec.parse(line.encode(), JSON).value["object"] for line in reply.iter_lines())
    rest = b""
    for data in reply.iter_bytes():
        rest += data
        while len(rest) >= (end := 4 + int.from_bytes(rest[:4])):
            (_, wrapped), rest = list(read_fields(rest[4:end]))[1], rest[end:]
            yield codec.from_protobuf(next(read_fields(wrapped))[1])


@pytest.mark.parametrize("media_type", [PROTOBUF, JSON])
def test_a_watched_encoding_soon_needs_no_call_to_a_registry(server, media_type):
    namespace = server.namespace()
    made = server.create(pod(), namespace)
    path, since = server.path(made), made["metadata"]["resourceVersion"]
    query = {"watch": "true", "resourceVersion": since}
    watching = server.stream(
        "GET", path.rpartition("/")[0], params=query, headers={"Accept": media_type}
    )
    with watching as reply:
        seen, rounds = objects(reply, media_type), iter(range(1000))

        def change():
            patch = {"metadata": {"labels": {"round": str(next(rounds))}}}
            merge = {"Content-Type": "application/merge-patch+json"}
            changed = server.request("PATCH", path, patch, headers=merge).ok()
            assert next(seen) == changed

        def five_changes_need_none():
            before = renders(server)
            for _ in range(5):
                change()
            return renders(server) == before

        eventually(five_changes_need_none)
        # It did ask at first, unless the object's JSON had to be made in any case.
        assert renders(server) or media_type == JSON


def test_a_node_may_read_what_its_pod_needs(server):
    namespace, wanted = server.namespace(), pod()
    wanted["spec"] |= {"nodeName": "node-1", "imagePullSecrets": [{"name": "pull"}]}
    server.create(wanted, namespace)
    codes = [
        server.request("GET", f"/api/v1/namespaces/{namespace}/secrets/{name}", user="node-1").code
        for name in ("pull", "other")
    ]
    assert codes == [404, 403]
