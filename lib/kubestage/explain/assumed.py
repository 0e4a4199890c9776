"""Objects that an explained dry run takes to exist, because its file would create them first.

They only ever stand in for what is absent, and never count for authorization.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from kubestage.api.objects import GroupVersionResource, Object
from kubestage.api.rbac import GROUP as RBAC

PARAMETER = "kubestage.io/assume"
KINDS = {
    "Namespace": GroupVersionResource("", "v1", "namespaces"),
    "ServiceAccount": GroupVersionResource("", "v1", "serviceaccounts"),
    "LimitRange": GroupVersionResource("", "v1", "limitranges"),
    "PriorityClass": GroupVersionResource("scheduling.k8s.io", "v1", "priorityclasses"),
    "RuntimeClass": GroupVersionResource("node.k8s.io", "v1", "runtimeclasses"),
    "Role": GroupVersionResource(RBAC, "v1", "roles"),
    "ClusterRole": GroupVersionResource(RBAC, "v1", "clusterroles"),
}

_current: ContextVar[Sequence[Object]] = ContextVar("assumed", default=())
current = _current.get


@contextmanager
def assuming(objects: Sequence[Object]) -> Iterator[None]:
    token = _current.set(objects)
    try:
        yield
    finally:
        _current.reset(token)


def all_in(kind: str, namespace: str) -> dict[str, Object]:
    return {
        each["metadata"].get("name", ""): each
        for each in current()
        if each["kind"] == kind and each["metadata"].get("namespace", "") == namespace
    }


def find(kind: str, name: str, namespace: str = "") -> Object | None:
    return all_in(kind, namespace).get(name)
