"""The two objects named `kubernetes`: the default ServiceCIDR, and the API's own Service."""

from kubestage.api.objects import Object, dig, timestamp
from kubestage_registry.api import Api
from kubestage_registry.flags.services import CLUSTER_IP_RANGE, KUBERNETES_NODE_PORT, SECURE_PORT
from kubestage_registry.kinds.namespaces import ensure_namespace
from kubestage_registry.kinds.services.clusterips import NETWORKING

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
    if stored["spec"]["cidrs"] == cidrs[:1] != cidrs:
        # The cluster has just become dual-stack.
        await ranges.modify(_NAME, "", lambda obj: obj["spec"].update(cidrs=cidrs))
    elif stored["spec"]["cidrs"] != cidrs:
        return
    if not dig(stored, "status", "conditions"):
        await ranges.modify(_NAME, "", _mark_ready, subresource="status")


async def ensure_api_service(api: Api) -> None:
    settings, services = api.context.settings, api.objects("", "services")
    port: Object = {"name": "https", "protocol": "TCP", "port": 443}
    port["targetPort"] = settings[SECURE_PORT]
    if settings[KUBERNETES_NODE_PORT]:
        port["nodePort"] = settings[KUBERNETES_NODE_PORT]
    wanted = {"ports": [port], "type": "NodePort" if "nodePort" in port else "ClusterIP"}
    if stored := await services.get(_NAME, "default"):
        if any(stored["spec"].get(key) != value for key, value in wanted.items()):
            await services.modify(_NAME, "default", lambda obj: obj["spec"].update(wanted))
        return
    await ensure_namespace(api, "default")
    await ensure_default_range(api)
    labels = {"component": "apiserver", "provider": "kubernetes"}
    address = str(settings[CLUSTER_IP_RANGE][0][1])
    await services.ensure(
        {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": _NAME, "namespace": "default", "labels": labels},
            "spec": {**wanted, "clusterIP": address, "ipFamilyPolicy": "SingleStack"},
        }
    )
