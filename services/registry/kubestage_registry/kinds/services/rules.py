"""What makes a Service, and a change to one, valid; and what is only warned about."""

from collections.abc import Iterator

from kubestage.api import names
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage.flags.gates import Gates
from kubestage_registry import rules as r
from kubestage_registry.kinds.services import shape
from kubestage_registry.rules.cidrs import cidr, cidr_warnings, endpoint_ip
from kubestage_registry.rules.kinds import annotation

_TOPOLOGY_HINTS = "service.kubernetes.io/topology-aware-hints"
_TOPOLOGY_MODE = "service.kubernetes.io/topology-mode"
_SOURCE_RANGES = "service.beta.kubernetes.io/load-balancer-source-ranges"

_only_balanced = r.forbidden("may only be used when `type` is 'LoadBalancer'")
_not_external_name = r.forbidden("may not be set for ExternalName services")


def _address_errors(spec: Object) -> r.Errors:
    addresses = spec.get("clusterIPs", [])
    if addresses[:1] != ([spec["clusterIP"]] if "clusterIP" in spec else []):
        why = "its first value must be the same as `clusterIP`"
        missing = FieldError.required("")
        yield FieldError.invalid("", addresses, why) if addresses else missing
    if shape.is_headless(spec):
        return
    if len(addresses) > 2 or addresses[:1] == [shape.HEADLESS]:
        yield FieldError.invalid("", addresses, "may hold up to two addresses, or 'None' alone")
    parsed = [r.parse_ip(address) for address in addresses]
    for index, address in enumerate(addresses):
        if index or address != shape.HEADLESS:
            yield from r.under(f"[{index}]", r.ip(address))
    versions = [f"IPv{address.version}" for address in parsed if address]
    if len(versions) < len(addresses):
        return
    if len(versions) > 1 and len(set(versions)) == 1:
        yield FieldError.invalid("", addresses, "may hold no more than one IP of each family")
    for index, family in enumerate(spec.get("ipFamilies", [])[: len(versions)]):
        if family in ("IPv4", "IPv6") and family != versions[index]:
            why = f"expected an {family} value, as `ipFamilies[{index}]` says"
            yield FieldError.invalid(f"[{index}]", addresses[index], why)


_cluster_ips = r.fields(
    r.at("clusterIPs", _address_errors),
    ipFamilies=r.all_of(r.each(r.one_of("IPv4", "IPv6")), r.unique()),
    ipFamilyPolicy=r.one_of("PreferDualStack", "RequireDualStack", "SingleStack"),
)
cluster_ip_errors = r.at("spec", _cluster_ips)


def _port_clashes(ports: list[Object]) -> r.Errors:
    seen: set[object] = set()
    for index, port in enumerate(ports):
        if len(ports) > 1 and "name" not in port:
            yield FieldError.required(f"[{index}].name")
        for key, path in (("name", ".name"), ("port", ""), ("nodePort", ".nodePort")):
            identity = (key, port.get(key), key == "name" or port["protocol"])
            if key in port and identity in seen:
                yield FieldError.duplicate(f"[{index}]{path}", port[key])
            seen.add(identity)


_port = r.fields(
    name=r.dns_label,
    port=r.port_number,
    protocol=r.protocol,
    targetPort=r.port_number_or_name,
    appProtocol=r.qualified_name,
)
_not_headless = r.when(
    shape.is_headless,
    r.at("clusterIPs[0]", lambda _: [FieldError.invalid("", "None", "not for this `type`")]),
)
_BY_TYPE = {
    "ClusterIP": r.fields(
        ports=r.each(r.fields(nodePort=r.forbidden("may not be used when `type` is 'ClusterIP'")))
    ),
    "ExternalName": r.fields(
        clusterIPs=_not_external_name,
        ipFamilies=_not_external_name,
        ipFamilyPolicy=_not_external_name,
        externalName=r.required(
            lambda name: r.dns_subdomain(name.removesuffix(".")), empty=(None, ".")
        ),
    ),
    "LoadBalancer": _not_headless,
    "NodePort": _not_headless,
}


def _only_where(where: str) -> r.Rule:
    return r.must(lambda _: False, f"may only be set {where}")


_spec = r.fields(
    r.by("type", _BY_TYPE),
    r.when(shape.has_cluster_ip, _cluster_ips),
    r.when(
        lambda spec: shape.has_cluster_ip(spec) and not shape.is_headless(spec),
        r.fields(ports=r.required()),
    ),
    r.when(
        shape.is_balanced,
        r.fields(loadBalancerClass=r.qualified_name),
        r.fields(loadBalancerClass=_only_balanced, allocateLoadBalancerNodePorts=_only_balanced),
    ),
    r.when(
        shape.is_external,
        r.fields(externalTrafficPolicy=r.required(r.one_of("Cluster", "Local"))),
        r.fields(externalTrafficPolicy=_only_where("for externally-accessible services")),
    ),
    r.when(
        shape.has_health_check,
        r.fields(healthCheckNodePort=r.required(r.port_number)),
        r.fields(healthCheckNodePort=_only_where("for a LoadBalancer whose traffic is 'Local'")),
    ),
    r.when(
        lambda spec: spec["sessionAffinity"] == "ClientIP",
        r.fields(
            sessionAffinityConfig=r.fields(clientIP=r.fields(timeoutSeconds=r.between(1, 86400)))
        ),
    ),
    type=r.one_of(*_BY_TYPE),
    ports=r.all_of(r.each(_port), _port_clashes),
    selector=r.labels,
    sessionAffinity=r.one_of("ClientIP", "None"),
    externalIPs=r.each(endpoint_ip),
    internalTrafficPolicy=r.one_of("Cluster", "Local"),
    trafficDistribution=r.one_of("PreferClose", "PreferSameZone", "PreferSameNode"),
)


