"""Rules for the gated fields of a pod, which are dropped first while their gates are off."""

from collections.abc import Mapping

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, dig
from kubestage_registry import rules as r
from kubestage_registry.kinds.pods.parts import RUNNING_LISTS, containers
from kubestage_registry.rules.resources import is_extended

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
    rule = _SIGNALS.get(dig(spec, "os", "name"), _needs_system)
    return r.under("lifecycle.stopSignal", rule(signal))


_exit_codes = r.fields(operator=r.required(r.one_of("In", "NotIn")), values=r.max_items(255))
_restart_rule = r.fields(action=r.required(r.one_of("Restart")), exitCodes=r.required(_exit_codes))
restart_rules = r.fields(
    restartPolicy=r.required(r.one_of("Always", "Never", "OnFailure")),
    restartPolicyRules=r.all_of(r.max_items(20), r.each(_restart_rule)),
)


def file_key_errors(container: Object, volumes: Mapping[str, Object]) -> r.Errors:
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
    names = {each["name"] for each in containers(spec, RUNNING_LISTS)}
    mapping = r.fields(
        containerName=r.must(names.__contains__, "must name one of the pod's containers"),
        resourceName=r.must(is_extended, "must be the name of an extended resource"),
        requestName=r.dns_label,
    )
    return r.fields(resourceClaimName=r.dns_subdomain, requestMappings=r.required(r.each(mapping)))
