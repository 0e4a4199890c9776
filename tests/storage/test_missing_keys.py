"""A registry that lacks a key, or whose KMS plugin hangs, denies nothing and stalls no more."""

import asyncio
import threading
from itertools import islice

import msgspec

from kubestage_registry.encryption.config import KmsSection
from kubestage_registry.encryption.kms import KmsPlugin
from tests.embedded.objects import WIDGETS, widget
from tests.harness import config_map, eventually, manifest
from tests.storage.keys import IDENTITY, Plugin, keys, start_plugin, write_configuration
from tests.storage.stored import Keys, code, encoded, serving, stale_versions
from tests.store.test_unexpected_failures import watching

CRDS = "customresourcedefinitions.apiextensions.k8s.io"
HERE = "/api/v1/namespaces/default"
RBAC = "rbac.authorization.k8s.io"


def test_definitions_that_cannot_be_decrypted_are_not_absent(plain_etcd, tmp_path):
    store, file = Keys(plain_etcd.urls[0]), tmp_path / "keys.yaml"
    flags = f"--encryption-provider-config={file}", "--encryption-provider-config-automatic-reload"
    path = "/apis/example.com/v1/namespaces/doomed/widgets/a"
    write_configuration(file, {CRDS: [keys("aesgcm", "old")]})
    with serving(tmp_path, store, *flags) as server:
        server.apply(WIDGETS)
        server.apply(manifest("v1", "Namespace", "doomed"))
        server.apply(widget("a"), "doomed")
        owner = server.apply(widget("owner"))
        reference = {key: owner[key] for key in ("apiVersion", "kind")}
        reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
        server.apply(config_map("owned", metadata={"ownerReferences": [reference]}))
        registration = "/apis/apiregistration.k8s.io/v1/apiservices/v1.example.com"
        registered = eventually(lambda: server.find(registration))["metadata"]["uid"]

    write_configuration(file, {CRDS: [keys("aesgcm", "new")]})
    with serving(tmp_path, store, *flags) as server:
        assert "widgets.example.com" in server.stages.problems()["registry/encryption-keys"]
        for each in (path, "/apis/example.com/v1/widgets?watch=1", "/apis/example.com/v1"):
            assert code(server, "GET", each) == 503
        assert code(server, "GET", "/apis/example.org/v1/widgets") == 404
        assert stale_versions(server) == {"example.com/unreadable"}
        server.request("DELETE", "/api/v1/namespaces/doomed")
        # Namespaces are emptied in turn, so this shows that the first has had its turn.
        server.apply(manifest("v1", "Namespace", "empty"))
        server.request("DELETE", "/api/v1/namespaces/empty")
        eventually(lambda: not server.find("/api/v1/namespaces/empty"))
        assert server.find("/api/v1/namespaces/doomed")

        write_configuration(file, {CRDS: [keys("aesgcm", "new", "old")]})
        eventually(lambda: not server.stages.problems())
        assert server.find("/apis/example.com/v1/namespaces/default/widgets/owner") == owner
        assert not stale_versions(server)
        eventually(lambda: not server.find("/api/v1/namespaces/doomed"))
        assert not store.get("example.com/widgets/doomed/a")
        assert server.find(f"{HERE}/configmaps/owned")
        assert server.find(registration)["metadata"]["uid"] == registered


def test_a_hung_plugin_holds_up_only_what_it_encrypted(plain_etcd, tmp_path, monkeypatch):
    asked, answers, decrypt = threading.Event(), threading.Event(), Plugin._decrypt

    def hanging(*arguments):
        asked.set()
        answers.wait(120)
        return decrypt(*arguments)

    def binding(user):
        role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "cluster-admin"}
        subjects = [{"apiGroup": RBAC, "kind": "User", "name": user}]
        kind = "ClusterRoleBinding" if user == "alice" else "RoleBinding"
        return manifest(f"{RBAC}/v1", kind, user, roleRef=role, subjects=subjects)

    def secret(name):
        return manifest("v1", "Secret", name)

    store = Keys(plain_etcd.urls[0])
    monkeypatch.setattr(Plugin, "_decrypt", hanging)
    with start_plugin() as plugin:
        rules = {f"secrets rolebindings.{RBAC}": [plugin.provider("120s"), IDENTITY]}
        flag = f"--encryption-provider-config={write_configuration(tmp_path / 'keys', rules)}"
        with serving(tmp_path, store, flag) as server:
            maps, secrets = f"{HERE}/configmaps", f"{HERE}/secrets"
            since = server.apply(secret("first"))["metadata"]["resourceVersion"]
            foreign = {
                "secrets/default/foreign": secret("foreign"),
                "rolebindings/default/bob": binding("bob"),
            }
            sealed = asyncio.run(sealed_elsewhere(plugin, store, foreign))
            try:
                with watching(server, secrets, resourceVersion=since) as events:
                    for key, value in sealed.items():
                        store.put(key, value)
                    assert asked.wait(60)
                    server.apply(secret("last"))
                    server.apply(config_map("plain"))
                    assert code(server, "GET", f"{maps}/plain") == 200
                    server.apply(binding("alice"))
                    eventually(lambda: code(server.user("alice"), "GET", maps) == 200)
                    answers.set()
                    names = [each["object"]["metadata"]["name"] for each in islice(events, 2)]
            finally:
                answers.set()
            assert names == ["foreign", "last"]
            eventually(lambda: code(server.user("bob"), "GET", f"{secrets}/foreign") == 200)
            assert plugin.decryptions == 1


async def sealed_elsewhere(plugin, store, objects):
    """As another replica would, which has a seed of its own."""
    client = KmsPlugin(msgspec.convert(plugin.provider()["kms"], KmsSection))
    await client.refresh()
    sealed = {}
    for key, obj in objects.items():
        obj["metadata"]["namespace"] = "default"
        whole = f"{store.prefix}/{key}".encode()
        sealed[key] = client.prefix + await client.seal(whole, encoded(obj))
    await client.close()
    return sealed
