"""The specs of the priority levels and FlowSchemas that every cluster starts with."""

from collections.abc import Sequence

from kubestage.api.objects import Object

MANDATORY = ("exempt", "catch-all")
"""Of both kinds. The others are suggestions, which an administrator may take over."""


def _limited(shares: int, lendable: int, queues: int = 0, hand_size: int = 6) -> Object:
    queuing = {"queues": queues, "handSize": hand_size, "queueLengthLimit": 50}
    response = {"type": "Queue", "queuing": queuing} if queues else {"type": "Reject"}
    limited = {"nominalConcurrencyShares": shares, "limitResponse": response}
    return {"type": "Limited", "limited": limited | {"lendablePercent": lendable}}


LEVELS = {
    "exempt": {"type": "Exempt", "exempt": {"nominalConcurrencyShares": 0, "lendablePercent": 0}},
    "catch-all": _limited(5, 0),
    "system": _limited(30, 33, 64),
    "node-high": _limited(40, 25, 64),
    "leader-election": _limited(10, 0, 16, hand_size=4),
    "workload-high": _limited(40, 50, 128),
    "workload-low": _limited(100, 90, 128),
    "global-default": _limited(20, 50, 128),
}


def _groups(*names: str) -> list[Object]:
    return [{"kind": "Group", "group": {"name": f"system:{name}"}} for name in names]


def _users(*names: str) -> list[Object]:
    return [{"kind": "User", "user": {"name": f"system:{name}"}} for name in names]


def _on(group: str, *resources: str, verbs: Sequence[str] = ("*",), cluster: bool = True) -> Object:
    rule = {"verbs": [*verbs], "apiGroups": [group], "resources": [*resources], "namespaces": ["*"]}
    return rule | {"clusterScope": True} if cluster else rule


def _schema(
    level: str, precedence: int, by: str, subjects: list[Object], **rules: object
) -> Object:
    everything = {
        "resourceRules": [_on("*", "*")],
        "nonResourceRules": [{"verbs": ["*"], "nonResourceURLs": ["*"]}],
    }
    return {
        "priorityLevelConfiguration": {"name": level},
        "matchingPrecedence": precedence,
        **({"distinguisherMethod": {"type": by}} if by else {}),
        "rules": [{"subjects": subjects, **(rules or everything)}],
    }


_EVERYONE = _groups("unauthenticated", "authenticated")
_SYSTEM_ACCOUNTS = [
    {"kind": "ServiceAccount", "serviceAccount": {"namespace": "kube-system", "name": "*"}}
]
_LEASES = ("coordination.k8s.io", "leases")
_PROBES = {"verbs": ["get"], "nonResourceURLs": ["/healthz", "/readyz", "/livez"]}

SCHEMAS = {
    "exempt": _schema("exempt", 1, "", _groups("masters")),
    "catch-all": _schema("catch-all", 10000, "ByUser", _EVERYONE),
    "probes": _schema("exempt", 2, "", _EVERYONE, nonResourceRules=[_PROBES]),
    "system-leader-election": _schema(
        "leader-election",
        100,
        "ByUser",
        _users("kube-controller-manager", "kube-scheduler") + _SYSTEM_ACCOUNTS,
        resourceRules=[_on(*_LEASES, verbs=("get", "create", "update"), cluster=False)],
    ),
    "system-node-high": _schema(
        "node-high",
        400,
        "ByUser",
        _groups("nodes"),
        resourceRules=[_on("", "nodes", "nodes/status"), _on(*_LEASES, cluster=False)],
    ),
    "system-nodes": _schema("system", 500, "ByUser", _groups("nodes")),
    "kube-controller-manager": _schema(
        "workload-high", 800, "ByNamespace", _users("kube-controller-manager")
    ),
    "kube-scheduler": _schema("workload-high", 800, "ByNamespace", _users("kube-scheduler")),
    "kube-system-service-accounts": _schema("workload-high", 900, "ByNamespace", _SYSTEM_ACCOUNTS),
    "service-accounts": _schema("workload-low", 9000, "ByUser", _groups("serviceaccounts")),
    "global-default": _schema("global-default", 9900, "ByUser", _EVERYONE),
}
