"""References to a pod's own fields and resources, from its variables and its volumes."""

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage.api.quantity import parse_quantity
from kubestage_registry.rules import Errors, Rule, qualified_name
from kubestage_registry.rules.defaults import defaults
from kubestage_registry.rules.resources import HUGE_PAGES

_IDENTITY = ("metadata.name", "metadata.namespace", "metadata.uid")
_MAPS = ("metadata.annotations", "metadata.labels")
_PLACEMENT = (
    *("spec.nodeName", "spec.serviceAccountName"),
    *("status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs"),
)
_KNOWN = {
    *_IDENTITY,
    *_MAPS,
    *_PLACEMENT,
    "spec.restartPolicy",
    "spec.schedulerName",
    "status.phase",
}

_RESOURCES = tuple(
    f"{side}.{name}"
    for side in ("limits", "requests")
    for name in ("cpu", "ephemeral-storage", "memory")
)
_HUGE_PAGES = (f"limits.{HUGE_PAGES}", f"requests.{HUGE_PAGES}")
_CPU_DIVISORS = ("1m", "1")
_BYTE_DIVISORS = ("1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei")

reference_defaults = defaults(
    fieldRef=defaults(apiVersion="v1"), fileKeyRef=defaults(optional=False)
)


def _field_reference(allowed: tuple[str, ...]) -> Rule:
    def check(reference: Object) -> Errors:
        path = reference["fieldPath"]
        path = "spec.nodeName" if path == "spec.host" else path
        holder, bracket, key = path[:-2].partition("['") if path.endswith("']") else ("", "", "")
        if not path:
            yield FieldError.required("fieldPath")
        elif reference.get("apiVersion") != "v1":
            yield FieldError.invalid("fieldPath", path, "only the fields of a v1 pod can be named")
        elif bracket and holder in _MAPS:
            yield from qualified_name(key if holder == "metadata.labels" else key.lower())
        elif path not in _KNOWN:
            yield FieldError.invalid("fieldPath", path, f"field label not supported: {path}")
        elif path not in allowed:
            yield FieldError.not_supported("fieldPath", path, allowed)

    return check


variable_field = _field_reference(_IDENTITY + _PLACEMENT)
file_field = _field_reference(_MAPS + _IDENTITY)


def _resource_reference(*, needs_container: bool) -> Rule:
    def check(reference: Object) -> Errors:
        resource, divisor = reference["resource"], reference.get("divisor", "0")
        known = resource in _RESOURCES or resource.startswith(_HUGE_PAGES)
        if needs_container and not reference.get("containerName"):
            yield FieldError.required("containerName")
        elif not resource:
            yield FieldError.required("resource")
        elif not known:
            yield FieldError.not_supported("resource", resource, _RESOURCES)
        divisors = _CPU_DIVISORS if resource.endswith(".cpu") else _BYTE_DIVISORS
        if known and parse_quantity(divisor) and divisor not in divisors:
            yield FieldError.invalid("divisor", divisor, f"must be one of {', '.join(divisors)}")

    return check


variable_resource = _resource_reference(needs_container=False)
file_resource = _resource_reference(needs_container=True)
