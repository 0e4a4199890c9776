"""What each stage may ask of the registry for itself. Only the gateway speaks for a user."""

from kubestage.api.errors import forbidden
from kubestage.api.objects import GroupResource
from kubestage.rpc import caller

_READ = frozenset({"get", "list", "watch"})
_KEEP = _READ | {"create", "update", "delete"}
_EDIT = _READ | {"update"}
_RBAC = ("roles", "rolebindings", "clusterroles", "clusterrolebindings")
_FLOW_CONTROL = ("flowschemas", "prioritylevelconfigurations")
_ANYTHING = "*"

_GRANTS: dict[str, dict[str, frozenset[str]]] = {
    "gateway": {
        "apiservices.apiregistration.k8s.io": _READ,
        **{f"{each}.flowcontrol.apiserver.k8s.io": _READ for each in _FLOW_CONTROL},
        **{f"{each}.flowcontrol.apiserver.k8s.io/status": _EDIT for each in _FLOW_CONTROL},
        "leases.coordination.k8s.io": _KEEP,
        "endpoints": _KEEP,
        "endpointslices.discovery.k8s.io": _KEEP,
        "storageversions.internal.apiserver.k8s.io": _READ | {"create"},
        "storageversions.internal.apiserver.k8s.io/status": _EDIT,
    },
    "authn": {"serviceaccounts": _READ, "pods": _READ, "nodes": _READ, "secrets": _EDIT},
    "authz": {
        **{f"{each}.rbac.authorization.k8s.io": _READ for each in _RBAC},
        "pods": _READ,
        "persistentvolumes": _READ,
        "volumeattachments.storage.k8s.io": _READ,
        "resourceslices.resource.k8s.io": _READ,
        "podcertificaterequests.certificates.k8s.io": _READ,
    },
    "admission": {
        # A policy's parameters may be of any kind.
        _ANYTHING: _READ,
        "namespaces": _READ | {"create"},
        "resourcequotas/status": _EDIT,
    },
    "aggregator-proxy": {
        "apiservices.apiregistration.k8s.io": _READ,
        "apiservices.apiregistration.k8s.io/status": _EDIT,
        "services": _READ,
        "endpoints": _READ,
        "endpointslices.discovery.k8s.io": _READ,
    },
}


def require_grant(verb: str, resource: GroupResource, subresource: str = "") -> None:
    grants = _GRANTS.get(caller(), {})
    wanted = f"{resource}/{subresource}" if subresource else str(resource)
    if verb not in grants.get(wanted, grants.get(_ANYTHING, ())):
        raise forbidden(resource, "", f"the {caller()} stage may not {verb} {wanted}")


def require_gateway(resource: GroupResource) -> None:
    if caller() != "gateway":
        raise forbidden(resource, "", f"the {caller()} stage may not speak for a user")
