"""Containers of each sort, and how they must fit the pod that holds them."""

from collections.abc import Mapping, Sequence

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, dig
from kubestage_registry.kinds.pods import environment, kept, probes, resources, security
from kubestage_registry.kinds.pods.parts import is_sidecar, located_containers
from kubestage_registry.kinds.volumes.paths import descending, no_backsteps
from kubestage_registry.rules import (
    Errors,
    Rule,
    all_of,
    dns_label,
    each,
    fields,
    forbidden,
    one_of,
    port_name,
    port_number,
    protocol,
    required,
    under,
    when,
)


def _distinct_port_names(ports: Sequence[Object]) -> Errors:
    seen = set()
    for index, port in enumerate(ports):
        if (name := port.get("name")) in seen and not port_name(name or ""):
            yield FieldError.duplicate(f"[{index}].name", name)
        seen.add(name)


_ports = all_of(
    _distinct_port_names,
    each(
        fields(
            name=port_name,
            containerPort=required(port_number, empty=(None, 0)),
            hostPort=port_number,
            protocol=protocol,
        )
    ),
)


def _resize_policy(policies: Sequence[Object]) -> Errors:
    seen = set()
    for index, policy in enumerate(policies):
        if (name := policy["resourceName"]) in seen:
            yield FieldError.duplicate(f"[{index}]", name)
        seen.add(name)
        yield from _resizable(name)
        yield from _restart_on_resize(policy["restartPolicy"])


_resizable = required(one_of(*resources.COMPUTE))
_restart_on_resize = required(one_of("NotRequired", "RestartContainer"))

_COMMON: Mapping[str, Rule] = {
    "name": required(dns_label),
    "image": required(),
    "terminationMessagePolicy": one_of("File", "FallbackToLogsOnError"),
    "imagePullPolicy": one_of("Always", "IfNotPresent", "Never"),
    "ports": _ports,
    "env": environment.variables,
    "envFrom": environment.sources,
    "resources": resources.container_requirements,
    "resizePolicy": _resize_policy,
    "securityContext": security.container_context,
}
_only_for_sidecars = forbidden("may not be set for init containers without restartPolicy=Always")
_not_ephemeral = forbidden("cannot be set for an Ephemeral Container")

regular = fields(**_COMMON, **probes.RULES)
init = when(
    is_sidecar, regular, fields(**_COMMON, **dict.fromkeys(probes.RULES, _only_for_sidecars))
)
ephemeral = fields(
    fields(
        **dict.fromkeys((*probes.RULES, "ports", "resizePolicy"), _not_ephemeral),
        **dict.fromkeys(("restartPolicy", "restartPolicyRules"), _not_ephemeral),
        resources=when(bool, _not_ephemeral),
        volumeMounts=each(fields(subPath=_not_ephemeral, subPathExpr=_not_ephemeral)),
    ),
    **_COMMON,
)

_mount_options = fields(
    subPath=descending,
    subPathExpr=descending,
    mountPropagation=one_of("Bidirectional", "HostToContainer", "None"),
    recursiveReadOnly=one_of("Disabled", "Enabled", "IfPossible"),
)
_PLAIN_MOUNT = frozenset(("name", "mountPath", "readOnly"))


def _mount_option_errors(mount: Object, index: int, container: Object) -> Errors:
    yield from _mount_options(mount)
    if "subPath" in mount and "subPathExpr" in mount:
        why = "subPathExpr and subPath are mutually exclusive"
        yield FieldError.invalid(f"[{index}].subPathExpr", mount["subPathExpr"], why)
    propagation = mount.get("mountPropagation", "None")
    if propagation == "Bidirectional" and not dig(container, "securityContext", "privileged"):
        yield FieldError.forbidden("mountPropagation", "Bidirectional needs a privileged container")
    recursive = mount.get("recursiveReadOnly") in ("Enabled", "IfPossible")
    if recursive and (propagation != "None" or not mount.get("readOnly")):
        why = "may only be specified when readOnly is true and mountPropagation is None"
        yield FieldError.forbidden("recursiveReadOnly", why)


def _mount_errors(container: Object, volumes: Mapping[str, Object]) -> Errors:
    devices = {each["name"]: each["devicePath"] for each in container.get("volumeDevices", ())}
    taken = set(devices.values())
    for index, mount in enumerate(container["volumeMounts"]):
        name, path = mount["name"], mount["mountPath"]
        if not name:
            yield FieldError.required(f"[{index}].name")
        if name not in volumes:
            yield FieldError.not_found(f"[{index}].name", name)
        if name in devices:
            yield FieldError.invalid(f"[{index}].name", name, "must not be in volumeDevices too")
        if not path:
            yield FieldError.required(f"[{index}].mountPath")
        if path in taken:
            yield FieldError.invalid(f"[{index}].mountPath", path, "must be unique")
        taken.add(path)
        if not mount.keys() <= _PLAIN_MOUNT:
            yield from _mount_option_errors(mount, index, container)


