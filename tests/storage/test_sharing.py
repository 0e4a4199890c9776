"""kubestage and the reference on one etcd: one after the other, and both at once."""

import base64
import json
from contextlib import ExitStack

import pytest

from kubestage.local.settings import as_arguments
from kubestage.schema import builtin_resources
from kubestage_registry.storage.backend import prefix_end
from tests.conformance.corpus import load_seeds
from tests.embedded.objects import WIDGETS, widget
from tests.harness import NS, config_map, eventually, manifest, start_kubestage, start_reference
from tests.storage.etcds import read
from tests.storage.keys import IDENTITY, keys, start_plugin, write_configuration

STORED = [each for each in builtin_resources() if each.storage_prefix]
COLLECTIONS = [
    *(f"/apis/{r.group}/{r.version}/{r.plural}".replace("/apis//", "/api/") for r in STORED),
    "/apis/example.com/v1/widgets",
]


def secret(name):
    return manifest("v1", "Secret", name, data={"a": base64.b64encode(b"hunter2").decode()})


def samples(name):
    """One for each provider, for none, and for the second etcd."""
    return [
        secret(name),
        config_map(name, a="hunter2"),
        manifest("v1", "ServiceAccount", name, metadata={"annotations": {"a": "hunter2"}}),
        widget(name, a="hunter2", b=[1.5]),
        manifest("coordination.k8s.io/v1", "Lease", name),
        manifest("v1", "Event", name, involvedObject={"kind": "Pod", "namespace": NS}),
    ]


def placed(obj, namespace):
    return json.loads(json.dumps(obj).replace(NS, namespace))


class Shared:
    def __init__(self, stack, directory, main, events):
        self.main, self.events = main, events
        self._directory = directory
        self._plugin = stack.enter_context(start_plugin())
        self._reference = stack.enter_context(ExitStack())
        self.configure(["old"])
        self.flags = as_arguments(
            {
                **main.tls_flags,
                "etcd-servers": main.urls[0],
                "etcd-prefix": "/moved",
                "etcd-servers-overrides": f"/events#{events.urls[0]}",
                "encryption-provider-config": directory / "keys.yaml",
                "encryption-provider-config-automatic-reload": "true",
                "allow-privileged": "true",
            }
        )

    def configure(self, names):
        rules = {
            "secrets": [self._plugin.provider()],
            "configmaps": [keys("aescbc", *names)],
            "widgets.example.com": [keys("secretbox", "box")],
            "events": [IDENTITY],
            "*.": [keys("aesgcm", "core")],
            "leases.coordination.k8s.io": [IDENTITY],
            "*.*": [keys("aesgcm", "rest")],
        }
        write_configuration(self._directory / "keys.yaml", rules)

    def open_reference(self):
        self.close_reference()
        starting = start_reference(self._directory / "reference", *self.flags)
        self.reference = self._reference.enter_context(starting)

    def close_reference(self):
        self._reference.close()


def fill(server):
    """Stores every seed that is not there yet, with its status, and returns the namespace."""
    namespace = server.namespace()
    server.request("POST", server.path(WIDGETS, named=False), WIDGETS)
    await_widgets(server)
    seeds = [seed.manifest for seed in load_seeds() if seed.resource in STORED]
    for obj in (placed(each, namespace) for each in [*seeds, *samples("sample")]):
        reply = server.request("POST", server.path(obj, namespace, named=False), obj)
        if reply.code < 300 and "status" in obj:
            path = server.path(reply.body) + "/status"
            server.request("PUT", path, reply.body | {"status": obj["status"]})
    return namespace


def await_widgets(server):
    eventually(lambda: server.request("GET", COLLECTIONS[-1]).code == 200)


def everything(server):
    await_widgets(server)
    return {
        (path, item["metadata"].get("namespace"), item["metadata"]["name"]): item
        for path in COLLECTIONS
        for item in server.request("GET", path).ok()["items"]
    }


def differences(one, other):
    return {
        key: (one.get(key), other.get(key)) for key in one | other if one.get(key) != other.get(key)
    }


@pytest.fixture(scope="module")
def shared(tmp_path_factory, tls_etcd, plain_etcd):
    directory = tmp_path_factory.mktemp("shared")
    with ExitStack() as stack:
        shared = Shared(stack, directory, tls_etcd, plain_etcd)
        shared.open_reference()
        shared.first_namespace = fill(shared.reference)
        shared.left_by_reference = everything(shared.reference)
        shared.close_reference()
        starting = start_kubestage(directory / "kubestage", *shared.flags)
        shared.kubestage = stack.enter_context(starting)
        shared.found_by_kubestage = everything(shared.kubestage)
        shared.second_namespace = fill(shared.kubestage)
        shared.left_by_kubestage = everything(shared.kubestage)
        shared.open_reference()
        shared.found_by_reference = everything(shared.reference)
        yield shared


