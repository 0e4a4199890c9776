"""A container's probes and lifecycle hooks."""

from collections.abc import Mapping

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, dig
from kubestage_registry.rules import (
    Errors,
    Rule,
    each,
    fields,
    matches,
    must,
    non_negative,
    one_of,
    port_number,
    port_number_or_name,
    positive,
    required,
    union,
)

_header_name = matches(
    "[-A-Za-z0-9]+", "an HTTP header's name may hold only letters, digits and '-'"
)
_ACTIONS: dict[str, Rule | None] = {
    "exec": fields(command=required()),
    "httpGet": fields(
        port=port_number_or_name,
        scheme=one_of("HTTP", "HTTPS"),
        httpHeaders=each(lambda header: _header_name(header["name"]), indexed=False),
    ),
    "tcpSocket": fields(port=port_number_or_name),
}
_probe_action = union(_ACTIONS | {"grpc": fields(port=port_number)}, "handler type")
_hook = union(_ACTIONS | {"sleep": None}, "handler type")
_TIMING = dict.fromkeys(
    ("initialDelaySeconds", "timeoutSeconds", "periodSeconds", "failureThreshold"), non_negative
)

_killing_probe = fields(
    _probe_action,
    successThreshold=must(lambda count: count == 1, "must be 1"),
    terminationGracePeriodSeconds=positive,
    **_TIMING,
)
_readiness_probe = fields(
    _probe_action,
    successThreshold=non_negative,
    terminationGracePeriodSeconds=must(lambda _: False, "must not be set for readinessProbes"),
    **_TIMING,
)
RULES: Mapping[str, Rule] = {
    "lifecycle": fields(postStart=_hook, preStop=_hook),
    "livenessProbe": _killing_probe,
    "readinessProbe": _readiness_probe,
    "startupProbe": _killing_probe,
}


def sleep_errors(container: Object, grace_period: int) -> Errors:
    for moment in ("postStart", "preStop"):
        hook = dig(container, "lifecycle", moment) or {}
        if (
            hook.keys() == {"sleep"}
            and not 0 <= (seconds := hook["sleep"]["seconds"]) <= grace_period
        ):
            why = f"must be between 0 and terminationGracePeriodSeconds ({grace_period})"
            yield FieldError.invalid(f"lifecycle.{moment}.sleep", seconds, why)