def _device_errors(container: Object, volumes: Mapping[str, Object]) -> Errors:
    mounts = {each["name"]: each["mountPath"] for each in container.get("volumeMounts", ())}
    names, paths = set(mounts), set(mounts.values())
    for index, device in enumerate(container["volumeDevices"]):
        name, path = device["name"], device["devicePath"]
        at_name, at_path = f"[{index}].name", f"[{index}].devicePath"
        if not name:
            yield FieldError.required(at_name)
        if name in names:
            yield FieldError.invalid(at_name, name, "must be unique among mounts and devices")
        if name not in volumes:
            yield FieldError.not_found(at_name, name)
        elif volumes[name].keys().isdisjoint(("persistentVolumeClaim", "ephemeral")):
            yield FieldError.invalid(at_name, name, "only a claim's volume can be a device")
        if not path:
            yield FieldError.required(at_path)
        if path in paths:
            yield FieldError.invalid(at_path, path, "must be unique among mounts and devices")
        yield from under(at_path, no_backsteps(path))
        names.add(name)
        paths.add(path)


def _fit_errors(
    container: Object, spec: Object, volumes: Mapping[str, Object], declared: set[str]
) -> list[FieldError]:
    errors: list[FieldError] = []
    if "volumeMounts" in container:
        errors += under("volumeMounts", _mount_errors(container, volumes))
    if "volumeDevices" in container:
        errors += under("volumeDevices", _device_errors(container, volumes))
    if claims := container["resources"].get("claims"):
        errors += under("resources.claims", resources.claim_errors(claims, spec, declared))
    if "resizePolicy" in container and spec["restartPolicy"] == "Never":
        restarts = {each["restartPolicy"] for each in container["resizePolicy"]} - {"NotRequired"}
        why = "must be 'NotRequired' when `restartPolicy` is 'Never'"
        errors += [FieldError.invalid("resizePolicy", each, why) for each in restarts]
    return errors


def _host_port_clashes(key: str, together: Sequence[Object]) -> Errors:
    taken = set()
    for index, container in enumerate(together):
        for position, port in enumerate(container.get("ports", ())):
            if "hostPort" in port:
                address = f"{port['protocol']}/{port.get('hostIP', '')}/{port['hostPort']}"
                if address in taken:
                    yield FieldError.duplicate(
                        f"{key}[{index}].ports[{position}].hostPort", address
                    )
                taken.add(address)


def _distinct_names(spec: Object) -> Errors:
    seen = set()
    for key in ("containers", "initContainers", "ephemeralContainers"):
        for index, container in enumerate(spec.get(key) or ()):
            if (name := container["name"]) in seen:
                yield FieldError.duplicate(f"{key}[{index}].name", name)
            if name or key != "initContainers":
                seen.add(name)


def _target_errors(spec: Object) -> Errors:
    targets = {
        each["name"] for key in ("containers", "initContainers") for each in spec.get(key) or ()
    }
    for index, container in enumerate(spec["ephemeralContainers"]):
        if (target := container.get("targetContainerName")) and target not in targets:
            yield FieldError.not_found(f"ephemeralContainers[{index}].targetContainerName", target)


def together_errors(spec: Object, volumes: Mapping[str, Object]) -> list[FieldError]:
    """What only the whole spec can tell about its containers, given the volumes they can use."""
    errors = [*_distinct_names(spec), *_host_port_clashes("containers", spec["containers"] or ())]
    declared = resources.claim_names(spec)
    listed = {volume["name"]: volume for volume in spec.get("volumes", ())}
    for key, index, container in located_containers(spec):
        found = _fit_errors(container, spec, volumes, declared)
        if "env" in container:
            found += kept.file_key_errors(container, listed)
        if "lifecycle" in container and (key == "containers" or is_sidecar(container)):
            found += probes.sleep_errors(container, spec["terminationGracePeriodSeconds"])
            if (signal := container["lifecycle"].get("stopSignal")) is not None:
                found += kept.stop_signal_errors(signal, spec)
        if "restartPolicy" in container or "restartPolicyRules" in container:
            found += kept.restart_errors(container, key)
        if found:
            errors += under(f"{key}[{index}]", found)
        if key == "initContainers":
            errors += _host_port_clashes(key, [container])
    if "ephemeralContainers" in spec:
        errors += _target_errors(spec)
    return errors
