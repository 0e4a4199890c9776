"""NodeRestriction's rules for pods and their credentials. Each says what a node may not do."""

from kubestage.api import pods
from kubestage.api.errors import not_found
from kubestage.api.objects import GroupVersionResource, Object, dig
from kubestage_admission.cluster import Cluster
from kubestage_admission.request import CREATE, DELETE, AdmissionRequest

_PODS, _NODES, _ACCOUNTS, _CLAIMS, _VOLUMES = (
    GroupVersionResource("", "v1", plural)
    for plural in (
        "pods",
        "nodes",
        "serviceaccounts",
        "persistentvolumeclaims",
        "persistentvolumes",
    )
)
_DRIVERS = GroupVersionResource("storage.k8s.io", "v1", "csidrivers")
_NOT_ITS_OWN = "can only act on pods with spec.nodeName set to itself"
_FIXED_IN_STATUS_UPDATE = (
    ("metadata", "labels"),
    ("status", "resourceClaimStatuses"),
    ("status", "extendedResourceClaimStatus"),
)


async def _existing(
    cluster: Cluster, resource: GroupVersionResource, name: str, namespace: str = ""
) -> Object:
    if not name or (found := await cluster.registry.get(resource, name, namespace)) is None:
        raise not_found(resource.group_resource, name)
    return found


async def _pod(cluster: Cluster, request: AdmissionRequest, node: str) -> str:
    if request.subresource == "status":
        new, old = request.object, request.old_object
        for path in _FIXED_IN_STATUS_UPDATE:
            if dig(new, *path) != dig(old, *path):
                return f"cannot update {path[1]} through pod status"
        return "" if dig(old, "spec", "nodeName") == node else _NOT_ITS_OWN
    if request.subresource == "eviction" or request.operation == DELETE:
        pod = request.old_object or await _existing(cluster, _PODS, request.name, request.namespace)
        return "" if dig(pod, "spec", "nodeName") == node else _NOT_ITS_OWN
    if request.subresource or request.operation != CREATE:
        return "can only create and delete mirror pods, and update the status of pods"
    return await _mirror_pod(cluster, request.object, node)


async def _mirror_pod(cluster: Cluster, pod: Object, node: str) -> str:
    spec, owners = pod["spec"], pod["metadata"].get("ownerReferences") or []
    if not pods.is_mirror(pod):
        return f'can only create mirror pods, which have the "{pods.MIRROR_ANNOTATION}" annotation'
    if spec.get("nodeName") != node:
        return _NOT_ITS_OWN
    wanted = {"apiVersion": "v1", "kind": "Node", "name": node, "controller": True}
    if len(owners) != 1 or not wanted.items() <= owners[0].items():
        return "can only create pods that have itself as their controller and only owner"
    if owners[0].get("blockOwnerDeletion"):
        return "must not set blockOwnerDeletion on an owner reference"
    if owners[0].get("uid") != (await _existing(cluster, _NODES, node))["metadata"]["uid"]:
        return "has another UID than the owner reference gives"
    return "can not create pods that reference API objects" if _needs_objects(spec) else ""


def _needs_objects(spec: Object) -> bool:
    volumes = {"persistentVolumeClaim", "ephemeral", "csi", "glusterfs"}
    projected = {"serviceAccountToken", "clusterTrustBundle", "podCertificate"}
    return bool(
        spec.get("serviceAccountName")
        or spec.get("resourceClaims")
        or pods.uses_secrets(spec)
        or pods.uses_config_maps(spec)
        or any(volume.keys() & volumes for volume in spec.get("volumes") or ())
        or any(source.keys() & projected for source in pods.projections(spec))
    )


async def _token(cluster: Cluster, request: AdmissionRequest, node: str) -> str:
    spec = request.object["spec"]
    bound = spec.get("boundObjectRef") or {}
    is_pod = (bound.get("apiVersion"), bound.get("kind")) == ("v1", "Pod")
    if not (is_pod and bound.get("name") and bound.get("uid")):
        return "can only request tokens that are bound to a pod, by name and UID"
    pod = await _existing(cluster, _PODS, bound["name"], request.namespace)
    if pod["metadata"]["uid"] != bound["uid"]:
        return "gave another UID than the pod has"
    if pod["spec"].get("nodeName") != node:
        return _NOT_ITS_OWN
    audience, *others = spec.get("audiences") or [""]
    if others:
        return "may only request 0 or 1 audiences"
    allowed = audience in await _audiences(cluster, pod) or await cluster.allows(
        request.user,
        "request-serviceaccounts-token-audience",
        version="v1",
        resource=audience,
        namespace=request.namespace,
        name=request.name,
    )
    return "" if allowed else f'may not request the audience "{audience}", which the pod never uses'


async def _audiences(cluster: Cluster, pod: Object) -> set[str]:
    """Those of the pod's projected tokens, and those that its volumes' CSI drivers ask for."""
    spec, metadata = pod["spec"], pod["metadata"]
    wanted = [
        s["serviceAccountToken"] for s in pods.projections(spec) if "serviceAccountToken" in s
    ]
    for volume in spec.get("volumes") or ():
        source = volume
        claim_name = dig(volume, "persistentVolumeClaim", "claimName")
        if "ephemeral" in volume:
            claim_name = f"{metadata['name']}-{volume['name']}"
        if claim_name:
            claim = await cluster.registry.get(_CLAIMS, claim_name, metadata["namespace"])
            if bound := dig(claim, "spec", "volumeName"):
                source = dig(await cluster.registry.get(_VOLUMES, bound), "spec")
        if driver := dig(source, "csi", "driver"):
            wanted += (
                dig(await cluster.registry.get(_DRIVERS, driver), "spec", "tokenRequests") or ()
            )
    return {each.get("audience", "") for each in wanted}


async def _pod_certificate(cluster: Cluster, request: AdmissionRequest, node: str) -> str:
    spec, namespace = request.object["spec"], request.namespace
    if spec.get("nodeName") != node:
        return _NOT_ITS_OWN
    pod = await _existing(cluster, _PODS, spec.get("podName", ""), namespace)
    if pod["spec"].get("nodeName") != node or pods.is_mirror(pod):
        return _NOT_ITS_OWN
    account = await _existing(
        cluster, _ACCOUNTS, pod["spec"].get("serviceAccountName", ""), namespace
    )
    facts = {
        "podUID": pod["metadata"]["uid"],
        "nodeUID": (await _existing(cluster, _NODES, node))["metadata"]["uid"],
        "serviceAccountName": account["metadata"]["name"],
        "serviceAccountUID": account["metadata"]["uid"],
    }
    wrong = [key for key, value in facts.items() if spec.get(key) != value]
    return f"gave a wrong spec.{wrong[0]}" if wrong else ""


CHECKS = {"pods": _pod, "serviceaccounts": _token, "podcertificaterequests": _pod_certificate}
