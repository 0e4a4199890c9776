"""What is lawful in a pod or a template, but is retired or probably a mistake."""

from collections.abc import Iterator, Sequence

from kubestage.api.objects import Object, dig
from kubestage_registry.kinds.pods import annotations, scheduling
from kubestage_registry.kinds.pods.parts import located_containers
from kubestage_registry.kinds.volumes import claims, sources
from kubestage_registry.rules import ip_warnings
from kubestage_registry.rules.placement import RETIRED_LABELS, node_term_warnings

Warnings = Iterator[str]

_MOST_PORTS_COMPARED = 8
_RETIRED_VOLUMES = sources.RETIRED | {
    "gitRepo": "deprecated in v1.11, and disabled by default in v1.33+"
}
_RETIRED_ANNOTATIONS = {
    "scheduler.alpha.kubernetes.io/critical-pod": (
        'non-functional in v1.16+; use the "priorityClassName" field instead'
    ),
    "security.alpha.kubernetes.io/sysctls": (
        'non-functional in v1.11+; use the "sysctls" field instead'
    ),
    "security.alpha.kubernetes.io/unsafe-sysctls": (
        'non-functional in v1.11+; use the "sysctls" field instead'
    ),
}
_RETIRED_SECCOMP = 'non-functional in v1.27+; use the "seccompProfile" field instead'


def _placement(spec: Object) -> Warnings:
    for key in RETIRED_LABELS.keys() & spec.get("nodeSelector", ()):
        yield f"nodeSelector[{key}]: {RETIRED_LABELS[key]}"
    if nodes := dig(spec, "affinity", "nodeAffinity"):
        needed, preferred = scheduling.REQUIRED, scheduling.PREFERRED
        for index, term in enumerate(dig(nodes, needed, "nodeSelectorTerms") or ()):
            path = f"affinity.nodeAffinity.{needed}.nodeSelectorTerms[{index}]"
            yield from node_term_warnings(path, term)
        for index, weighted in enumerate(nodes.get(preferred, ())):
            path = f"affinity.nodeAffinity.{preferred}[{index}].preference"
            yield from node_term_warnings(path, weighted["preference"])
    for path, term in scheduling.pod_terms(spec):
        if "maxSkew" in term and (key := term["topologyKey"]) in RETIRED_LABELS:
            yield f"{path}.topologyKey: {key} is {RETIRED_LABELS[key]}"
        if "labelSelector" not in term:
            yield f"{path}.labelSelector: a null labelSelector results in matching no pod"


def _written_files(volume: Object) -> list[str]:
    projections = [volume[key] for key in ("configMap", "secret", "downwardAPI") if key in volume]
    for source in dig(volume, "projected", "sources") or ():
        projections += source.values()
    return [
        file["path"] for each in projections for file in each.get("items", [each]) if "path" in file
    ]


def _file_clashes(volume: Object) -> Warnings:
    if {} in (dig(volume, "projected", "sources") or ()):
        yield f'volume "{volume["name"]}" (Projected) has no sources provided'
    # In this order, whatever lies under a path comes straight after it.
    above = ""
    for path in sorted(f"{file.rstrip('/')}/" for file in _written_files(volume)):
        if above and path.startswith(above):
            yield f'volume "{volume["name"]}": overlapping paths: "{above[:-1]}" with "{path[:-1]}"'
        else:
            above = path


def _volumes(volumes: Sequence[Object]) -> Warnings:
    for index, volume in enumerate(volumes):
        for key in volume:
            if key in _RETIRED_VOLUMES:
                yield f"volumes[{index}].{sources.warned_as(key)}: {_RETIRED_VOLUMES[key]}"
        if template := dig(volume, "ephemeral", "volumeClaimTemplate"):
            path = f"volumes[{index}].ephemeral.volumeClaimTemplate.spec"
            yield from claims.spec_warnings(path, template["spec"])


def _repeats(items: Sequence[Object], key: str) -> Iterator[tuple[int, str]]:
    seen = set()
    for index, item in enumerate(items):
        if (value := item.get(key, "")) in seen:
            yield index, value
        seen.add(value)


def _names_and_addresses(spec: Object) -> Warnings:
    aliases, secrets = spec.get("hostAliases", ()), spec.get("imagePullSecrets", ())
    for index, address in _repeats(aliases, "ip"):
        yield f'hostAliases[{index}].ip: duplicate ip "{address}"'
    for index, alias in enumerate(aliases):
        yield from ip_warnings(f"hostAliases[{index}].ip", alias["ip"])
    for index, server in enumerate(dig(spec, "dnsConfig", "nameservers") or ()):
        yield from ip_warnings(f"dnsConfig.nameservers[{index}]", server)
    for index, name in _repeats(secrets, "name"):
        yield f'imagePullSecrets[{index}].name: duplicate name "{name}"'
    for index, secret in enumerate(secrets):
        if "name" not in secret:
            yield f'imagePullSecrets[{index}].name: invalid empty name ""'