def lasting(objects):
    """Less what a server writes about itself: its lease, its address and its authorities."""
    own = ("apiserver-", "extension-apiserver-authentication")
    return {
        key: obj
        for key, obj in objects.items()
        if not (key[1] == "kube-system" and key[2].startswith(own))
        and key[1:] != ("default", "kubernetes")
    }


def test_kubestage_opens_what_the_reference_left(shared):
    left = lasting(shared.left_by_reference)
    assert set(COLLECTIONS) - {key[0] for key in left} == set()
    assert differences(left, lasting(shared.found_by_kubestage)) == {}


def test_the_reference_opens_what_kubestage_left(shared):
    left = lasting(shared.left_by_kubestage)
    written = {key[0] for key in left if key[1] == shared.second_namespace}
    assert written == {key[0] for key in left if key[1] == shared.first_namespace}
    assert differences(left, lasting(shared.found_by_reference)) == {}


async def test_both_store_the_same_keys_under_the_same_providers(shared):
    expected = {
        "secrets": b"k8s:enc:kms:v2:vault:",
        "configmaps": b"k8s:enc:aescbc:v1:old:",
        "serviceaccounts": b"k8s:enc:aesgcm:v1:core:",
        "example.com/widgets": b"k8s:enc:secretbox:v1:box:",
        "leases": b"k8s\0",
    }
    async with shared.main.backend() as main, shared.events.backend() as events:
        for namespace in (shared.first_namespace, shared.second_namespace):
            for folder, prefix in expected.items():
                stored = (await read(main, f"/moved/{folder}/{namespace}/sample")).value
                assert stored.startswith(prefix) and b"hunter2" not in stored
            assert await read(events, f"/moved/events/{namespace}/sample")
            assert not await read(main, f"/moved/events/{namespace}/sample")
        assert not (await main.range("/registry/", prefix_end("/registry/"), 0, 1)).records


@pytest.mark.parametrize("sample", samples("watched"), ids=lambda obj: obj["kind"])
def test_each_one_s_watches_see_the_other_s_writes(shared, sample):
    servers = (shared.kubestage, shared.reference)
    for writer, watcher in (servers, servers[::-1]):
        namespace = writer.namespace()
        path = writer.path(sample, namespace)
        collection = path.rpartition("/")[0]
        since = watcher.request("GET", collection).ok()["metadata"]["resourceVersion"]
        with watcher.watch(collection, params={"resourceVersion": since}) as events:
            created = writer.create(placed(sample, namespace), namespace)
            assert next(events) == {"type": "ADDED", "object": created}
            change = {"metadata": {"labels": {"changed": "yes"}}}
            merge = "application/merge-patch+json"
            changed = writer.request("PATCH", path, change, content_type=merge).ok()
            assert next(events) == {"type": "MODIFIED", "object": changed}
            assert watcher.request("PUT", path, created).code == 409
            writer.request("DELETE", path).ok()
            assert next(events)["type"] == "DELETED"


def test_services_of_the_two_never_share_an_address_or_a_port(shared):
    namespace = shared.kubestage.namespace()
    service = manifest("v1", "Service", spec={"type": "NodePort", "ports": [{"port": 80}]})
    service["metadata"]["generateName"] = "both-"
    servers = (shared.kubestage, shared.reference)
    for first, second in (servers, servers[::-1]):
        made = first.create(service, namespace)["spec"]
        for taken in ({"clusterIP": made["clusterIP"]}, {"ports": made["ports"]}):
            clash = service | {"spec": service["spec"] | taken}
            assert (
                second.request("POST", second.path(clash, namespace, named=False), clash).code
                == 422
            )


async def test_a_rewrite_moves_an_object_to_a_reloaded_key(shared):
    server = shared.kubestage
    namespace = server.namespace()
    before = server.create(config_map("a", a="1"), namespace)
    assert server.request("PUT", server.path(before), before).ok() == before
    shared.configure(["new", "old"])
    try:
        eventually(lambda: server.request("PUT", server.path(before), before).ok() != before)
        async with shared.main.backend() as main:
            stored = await read(main, f"/moved/configmaps/{namespace}/a")
        assert stored.value.startswith(b"k8s:enc:aescbc:v1:new:")
    finally:
        shared.configure(["old", "new"])
