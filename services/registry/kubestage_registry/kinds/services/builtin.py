"""The two objects named `kubernetes`: the default ServiceCIDR, and the API's own Service."""

from kubestage.api.objects import Object, clone, dig, timestamp
from kubestage_registry.api import Api
from kubestage_registry.flags.services import CLUSTER_IP_RANGE, KUBERNETES_NODE_PORT, SECURE_PORT
from kubestage_registry.kinds.namespaces import ensure_namespace
from kubestage_registry.kinds.services.clusterips import NETWORKING
from kubestage_registry.reactions import alone

_NAME = "kubernetes"


def _mark_ready(service_cidr: Object) -> None:
    ready = {
        "type": "Ready",
        "status": "True",
        "lastTransitionTime": timestamp(),
        "reason": "",
        "message": "Kubernetes default Service CIDR is ready",
    }
    service_cidr["status"] = {"conditions": [ready]}


async def ensure_default_range(api: Api) -> None:
    ranges = api.objects(NETWORKING, "servicecidrs")
    cidrs = [str(network) for network in api.context.settings[CLUSTER_IP_RANGE]]
    await ranges.ensure(
        {
            "apiVersion": f"{NETWORKING}/v1",
            "kind": "ServiceCIDR",
            "metadata": {"name": _NAME},
            "spec": {"cidrs": cidrs},
        }
    )
    stored = await ranges.get(_NAME)
    if stored is None or "deletionTimestamp" in stored["metadata"]:
        return
    if (held := dig(stored, "spec", "cidrs")) == cidrs[:1] != cidrs:
        # The cluster has just become dual-stack.
        await ranges.modify(_NAME, "", lambda obj: obj["spec"].update(cidrs=cidrs))
    elif held != cidrs:
        return
    if not dig(stored, "status", "conditions"):
        await ranges.modify(_NAME, "", _mark_ready, subresource="status")


class ApiService:
    def __init__(self, api: Api) -> None:
        self._api = api
        settings = api.context.settings
        port: Object = {"name": "https", "protocol": "TCP", "port": 443}
        port["targetPort"] = settings[SECURE_PORT]
        if settings[KUBERNETES_NODE_PORT]:
            port["nodePort"] = settings[KUBERNETES_NODE_PORT]
        self._wanted = {"ports": [port], "type": "NodePort" if "nodePort" in port else "ClusterIP"}
        self._has_run = False

    async def ensure(self) -> None:
        """Its ports are only set right once, or replicas with other flags would take turns."""
        services = self._api.objects("", "services")
        if await services.get(_NAME, "default") is None:
            await self._create()
        elif not self._has_run:
            with alone(f"default/{_NAME}"):
                await services.modify(
                    _NAME, "default", lambda obj: obj["spec"].update(clone(self._wanted))
                )
        self._has_run = True

    async def _create(self) -> None:
        await ensure_namespace(self._api, "default")
        await ensure_default_range(self._api)
        labels = {"component": "apiserver", "provider": "kubernetes"}
        address = str(self._api.context.settings[CLUSTER_IP_RANGE][0][1])
        await self._api.objects("", "services").ensure(
            {
                "apiVersion": "v1",
                "kind": "Service",
                "metadata": {"name": _NAME, "namespace": "default", "labels": labels},
                "spec": clone(self._wanted)
                | {"clusterIP": address, "ipFamilyPolicy": "SingleStack"},
            }
        )
