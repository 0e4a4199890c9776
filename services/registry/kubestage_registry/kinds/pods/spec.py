"""The rules for a PodSpec, in a pod or in a template."""

import re
from collections.abc import Sequence

from kubestage.api import names
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage_registry.kinds.pods import containers, kept, resources, scheduling, security
from kubestage_registry.kinds.volumes.inline import check_volumes
from kubestage_registry.rules import (
    Errors,
    all_of,
    between,
    dns_label,
    dns_subdomain,
    each,
    fields,
    ip,
    labels,
    must,
    not_blank,
    one_of,
    qualified_name,
    required,
    under,
)
from kubestage_registry.rules.placement import tolerations


def _is_search_domain(domain: str) -> bool:
    """Unlike a name, it may be `.`, end in a dot, and hold underscores."""
    label = "_?[a-z0-9](?:[-_a-z0-9]*[a-z0-9])?"
    name = domain.removesuffix(".")
    return domain == "." or bool(len(name) <= 253 and re.fullmatch(rf"{label}(?:\.{label})*", name))


_dns_config = fields(
    nameservers=all_of(
        must(lambda servers: len(servers) <= 3, "must not have more than 3 nameservers"), each(ip)
    ),
    searches=all_of(
        must(lambda domains: len(domains) <= 32, "must not have more than 32 search paths"),
        must(lambda domains: len(" ".join(domains)) <= 2048, "must fit in 2048 characters"),
        each(must(_is_search_domain, "must be a lowercase DNS domain")),
    ),
    options=each(lambda option: required(detail="must not be empty")(option.get("name"))),
)


def _own_dns(spec: Object) -> Errors:
    why = "must be given when `dnsPolicy` is None"
    if "dnsConfig" not in spec:
        yield FieldError.required("dnsConfig", why)
    elif "nameservers" not in spec["dnsConfig"]:
        yield FieldError.required("dnsConfig.nameservers", why)


def _resource_claims(claims: Sequence[Object]) -> Errors:
    seen = set()
    for index, claim in enumerate(claims):
        if (name := claim["name"]) in seen:
            yield FieldError.duplicate(f"[{index}].name", name)
        elif not names.dns_label(name):
            seen.add(name)
        yield from under(f"[{index}]", _resource_claim(claim))


_resource_claim = fields(
    must(
        lambda claim: ("resourceClaimName" in claim) != ("resourceClaimTemplateName" in claim),
        "must have exactly one of resourceClaimName and resourceClaimTemplateName",
    ),
    name=required(dns_label),
    resourceClaimName=dns_subdomain,
    resourceClaimTemplateName=dns_subdomain,
)

_fields = fields(
    containers=required(each(containers.regular)),
    initContainers=each(containers.init),
    ephemeralContainers=each(containers.ephemeral),
    restartPolicy=one_of("Always", "OnFailure", "Never"),
    activeDeadlineSeconds=between(1, 2**31 - 1),
    dnsPolicy=one_of("ClusterFirstWithHostNet", "ClusterFirst", "Default", "None"),
    dnsConfig=_dns_config,
    nodeSelector=labels,
    serviceAccountName=dns_subdomain,
    nodeName=dns_subdomain,
    securityContext=security.pod_context,
    hostname=dns_label,
    subdomain=dns_label,
    affinity=scheduling.affinity,
    tolerations=tolerations,
    hostAliases=each(fields(ip=ip, hostnames=each(dns_subdomain))),
    priorityClassName=dns_subdomain,
    readinessGates=each(fields(conditionType=qualified_name)),
    runtimeClassName=dns_subdomain,
    preemptionPolicy=not_blank(one_of("PreemptLowerPriority", "Never")),
    overhead=resources.overhead,
    topologySpreadConstraints=scheduling.spread_constraints,
    schedulingGates=scheduling.gates,
    resourceClaims=_resource_claims,
)


def _host_network_ports(spec: Object) -> Errors:
    for index, container in enumerate(spec["containers"] or ()):
        for position, port in enumerate(container.get("ports", ())):
            if port.get("hostPort", port["containerPort"]) != port["containerPort"]:
                why = "must match `containerPort` when `hostNetwork` is true"
                path = f"containers[{index}].ports[{position}].hostPort"
                yield FieldError.invalid(path, port["hostPort"], why)


_HOST_NAMESPACES = frozenset(("hostNetwork", "hostPID", "hostIPC", "hostUsers"))


def spec_errors(spec: Object, allow_privileged: bool, pod_name: str = "") -> list[FieldError]:
    volumes, errors = check_volumes(spec.get("volumes", ()), pod_name)
    errors += _fields(spec)
    errors += containers.together_errors(spec, volumes)
    errors += security.privilege_errors(spec, allow_privileged)
    if not _HOST_NAMESPACES.isdisjoint(spec):
        errors += security.host_namespace_errors(spec)
    if "hostNetwork" in spec:
        errors += _host_network_ports(spec)
    if spec["dnsPolicy"] == "None":
        errors += _own_dns(spec)
    if "hostnameOverride" in spec:
        errors += kept.hostname_errors(spec)
    if "os" in spec:
        errors += security.operating_system_errors(spec)
    if "resources" in spec:
        errors += under("resources", resources.pod_level_errors(spec))
    return errors
