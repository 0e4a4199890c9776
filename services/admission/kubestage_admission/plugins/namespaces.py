"""Objects live in namespaces that exist."""

import time
from collections import OrderedDict

from kubestage.api.errors import ApiError, namespace_terminating
from kubestage.api.objects import Object
from kubestage_admission.cluster import NAMESPACES, Cluster
from kubestage_admission.plugin import Plugin, mutates, validates
from kubestage_admission.request import CREATE, DELETE, UPDATE, AdmissionRequest

_IMMORTAL = ("default", "kube-system", "kube-public")
_DOUBT_SECONDS = 30


def _is_contained(request: AdmissionRequest) -> bool:
    return bool(request.namespace) and not request.is_namespace


def _is_terminating(namespace: Object) -> bool:
    return bool(namespace.get("status", {}).get("phase") == "Terminating")


class NamespaceLifecycle(Plugin):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._doubted_until: OrderedDict[str, float] = OrderedDict()

    @mutates("namespaces", DELETE)
    async def protect(self, request: AdmissionRequest) -> None:
        if request.name in _IMMORTAL:
            raise request.forbid("this namespace may not be deleted")
        # The next create may arrive before the mirror hears of this.
        now, doubted = time.monotonic(), self._doubted_until
        doubted[request.name] = now + _DOUBT_SECONDS
        doubted.move_to_end(request.name)
        while next(iter(doubted.values())) <= now:
            doubted.popitem(last=False)

    @mutates("*", CREATE, UPDATE)
    async def require_active(self, request: AdmissionRequest) -> None:
        # An access review must not reveal whether its namespace exists.
        if not _is_contained(request) or request.review.resource == "localsubjectaccessreviews":
            return
        name = request.namespace
        namespace = self.cluster.namespaces.get(name) or await self.cluster.namespace(name)
        if request.operation != CREATE:
            return
        if _is_terminating(namespace) or self._doubted_until.get(name, 0) > time.monotonic():
            await self.cluster.namespaces.catch_up()
            if _is_terminating(await self.cluster.namespace(name)):
                raise namespace_terminating(request.forbid, name)


class NamespaceExists(Plugin):
    @validates("*", CREATE, UPDATE, DELETE)
    async def require(self, request: AdmissionRequest) -> None:
        if _is_contained(request):
            await self.cluster.namespace(request.namespace)


class NamespaceAutoProvision(Plugin):
    @mutates("*", CREATE)
    async def provide(self, request: AdmissionRequest) -> None:
        name = request.namespace
        if request.dry_run or not _is_contained(request) or self.cluster.namespaces.get(name):
            return
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        try:
            await self.cluster.registry.create(NAMESPACES, namespace)
        except ApiError as error:
            if error.code >= 500:
                raise
            if error.reason != "AlreadyExists":
                raise request.forbid(error.message) from None
