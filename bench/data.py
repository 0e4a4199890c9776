"""The etcd that each server starts from: objects that kube-apiserver wrote, and many copies."""

import shutil
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import grpc
from aetcd.rpc import rpc_pb2, rpc_pb2_grpc

from bench.objects import pod, shop, shop_definition
from bench.servers import USER, etcd_on, running
from kubestage.api.objects import Object
from tests.harness import eventually, manifest

PODS = "/api/v1/namespaces/shop/pods"
SHOPS = "/apis/example.com/v1/namespaces/shop/shops"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
PODS_PER_NODE = 30
RARE = 5
"""How many pods have the label `tier=rare`."""

_FOLDERS = {
    PODS: "/registry/pods/shop/",
    SHOPS: "/registry/example.com/shops/shop/",
    LEASES: "/registry/leases/kube-node-lease/",
}
RBAC = "rbac.authorization.k8s.io"


def name_of(number: int) -> str:
    return f"checkout-{number:06}"


def node_of(number: int) -> str:
    return f"node-{number:05}"


def new_namespace(server: Any, name: str = "") -> str:
    """With the account that admission wants, which no controller is there to make."""
    if name:
        server.create(manifest("v1", "Namespace", name))
    name = name or server.namespace()
    server.create(manifest("v1", "ServiceAccount", "default"), name)
    return name


def await_shops(server: Any) -> None:
    """kube-apiserver answers 429 until it has read a custom resource for the first time."""
    eventually(lambda: server.request("GET", SHOPS).code == 200, what="custom resources")


def bind(server: Any, name: str, role: str, kind: str, subject: str) -> None:
    """Gives a ClusterRole to one User or Group."""
    reference = {"apiGroup": RBAC, "kind": "ClusterRole", "name": role}
    binding = {"roleRef": reference, "subjects": [{"kind": kind, "name": subject}]}
    server.create(manifest(f"{RBAC}/v1", "ClusterRoleBinding", name, **binding))


def grant_user(server: Any) -> None:
    bind(server, "bench", "cluster-admin", "User", USER)


def _originals(server: Any) -> dict[str, Object]:
    grant_user(server)
    server.create(shop_definition())
    new_namespace(server, "shop")
    spec = {"holderIdentity": node_of(0), "leaseDurationSeconds": 40}
    lease = manifest("coordination.k8s.io/v1", "Lease", node_of(0), spec=spec)
    return {
        PODS: server.create(pod(name_of(0), node_of(0), tier="rare"), "shop"),
        SHOPS: server.create(shop(name_of(0)), "shop"),
        LEASES: server.create(lease, "kube-node-lease"),
    }


class Copier:
    """Writes to etcd itself, where the API would take minutes. Copies keep each text's length."""

    def __init__(self, channel: grpc.Channel) -> None:
        self._kv = rpc_pb2_grpc.KVStub(channel)

    def copies(self, path: str, uid: str, count: int) -> Iterator[tuple[bytes, bytes]]:
        """Keys and values, with the original's left out."""
        named = node_of if path == LEASES else name_of
        key = f"{_FOLDERS[path]}{named(0)}".encode()
        original = self._kv.Range(rpc_pb2.RangeRequest(key=key)).kvs[0].value
        for number in range(1, count):
            swaps = {named(0): named(number), uid: str(uuid.UUID(int=number))}
            if path == PODS:
                swaps[node_of(0)] = node_of(number // PODS_PER_NODE)
                swaps["\4rare"] = "\4rare" if number < RARE else "\4main"
            value = original
            for old, new in swaps.items():
                value = value.replace(old.encode(), new.encode())
            yield f"{_FOLDERS[path]}{named(number)}".encode(), value

    def put(
        self, pairs: Iterator[tuple[bytes, bytes]], at_once: int = 100, in_flight: int = 2
    ) -> None:
        """`at_once` keys share a revision."""
        sent: deque[Any] = deque()
        while some := list(islice(pairs, at_once)):
            request = rpc_pb2.TxnRequest()
            for key, value in some:
                request.success.add(request_put=rpc_pb2.PutRequest(key=key, value=value))
            sent.append(self._kv.Txn.future(request))
            if len(sent) == in_flight:
                sent.popleft().result()
        for each in sent:
            each.result()


@contextmanager
def copier(etcd: str) -> Iterator[Copier]:
    with grpc.insecure_channel(etcd, [("grpc.enable_http_proxy", 0)]) as channel:
        yield Copier(channel)


def prepare(directory: Path, counts: Mapping[str, int]) -> Callable[[Path], Path]:
    """Stores that many objects at each path. Gives a way to put a copy in another directory."""
    directory.mkdir(parents=True)
    with etcd_on(directory) as etcd:
        with running("reference", directory, etcd) as subject:
            originals = _originals(subject.server)
        with copier(etcd) as writer:
            for path, count in counts.items():
                writer.put(writer.copies(path, originals[path]["metadata"]["uid"], count))

    def copy_to(target: Path) -> Path:
        shutil.copytree(directory / "etcd", target / "etcd")
        return target

    return copy_to
