"""kube-apiserver's post-start hooks, each answered for by the stage that does its work."""

from functools import partial

from kubestage.contracts.load import GATHER
from kubestage.pb.load_pb2 import Nothing
from kubestage.rpc import set_deadline
from kubestage.runtime import Context
from kubestage.runtime.context import Check

_HOOKS = {
    "gateway": """
        priority-and-fairness-config-consumer priority-and-fairness-filter
        start-kube-apiserver-identity-lease-controller
        start-kube-apiserver-identity-lease-garbage-collector
    """,
    "authz": "generic-apiserver-start-informers",
    "admission": "start-apiserver-admission-initializer",
    "registry": """
        storage-object-count-tracker-hook start-apiextensions-informers
        start-apiextensions-controllers crd-informer-synced start-system-namespaces-controller
        start-cluster-authentication-info-controller start-legacy-token-tracking-controller
        start-service-ip-repair-controllers rbac/bootstrap-roles
        scheduling/bootstrap-system-priority-classes priority-and-fairness-config-producer
        bootstrap-controller start-kubernetes-service-cidr-controller
        apiservice-status-local-available-controller kube-apiserver-autoregistration
    """,
    "aggregator-proxy": """
        aggregator-reload-proxy-client-cert start-kube-aggregator-informers
        apiservice-status-remote-available-controller apiservice-registration-controller
        apiservice-discovery-controller apiservice-openapi-controller
        apiservice-openapiv3-controller
    """,
}
_STAGE_OF = {
    f"poststarthook/{hook}": stage for stage, hooks in _HOOKS.items() for hook in hooks.split()
} | {"autoregister-completion": "registry"}
_ASKING_SECONDS = 0.5


class Hooks:
    """A stage is ready only once its start is over. A hook that has finished stays so."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._started: set[str] = set()
        self.checks: dict[str, Check] = {
            name: partial(self._problem, stage) for name, stage in _STAGE_OF.items()
        }

    def _problem(self, stage: str) -> str | None:
        return None if stage in self._started else f"not finished: no {stage} has been ready"

    async def refresh(self) -> None:
        context = self._context
        self._started.update(filter(context.replicas, ("authz", "registry", "aggregator-proxy")))
        if not context.problems():
            self._started.add("gateway")
        if "registry" in self._started and "admission" not in self._started:
            set_deadline(_ASKING_SECONDS)
            boards = await context.call_each(GATHER, Nothing())
            if any(board.admission_replicas for board in boards):
                self._started.add("admission")