def _hidden_variables(variables: Sequence[Object]) -> Warnings:
    """A repeat is taken as meant if it builds on the earlier value."""
    seen: set[str] = set()
    for index, variable in enumerate(variables):
        name, value = variable["name"], variable.get("value", "")
        if name in seen and (f"$({name})" not in value or value == f"$({name})"):
            yield (
                f'env[{index}]: hides previous definition of "{name}", '
                "which may be dropped when using apply"
            )
        seen.add(name)


def _container(container: Object) -> Warnings:
    for side, amounts in container["resources"].items():
        for name in ("memory", "ephemeral-storage") if side != "claims" else ():
            # A canonical amount with a fraction has one of these suffixes.
            if (amount := amounts.get(name)) and ("m" in amount or "-" in amount or "." in amount):
                yield from claims.fractional_bytes(f"resources.{side}[{name}]", amount)
    variables = container.get("env", ())
    if len({variable["name"] for variable in variables}) < len(variables):
        yield from _hidden_variables(variables)


def _ports(spec: Object, root: str) -> Warnings:
    numbers: dict[tuple[int, str], list[tuple[str, Object]]] = {}
    names: dict[str, str] = {}
    for key, index, container in located_containers(spec):
        for position, port in enumerate(container.get("ports", ())):
            path = f"{root}.{key}[{index}].ports[{position}]"
            address = port.get("hostIP", ""), port.get("hostPort", 0)
            if address[0] and not address[1]:
                yield f"{path}: hostIP set without hostPort"
            others = numbers.setdefault((port["containerPort"], port["protocol"]), [])
            for other_path, other in others[:_MOST_PORTS_COMPARED]:
                theirs = other.get("hostIP", ""), other.get("hostPort", 0)
                if address == theirs:
                    yield f"{path}: duplicate port definition with {other_path}"
                elif not address[1] or not theirs[1]:
                    yield f"{path}: overlapping port definition with {other_path}"
                elif address[1] == theirs[1] and bool(address[0]) != bool(theirs[0]):
                    yield f"{path}: dangerously ambiguous port definition with {other_path}"
            others.append((path, port))
            if (name := port.get("name")) and names.setdefault(name, path) != path:
                yield (
                    f'{path}: duplicate port name "{name}" with {names[name]}, '
                    f"services and probes that select ports by name will use {names[name]}"
                )


def _annotations(values: Object, spec: Object) -> Warnings:
    for key in _RETIRED_ANNOTATIONS.keys() & values.keys():
        yield f"[{key}]: {_RETIRED_ANNOTATIONS[key]}"
    if annotations.POD_SECCOMP in values and "seccompProfile" not in spec["securityContext"]:
        yield f"[{annotations.POD_SECCOMP}]: {_RETIRED_SECCOMP}"
    for _, _, container in located_containers(spec):
        context = container.get("securityContext", ())
        key = annotations.CONTAINER_SECCOMP + container["name"]
        if key in values and "seccompProfile" not in context:
            yield f"[{key}]: {_RETIRED_SECCOMP}"
        key = annotations.APP_ARMOR + container["name"]
        if key in values:
            of_pod = spec["securityContext"].get("appArmorProfile")
            if of_pod is None or of_pod != annotations.profile_of(values[key]):
                yield f'[{key}]: deprecated since v1.30; use the "appArmorProfile" field instead'


def pod_warnings(pod: Object, prefix: str = "") -> Warnings:
    """For a template, `prefix` is its path and a dot."""
    spec, root = pod["spec"], f"{prefix}spec"
    for text in (
        *_placement(spec),
        *_volumes(spec.get("volumes", ())),
        *_names_and_addresses(spec),
    ):
        yield f"{root}.{text}"
    for volume in spec.get("volumes", ()):
        yield from _file_clashes(volume)
    for key, index, container in located_containers(spec):
        for text in _container(container):
            yield f"{root}.{key}[{index}].{text}"
    yield from _ports(spec, root)
    if spec["terminationGracePeriodSeconds"] < 0:
        yield (
            f"{root}.terminationGracePeriodSeconds: must be >= 0; "
            "negative values are invalid and will be treated as 1"
        )
    if values := dig(pod, "metadata", "annotations"):
        for text in _annotations(values, spec):
            yield f"{prefix}metadata.annotations{text}"
