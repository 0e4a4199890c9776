"""`kubestage encryption`, and what is said of a key that is missing."""

import json

from prometheus_client import REGISTRY

from kubestage.cli import main
from tests.harness import eventually, manifest
from tests.storage.keys import IDENTITY, keys, write_configuration
from tests.storage.stored import Keys, code, serving

SECRETS = "/api/v1/namespaces/default/secrets"


def test_a_key_is_rotated_and_one_removed_too_early_is_named(plain_etcd, tmp_path, capsys, caplog):
    store, file = Keys(plain_etcd.urls[0]), tmp_path / "keys.yaml"

    def with_keys(*names):
        write_configuration(file, {"secrets events": [keys("aesgcm", *names), IDENTITY]})
        return serving(tmp_path, store, f"--encryption-provider-config={file}")

    def encryption(server, *flags):
        status = main(["encryption", f"--kubeconfig={server.kubeconfig}", *flags])
        return status, *capsys.readouterr()

    def counts(server):
        rows = json.loads(encryption(server, "-o", "json")[1])
        return {(r["key"], r["state"]): r["objects"] for r in rows if r["resource"] == "secrets"}

    with with_keys("old") as server:
        for number in range(130):
            server.request(
                "POST", SECRETS, manifest("v1", "Secret", f"s{number}", stringData={"n": "1"})
            )
        server.apply(manifest("v1", "Event", "e", involvedObject={"namespace": "default"}))
        before = server.request("GET", f"{SECRETS}/s7")

    with with_keys("new") as server:
        assert code(server, "GET", SECRETS) == 500
        status, table, _ = encryption(server, "--rewrite")
        assert (status, "as it was: aesgcm:old" in table) == (1, True)
        assert "aesgcm key 'old'" in str([vars(record).get("why") for record in caplog.records])
        lacking = ("kubestage_undecryptable_values", {"encryption_key": "aesgcm:old"})
        eventually(lambda: REGISTRY.get_sample_value(*lacking) == 131)

    with with_keys("new", "old") as server:
        server.apply(manifest("v1", "Secret", "fresh"))
        revision = store.revision("secrets/default/fresh")
        assert counts(server) == {("aesgcm:old", "old"): 130, ("aesgcm:new", "current"): 1}
        assert encryption(server)[0] == 1
        assert code(server.user("nobody"), "POST", "/debug/encryption") == 403
        status, table, progress = encryption(server, "--rewrite")
        assert (status, table.splitlines()[-1]) == (0, "No other key is needed.")
        assert progress.splitlines()[1:] == [
            "Read 101 of 132 objects, and rewrote 100",
            "Read 132 of 132 objects, and rewrote 131",
        ]
        assert store.revision("secrets/default/fresh") == revision
        assert store._call("range", store._fields("events/default/e"))["kvs"][0]["lease"]

    with with_keys("new") as server:
        after = server.request("GET", f"{SECRETS}/s7")
        after["metadata"]["resourceVersion"] = before["metadata"]["resourceVersion"]
        assert (after, counts(server)) == (before, {("aesgcm:new", "current"): 131})
