"""Every stage in this process, on a real etcd whose keys a test writes for itself."""

import base64
import json
import secrets
from contextlib import contextmanager

import httpx
from prometheus_client import REGISTRY

from kubestage import codec
from kubestage.api.errors import ApiError
from kubestage.local.ports import LOOPBACK, free_port
from kubestage.pki import Identity
from kubestage.testing.client import Client
from kubestage.testing.host import command_line, make_keys
from kubestage.testing.thread import StageThread

DEFINITIONS = "apiextensions.k8s.io/customresourcedefinitions"

_HTTP = httpx.Client(trust_env=False, timeout=60)


class Keys:
    """Those under one prefix."""

    def __init__(self, url, prefix=None):
        self.url = url
        self.prefix = prefix or f"/{secrets.token_hex(4)}"

    def _fields(self, key, **values):
        values["key"] = f"{self.prefix}/{key}".encode(errors="surrogateescape")
        return {name: base64.b64encode(value).decode() for name, value in values.items()}

    def _call(self, method, body):
        return _HTTP.post(f"{self.url}/v3/kv/{method}", json=body).raise_for_status().json()

    def put(self, key, value):
        self.put_all({key: value})

    def put_all(self, values):
        """None deletes."""
        steps = [
            {"request_delete_range": self._fields(key)}
            if value is None
            else {"request_put": self._fields(key, value=value)}
            for key, value in values.items()
        ]
        for start in range(0, len(steps), 100):
            self._call("txn", {"success": steps[start : start + 100]})

    def get(self, key):
        found = self._call("range", self._fields(key)).get("kvs")
        return found and base64.b64decode(found[0].get("value", ""))

    def revision(self, key):
        return int(self._call("range", self._fields(key))["kvs"][0]["mod_revision"])

    def delete(self, key):
        self.put(key, None)

    @contextmanager
    def spoiled(self, key, value=b"garbage"):
        """Afterwards it is as it was."""
        before = self.get(key)
        self.put(key, value)
        try:
            yield
        finally:
            self.put(key, before)


def encoded(obj):
    in_json = obj["apiVersion"].startswith(("apiextensions.", "apiregistration.", "example."))
    return json.dumps(obj).encode() if in_json else codec.to_protobuf(obj)


class Server(Client):
    def __init__(self, thread, pki, port, folder):
        self.stages, self.run, self._pki, self._folder = thread._stages, thread.call, pki, folder
        authority = pki.cluster_ca.read_bytes()
        super().__init__(f"https://{LOOPBACK}:{port}", authority, pki.pair("admin/client"), folder)

    def catch_up(self):
        """Until every stage's mirrors have what is stored."""
        for context in self.stages.contexts.values():
            self.run(context.catch_up())

    def user(self, name):
        (folder := self._folder / name).mkdir(exist_ok=True)
        identity = self._pki.authority("cluster").issue(Identity(name))
        return Client(self.url, self._pki.cluster_ca.read_bytes(), identity, folder)


@contextmanager
def serving(folder, keys, *flags, through=None):
    pki, port = make_keys(folder), free_port()
    argv = [each for each in command_line(flags, pki, port) if "sqlite-file" not in each]
    argv += f"--etcd-servers={through or keys.url}", f"--etcd-prefix={keys.prefix}"
    thread = StageThread(argv, [])
    try:
        yield Server(thread, pki, port, folder)
    finally:
        thread.stop()


def code(client, method, path, body=None):
    """Any success is 200."""
    try:
        client.request(method, path, body)
    except ApiError as error:
        return error.code
    return 200


def named_in_metrics(keys):
    samples = (sample for family in REGISTRY.collect() for sample in family.samples)
    named = (s.labels["key"] for s in samples if s.name == "kubestage_unreadable_value_info")
    return {key.removeprefix(f"{keys.prefix}/") for key in named if key.startswith(keys.prefix)}


def stale_versions(server):
    headers = {"Accept": "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"}
    with httpx.Client(verify=server.ssl_context, trust_env=False, timeout=60) as client:
        groups = client.get(f"{server.url}/apis", headers=headers).json()["items"]
    return {
        f"{group['metadata']['name']}/{version['version']}"
        for group in groups
        for version in group["versions"]
        if version["freshness"] == "Stale"
    }
