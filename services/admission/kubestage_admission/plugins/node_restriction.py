"""A kubelet may change only its own node, and what runs on it."""

from collections.abc import Iterator

from kubestage.api import pods
from kubestage.api.objects import Object, dig
from kubestage_admission.plugin import Plugin, mutates
from kubestage_admission.plugins import node_pods
from kubestage_admission.plugins.certificates import csr_subject
from kubestage_admission.request import CREATE, DELETE, UPDATE, AdmissionRequest

_USER_PREFIX = "system:node:"
_KUBELET_SIGNERS = ("kubernetes.io/kubelet-serving", "kubernetes.io/kube-apiserver-client-kubelet")
_KUBELET_LABELS = {
    *(f"kubernetes.io/{name}" for name in ("hostname", "os", "arch")),
    *(f"beta.kubernetes.io/{name}" for name in ("instance-type", "os", "arch")),
    *(f"topology.kubernetes.io/{name}" for name in ("zone", "region")),
    *(f"failure-domain.beta.kubernetes.io/{name}" for name in ("zone", "region")),
}
_RESIZE_STATUS = ("capacity", "conditions", "allocatedResources", "allocatedResourceStatuses")


class NodeRestriction(Plugin):
    @mutates(
        "pods/* serviceaccounts/token nodes/* persistentvolumeclaims/*", CREATE, UPDATE, DELETE
    )
    @mutates("leases.coordination.k8s.io csinodes.storage.k8s.io", CREATE, UPDATE, DELETE)
    @mutates("resourceslices.resource.k8s.io", CREATE, DELETE)
    @mutates("certificatesigningrequests.certificates.k8s.io", CREATE)
    @mutates("podcertificaterequests.certificates.k8s.io", CREATE)
    async def restrict(self, request: AdmissionRequest) -> None:
        user, resource = request.user, request.review.resource
        if not user.name.startswith(_USER_PREFIX) or "system:nodes" not in user.groups:
            return
        if not (node := user.name.removeprefix(_USER_PREFIX)):
            raise request.forbid(f'could not determine node from user "{user.name}"')
        if resource in node_pods.CHECKS:
            problem = await node_pods.CHECKS[resource](self.cluster, request, node)
        else:
            problem = next(_CHECKS[resource](request, node), "")
        if problem:
            raise request.forbid(f'node "{node}" {problem}')


def _node(request: AdmissionRequest, node: str) -> Iterator[str]:
    if request.name != node:
        yield f'is not allowed to modify node "{request.name}"'
    if request.operation == DELETE:
        return
    new, old = request.object, request.old_object
    if dig(new, "spec", "configSource") not in (None, dig(old, "spec", "configSource")):
        yield "is not allowed to set a configSource"
    for path in (("spec", "taints"), ("metadata", "ownerReferences")) if old else ():
        if dig(new, *path) != dig(old, *path):
            yield f"is not allowed to modify {path[1]}"
    changed = {key for key, _ in pods.labels_of(new).items() ^ pods.labels_of(old).items()}
    if reserved := sorted(filter(_is_reserved, changed)):
        yield f"is not allowed to modify labels: {', '.join(reserved)}"


def _is_reserved(label: str) -> bool:
    domain = f".{label.rpartition('/')[0]}"
    return (
        domain.endswith((".kubernetes.io", ".k8s.io"))
        and not domain.endswith((".kubelet.kubernetes.io", ".node.kubernetes.io"))
        and label not in _KUBELET_LABELS
    )


def _claim(request: AdmissionRequest, node: str) -> Iterator[str]:
    def fixed(claim: Object) -> Object:
        metadata = claim["metadata"] | {"resourceVersion": "", "managedFields": None}
        status = claim.get("status", {}) | dict.fromkeys(_RESIZE_STATUS)
        return claim | {"metadata": metadata, "status": status}

    if request.subresource != "status":
        yield "may only update PVC status"
    elif fixed(request.object) != fixed(request.old_object):
        yield f"is not allowed to update fields other than {', '.join(_RESIZE_STATUS)}"


def _named_after_node(request: AdmissionRequest, node: str) -> Iterator[str]:
    if request.review.resource == "leases" and request.namespace != "kube-node-lease":
        yield 'can only access leases in the "kube-node-lease" system namespace'
    if request.name != node:
        yield f"can only access the {request.review.kind} with its own name"


def _slice(request: AdmissionRequest, node: str) -> Iterator[str]:
    if dig(request.object or request.old_object, "spec", "nodeName") != node:
        yield "can only create and delete ResourceSlices with its own nodeName"


def _signing_request(request: AdmissionRequest, node: str) -> Iterator[str]:
    if request.object["spec"].get("signerName") in _KUBELET_SIGNERS:
        try:
            if csr_subject(request.object, "CN")[-1:] != [_USER_PREFIX + node]:
                yield f"can only create a node CSR with CN={_USER_PREFIX}{node}"
        except ValueError as error:
            yield f"sent a CSR that cannot be parsed: {error}"


_CHECKS = {
    "nodes": _node,
    "persistentvolumeclaims": _claim,
    "leases": _named_after_node,
    "csinodes": _named_after_node,
    "resourceslices": _slice,
    "certificatesigningrequests": _signing_request,
}
