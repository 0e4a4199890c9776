"""The Node authorizer: a kubelet reads only what its own pods need.

Which objects it may write is narrowed further by the NodeRestriction admission plugin.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from kubestage.api.errors import ApiError
from kubestage.api.rbac import READ_VERBS
from kubestage.api.selectors import Requirement, parse_fields
from kubestage.flags.gates import Gates
from kubestage.pb.authz_pb2 import Access, Verdict
from kubestage.pb.user_pb2 import User
from kubestage.runtime import Context
from kubestage_authz.chain import ALLOWED, NO_OPINION, Listing
from kubestage_authz.graph import Graph

_PREFIX = "system:node:"
_LEASE_NAMESPACE = "kube-node-lease"
_EDIT = ("update", "patch")

Check = Callable[[Graph, str, Access], Awaitable[Verdict]]


async def _anything(graph: Graph, node: str, access: Access) -> Verdict:
    return ALLOWED


async def _needed(graph: Graph, node: str, access: Access) -> Verdict:
    if not access.name:
        return Verdict(reason="No Object name found")
    if await graph.needs(node, (access.resource, access.namespace, access.name)):
        return ALLOWED
    return Verdict(reason=f"no relationship found between node '{node}' and this object")


async def _own(graph: Graph, node: str, access: Access) -> Verdict:
    if access.name == node:
        return ALLOWED
    return Verdict(reason=f"node '{node}' may use only the object that has its own name")


async def _own_lease(graph: Graph, node: str, access: Access) -> Verdict:
    if access.namespace != _LEASE_NAMESPACE:
        return Verdict(reason=f"a node may use leases only in {_LEASE_NAMESPACE}")
    return ALLOWED if access.verb == "create" else await _own(graph, node, access)


async def _selected(graph: Graph, node: str, access: Access) -> Verdict:
    with suppress(ApiError):
        wanted = Requirement("spec.nodeName", "In", (node,))
        if wanted in parse_fields(access.field_selector).requirements:
            return ALLOWED
    if access.resource == "pods" and access.name:
        return await _needed(graph, node, access)
    return Verdict(reason=f"a node may {access.verb} these only with a spec.nodeName selector")


Rule = tuple[str, str, tuple[str, ...], Check]
_RULES: tuple[Rule, ...] = (
    ("", "secrets", READ_VERBS, _needed),
    ("", "configmaps", READ_VERBS, _needed),
    ("", "persistentvolumeclaims", ("get",), _needed),
    ("", "persistentvolumeclaims/status", _EDIT, _needed),
    ("", "persistentvolumes", ("get",), _needed),
    ("", "serviceaccounts/token", ("create",), _needed),
    ("", "nodes", READ_VERBS, _own),
    ("", "nodes", ("create", *_EDIT), _anything),
    ("", "nodes/status", _EDIT, _anything),
    ("", "pods", ("get",), _needed),
    ("", "pods", ("list", "watch"), _selected),
    ("", "pods", ("create", "delete"), _anything),
    ("", "pods/status", _EDIT, _anything),
    ("", "pods/eviction", ("create",), _anything),
    ("", "services", READ_VERBS, _anything),
    ("", "endpoints", ("get",), _anything),
    ("", "events", ("create", *_EDIT), _anything),
    ("authentication.k8s.io", "tokenreviews", ("create",), _anything),
    ("authorization.k8s.io", "subjectaccessreviews", ("create",), _anything),
    ("authorization.k8s.io", "localsubjectaccessreviews", ("create",), _anything),
    ("certificates.k8s.io", "certificatesigningrequests", ("create", *READ_VERBS), _anything),
    ("coordination.k8s.io", "leases", ("get", "create", "delete", *_EDIT), _own_lease),
    ("node.k8s.io", "runtimeclasses", READ_VERBS, _anything),
    ("resource.k8s.io", "resourceclaims", ("get",), _needed),
    ("resource.k8s.io", "resourceslices", ("create",), _anything),
    ("resource.k8s.io", "resourceslices", ("get", "delete", *_EDIT), _needed),
    ("resource.k8s.io", "resourceslices", ("list", "watch", "deletecollection"), _selected),
    ("storage.k8s.io", "volumeattachments", ("get",), _needed),
    ("storage.k8s.io", "csidrivers", READ_VERBS, _anything),
    ("storage.k8s.io", "csinodes", ("create",), _anything),
    ("storage.k8s.io", "csinodes", ("get", "delete", *_EDIT), _own),
)
_CERTIFICATES = "certificates.k8s.io"
_GATED_RULES: dict[str, tuple[Rule, ...]] = {
    "ClusterTrustBundle": ((_CERTIFICATES, "clustertrustbundles", READ_VERBS, _anything),),
    "KubeletServiceAccountTokenForCredentialProviders": (
        ("", "serviceaccounts", ("get",), _needed),
    ),
    "PodCertificateRequest": (
        ("", "serviceaccounts", ("get",), _needed),
        (_CERTIFICATES, "podcertificaterequests", ("create",), _anything),
        (_CERTIFICATES, "podcertificaterequests", ("get",), _needed),
        (_CERTIFICATES, "podcertificaterequests", ("list", "watch"), _selected),
    ),
}


def _checks(gates: Gates) -> dict[tuple[str, ...], Check]:
    gated = (rule for gate, rules in _GATED_RULES.items() if gates[gate] for rule in rules)
    return {
        (group, *resource.partition("/")[::2], verb): check
        for group, resource, verbs, check in (*_RULES, *gated)
        for verb in verbs
    }


def _is_node(user: User) -> bool:
    return user.name.startswith(_PREFIX) and "system:nodes" in user.groups


class NodeAuthorizer:
    def __init__(self, context: Context) -> None:
        self._graph = Graph(context)
        self._checks = _checks(context.gates)

    async def authorize(self, access: Access) -> Verdict:
        if not _is_node(access.user):
            return NO_OPINION
        if not (node := access.user.name.removeprefix(_PREFIX)):
            return Verdict(reason=f'unknown node for user "{access.user.name}"')
        check = self._checks.get((access.group, access.resource, access.subresource, access.verb))
        if check is None or not access.is_resource:
            return NO_OPINION
        return await check(self._graph, node, access)

    async def list_rules(self, user: User, namespace: str, listing: Listing) -> None:
        if _is_node(user):
            listing.cannot_list("node")
