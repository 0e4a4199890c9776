"""What a Service's type implies, and the fields that follow from it."""

from kubestage.api.objects import Object

HEADLESS = "None"
_AFFINITY_SECONDS = 3 * 3600


def has_cluster_ip(spec: Object) -> bool:
    return spec.get("type") != "ExternalName"


def is_headless(spec: Object) -> bool:
    return spec.get("clusterIPs") == [HEADLESS]


def is_balanced(spec: Object) -> bool:
    return spec.get("type") == "LoadBalancer"


def has_node_ports(spec: Object) -> bool:
    return spec.get("type") in ("NodePort", "LoadBalancer")


def is_given_node_ports(spec: Object) -> bool:
    """Whether a port that names no node port gets one."""
    declined = is_balanced(spec) and spec.get("allocateLoadBalancerNodePorts") is False
    return has_node_ports(spec) and not declined


def has_health_check(spec: Object) -> bool:
    return is_balanced(spec) and spec.get("externalTrafficPolicy") == "Local"


def is_external(spec: Object) -> bool:
    return has_node_ports(spec) or (spec.get("type") == "ClusterIP" and "externalIPs" in spec)


def cluster_ips(spec: Object) -> list[str]:
    """The addresses that it holds."""
    return [ip for ip in spec.get("clusterIPs", ()) if ip not in ("", HEADLESS)]


def node_ports(spec: Object) -> set[int]:
    return {port["nodePort"] for port in spec.get("ports", ()) if port.get("nodePort")}


def held_ports(spec: Object) -> set[int]:
    return (node_ports(spec) | {spec.get("healthCheckNodePort", 0)}) - {0}


def set_defaults(service: Object) -> None:
    spec = service.setdefault("spec", {})
    spec.setdefault("type", "ClusterIP")
    affinity = spec.setdefault("sessionAffinity", "None")
    if affinity == "None":
        spec.pop("sessionAffinityConfig", None)
    elif affinity == "ClientIP":
        client = spec.setdefault("sessionAffinityConfig", {}).setdefault("clientIP", {})
        client.setdefault("timeoutSeconds", _AFFINITY_SECONDS)
    for port in spec.get("ports", ()):
        port.setdefault("protocol", "TCP")
        port["targetPort"] = port.get("targetPort") or port.get("port", 0)
    if is_external(spec):
        spec.setdefault("externalTrafficPolicy", "Cluster")
    if has_cluster_ip(spec):
        spec.setdefault("internalTrafficPolicy", "Cluster")
    if is_balanced(spec):
        spec.setdefault("allocateLoadBalancerNodePorts", True)
        for ingress in service.get("status", {}).get("loadBalancer", {}).get("ingress", ()):
            if "ip" in ingress:
                ingress.setdefault("ipMode", "VIP")


def keep_allocations(spec: Object, old: Object) -> None:
    """An update may leave out what the server picked, so that a manifest can be sent twice."""
    kept = ["clusterIP", "clusterIPs"] if has_cluster_ip(old) and has_cluster_ip(spec) else []
    if has_health_check(old) and has_health_check(spec):
        kept.append("healthCheckNodePort")
    for key in kept:
        if key in old:
            spec.setdefault(key, old[key])
    if is_given_node_ports(old) and is_given_node_ports(spec):
        named = node_ports(spec)
        before = {port.get("name"): port.get("nodePort") for port in old.get("ports", ())}
        for port in spec.get("ports", ()):
            if (number := before.get(port.get("name"))) and number not in named:
                port.setdefault("nodePort", number)


def align_cluster_ips(spec: Object, old: Object | None = None) -> None:
    """Makes `clusterIPs` follow `clusterIP`, for clients that only know of the latter."""
    single = spec.get("clusterIP")
    if old is None:
        if single:
            spec.setdefault("clusterIPs", [single])
    elif single == old.get("clusterIP"):
        if "clusterIPs" in old:
            spec.setdefault("clusterIPs", old["clusterIPs"])
    elif spec.get("clusterIPs") == old.get("clusterIPs"):
        spec.pop("clusterIPs", None)
        align_cluster_ips(spec)


# Fields that only some types have. Each group goes when the type no longer has it, unless the
# same update also changes it.
_DEPENDENT_FIELDS = (
    (has_cluster_ip, ("clusterIP", "clusterIPs")),
    (has_cluster_ip, ("ipFamilies",)),
    (has_cluster_ip, ("ipFamilyPolicy",)),
    (has_health_check, ("healthCheckNodePort",)),
    (is_balanced, ("allocateLoadBalancerNodePorts",)),
    (is_balanced, ("loadBalancerClass",)),
    (is_external, ("externalTrafficPolicy",)),
)


def drop_dependent_fields(service: Object, old_service: Object) -> None:
    spec, old = service["spec"], old_service["spec"]
    for applies, keys in _DEPENDENT_FIELDS:
        if applies(old) and not applies(spec) and all(spec.get(k) == old.get(k) for k in keys):
            for key in keys:
                spec.pop(key, None)
    if has_node_ports(old) and not has_node_ports(spec) and node_ports(spec) <= node_ports(old):
        for port in spec.get("ports", ()):
            port.pop("nodePort", None)
    if not is_balanced(spec):
        service["status"] = {**service.get("status", {}), "loadBalancer": {}}