def _source_range_errors(service: Object) -> r.Errors:
    spec, annotated = service["spec"], annotation(service, _SOURCE_RANGES)
    if ranges := spec.get("loadBalancerSourceRanges"):
        path = "spec.LoadBalancerSourceRanges"
    elif annotated is not None:
        path = f"metadata.annotations[{_SOURCE_RANGES}]"
    else:
        return
    if not shape.is_balanced(spec):
        yield from r.under(path, _only_balanced(None))
    texts = ranges or (annotated.split(",") if annotated and annotated.strip() else [])
    yield from r.under(path, r.each(cidr, indexed=bool(ranges))([each.strip() for each in texts]))


def _topology_errors(service: Object) -> r.Errors:
    hints, mode = annotation(service, _TOPOLOGY_HINTS), annotation(service, _TOPOLOGY_MODE)
    if hints is not None and mode is not None and hints != mode:
        path = f"metadata.annotations[{_TOPOLOGY_MODE}]"
        yield FieldError.invalid(path, mode, f"must match {_TOPOLOGY_HINTS} when both are set")


SERVICE = r.fields(_source_range_errors, _topology_errors, spec=_spec)


def _stack_changes(key: str, spec: Object, old: Object) -> r.Errors:
    """The second value may come and go. No value may be replaced."""
    values, before = spec.get(key, []), old.get(key, [])
    if before and not values:
        yield FieldError.invalid(f"spec.{key}[0]", values, "the primary may not be unset")
    for index in range(len(values) if len(values) == len(before) else bool(values and before)):
        if values[index] != before[index]:
            yield FieldError.invalid(f"spec.{key}[{index}]", values, "may not change once set")


_SAME_CLASS = r.immutable("spec.loadBalancerClass", why="may not change once set")


def change_errors(service: Object, old_service: Object) -> r.Errors:
    spec, old = service["spec"], old_service["spec"]
    if shape.has_cluster_ip(spec) and shape.has_cluster_ip(old):
        yield from _stack_changes("clusterIPs", spec, old)
        if not (shape.is_headless(spec) or shape.is_headless(old)):
            yield from _stack_changes("ipFamilies", spec, old)
    if shape.is_balanced(spec) and shape.is_balanced(old):
        yield from _SAME_CLASS(service, old_service)
    both_check = shape.has_health_check(spec) and shape.has_health_check(old)
    if both_check and spec.get("healthCheckNodePort") != old.get("healthCheckNodePort"):
        yield FieldError.forbidden("spec.healthCheckNodePort", "field is immutable")


hostname = r.all_of(
    r.dns_subdomain, r.must(lambda name: not r.parse_ip(name), "must be a DNS name, not an IP")
)
_ingress = r.fields(
    r.when(
        lambda ingress: "ip" in ingress,
        r.fields(ipMode=r.one_of("Proxy", "VIP")),
        r.fields(ipMode=r.forbidden("may not be specified when `ip` is not set")),
    ),
    ip=r.ip,
    hostname=hostname,
)
STATUS = r.when(
    lambda service: shape.is_balanced(service["spec"]),
    r.fields(status=r.fields(loadBalancer=r.fields(ingress=r.each(_ingress)))),
    r.fields(status=r.fields(loadBalancer=r.fields(ingress=_only_balanced))),
)


def warnings(service: Object) -> Iterator[str]:
    spec = service["spec"]
    if annotation(service, _TOPOLOGY_HINTS) is not None:
        yield f"annotation {_TOPOLOGY_HINTS} is deprecated, please use {_TOPOLOGY_MODE} instead"
    if shape.is_headless(spec):
        for key in ("loadBalancerIP", "externalIPs"):
            if key in spec:
                yield f"spec.{key} is ignored for headless services"
        if spec["sessionAffinity"] != "None":
            yield "spec.SessionAffinity is ignored for headless services"
    for key in ("clusterIPs", "externalIPs"):
        for index, address in enumerate(spec.get(key, ())):
            yield from r.ip_warnings(f"spec.{key}[{index}]", address)
    yield from r.ip_warnings("spec.loadBalancerIP", spec.get("loadBalancerIP", ""))
    for index, text in enumerate(spec.get("loadBalancerSourceRanges", ())):
        yield from cidr_warnings(f"spec.loadBalancerSourceRanges[{index}]", text)
    if shape.has_cluster_ip(spec) and "externalName" in spec:
        yield 'spec.externalName is ignored when spec.type is not "ExternalName"'
    if not shape.has_cluster_ip(spec) and "externalIPs" in spec:
        yield 'spec.externalIPs is ignored when spec.type is "ExternalName"'


def status_warnings(obj: Object, _old: Object) -> Iterator[str]:
    """For an Ingress too."""
    for index, ingress in enumerate(obj["status"].get("loadBalancer", {}).get("ingress", ())):
        yield from r.ip_warnings(f"status.loadBalancer.ingress[{index}]", ingress.get("ip", ""))


CLOSE_ONLY_SERVICE = r.all_of(
    SERVICE, r.fields(spec=r.fields(trafficDistribution=r.one_of("PreferClose")))
)
"""Without PreferSameTrafficDistribution."""


def name_rule(gates: Gates) -> names.NameRule:
    return names.dns_label if gates["RelaxedServiceNameValidation"] else names.dns_1035_label
