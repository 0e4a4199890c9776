"""Rules for the gated fields of a pod, which are dropped first while their gates are off."""

from collections.abc import Mapping

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage_registry import rules as r
from kubestage_registry.kinds.pods.parts import RUNNING_LISTS, STATUS_LISTS, containers

_LINUX_SIGNALS = """
    ABRT ALRM BUS CHLD CLD CONT FPE HUP ILL INT IO IOT KILL PIPE POLL PROF PWR QUIT SEGV STKFLT STOP
    SYS TERM TRAP TSTP TTIN TTOU URG USR1 USR2 VTALRM WINCH XCPU XFSZ RTMIN RTMAX
"""
_REAL_TIME = (*(f"RTMIN+{n}" for n in range(1, 16)), *(f"RTMAX-{n}" for n in range(1, 15)))
_SIGNALS = {
    "linux": r.one_of(*(f"SIG{name}" for name in (*_LINUX_SIGNALS.split(), *_REAL_TIME))),
    "windows": r.one_of("SIGKILL", "SIGTERM"),
}
_needs_system = r.forbidden("may not be set for containers with empty `spec.os.name`")


def stop_signal_errors(signal: str, spec: Object) -> list[FieldError]:
    rule = _SIGNALS.get(spec["os"]["name"]) if "os" in spec else _needs_system
    return r.under("lifecycle.stopSignal", rule(signal)) if rule else []


_exit_codes = r.fields(operator=r.always("", r.one_of("In", "NotIn")), values=r.max_items(255))
_restart_rule = r.fields(
    action=r.always("", r.one_of("Restart")), exitCodes=r.required(_exit_codes)
)
_restarting = r.fields(
    restartPolicy=r.required(r.one_of("Always", "Never", "OnFailure"), empty=(None,)),
    restartPolicyRules=r.all_of(r.max_items(20), r.each(_restart_rule)),
)


def restart_errors(container: Object, key: str) -> r.Errors:
    """`key` names the container's list."""
    policy = container.get("restartPolicy")
    # An init container's rules mean nothing without its policy, and are then not looked at.
    if key == "containers" or (key == "initContainers" and policy is not None):
        yield from _restarting(container)
    if key == "initContainers" and policy == "Always" and "restartPolicyRules" in container:
        yield FieldError.forbidden("restartPolicyRules", "may not be set for a sidecar")


def file_key_errors(container: Object, volumes: Mapping[str, Object]) -> r.Errors:
    """`volumes` are all of the pod's, valid or not."""
    for index, variable in enumerate(container["env"]):
        if "valueFrom" in variable and (file := variable["valueFrom"].get("fileKeyRef")):
            path, name = f"env[{index}].valueFrom.fileKeyRef.volumeName", file["volumeName"]
            if name not in volumes:
                yield FieldError.not_found(path, name)
            elif "emptyDir" not in volumes[name]:
                yield FieldError.invalid(path, name, "must name an emptyDir volume")


_hostname = r.all_of(r.max_bytes(64), r.dns_subdomain)


def hostname_errors(spec: Object) -> r.Errors:
    yield from r.under("hostnameOverride", _hostname(spec["hostnameOverride"]))
    for key in ("setHostnameAsFQDN", "hostNetwork"):
        if spec.get(key):
            yield FieldError.forbidden("hostnameOverride", f"may not be set when {key} is true")


def extended_claim_rule(spec: Object) -> r.Rule:
    asked = {
        each["name"]: each["resources"].get("requests", ())
        for each in containers(spec, RUNNING_LISTS)
    }

    def mapping(entry: Object) -> r.Errors:
        container, resource = entry["containerName"], entry["resourceName"]
        if container not in asked:
            yield FieldError.invalid("containerName", container, "must name a container of the pod")
        elif resource not in asked[container]:
            yield FieldError.invalid("resourceName", resource, "must be one that it requests")

    return r.fields(
        _mapping_errors,
        resourceClaimName=r.required(r.dns_subdomain),
        requestMappings=r.required(r.each(mapping)),
    )


def _mapping_errors(claim: Object) -> r.Errors:
    seen = set()
    for index, mapping in enumerate(claim.get("requestMappings") or ()):
        yield from r.under("requestName", r.dns_label(mapping["requestName"]))
        if (use := (mapping["containerName"], mapping["resourceName"])) in seen:
            for key in ("containerName", "resourceName"):
                yield FieldError.duplicate(f"requestMappings[{index}].{key}", mapping[key])
        seen.add(use)


_health = r.all_of(
    r.unique("resourceID"),
    r.each(r.fields(health=r.always("", r.one_of("Healthy", "Unhealthy", "Unknown")))),
)


def _allocated_rule(container: Object | None) -> r.Rule:
    asked = container["resources"] if container else {}
    claims = (f"claim:{c['name']}/{c.get('request', '')}" for c in asked.get("claims", ()))
    names = {*asked.get("requests", ()), *(claim.removesuffix("/") for claim in claims)}
    why = "must match one of the container's resource requests"
    return r.each(
        r.fields(name=r.must(lambda n: not container or n in names, why), resources=_health)
    )


def allocated_resource_errors(pod: Object) -> r.Errors:
    """What a kubelet says of the health of each container's devices."""
    for specs, statuses in STATUS_LISTS.items():
        named = {each["name"]: each for each in pod["spec"].get(specs) or ()}
        for index, status in enumerate(pod["status"].get(statuses, ())):
            if reports := status.get("allocatedResourcesStatus"):
                path = f"status.{statuses}[{index}].allocatedResourcesStatus"
                if specs == "ephemeralContainers":
                    yield FieldError.forbidden(path, "must not be specified in container status")
                else:
                    yield from r.under(path, _allocated_rule(named.get(status["name"]))(reports))
