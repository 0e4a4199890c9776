"""The defaults and rules of a v2 HorizontalPodAutoscaler."""

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage_registry import rules as r
from kubestage_registry.rules import gatedfields

ANNOTATION_PREFIX = "autoscaling.alpha.kubernetes.io/"
CARRIERS = ("metrics", "behavior", "conditions", "current-metrics")
"""The annotations in which v1 carries what it has no fields for."""
SOURCES = {
    "Object": "object",
    "External": "external",
    "Pods": "pods",
    "Resource": "resource",
    "ContainerResource": "containerResource",
}
"""The field that each type of metric uses."""

_DEFAULT_UTILIZATION = 80


def cpu_metric(utilization: int = _DEFAULT_UTILIZATION) -> Object:
    target = {"type": "Utilization", "averageUtilization": utilization}
    return {"type": "Resource", "resource": {"name": "cpu", "target": target}}


def drop_carriers(autoscaler: Object) -> None:
    metadata = autoscaler.get("metadata", {})
    if annotations := metadata.get("annotations"):
        for name in CARRIERS:
            annotations.pop(ANNOTATION_PREFIX + name, None)
        if not annotations:
            del metadata["annotations"]


def set_defaults(autoscaler: Object) -> None:
    drop_carriers(autoscaler)
    spec = autoscaler.setdefault("spec", {})
    spec.setdefault("minReplicas", 1)
    spec.setdefault("metrics", [cpu_metric()])
    if (behavior := spec.get("behavior")) is not None:
        doubling = {"type": "Percent", "value": 100, "periodSeconds": 15}
        four_pods = {"type": "Pods", "value": 4, "periodSeconds": 15}
        up = {"stabilizationWindowSeconds": 0, "policies": [four_pods, dict(doubling)]}
        for key, usual in (("scaleUp", up), ("scaleDown", {"policies": [doubling]})):
            behavior[key] = {"selectPolicy": "Max"} | usual | behavior.get(key, {})


GATED = gatedfields.AUTOSCALER

_name = r.required(r.path_segment)
_reference = r.fields(kind=_name, name=_name)
_identifier = r.fields(name=_name)
_target = r.fields(
    type=r.all_of(
        r.required(),
        r.must(
            ("Utilization", "Value", "AverageValue").__contains__,
            "must be either Utilization, Value, or AverageValue",
        ),
    ),
    value=r.positive_quantity,
    averageValue=r.positive_quantity,
    averageUtilization=r.positive,
)


def _target_with(*keys: str, not_both: str = "") -> r.Rule:
    """It needs one of the keys, and a missing one is reported at the first."""

    def check(target: Object) -> r.Errors:
        count = sum(key in target for key in keys)
        if not count:
            yield FieldError.required(keys[0], f"must set {' or '.join(keys)}")
        elif count > 1 and not_both:
            yield FieldError.forbidden(not_both, f"may not set both {' and '.join(keys)}")

    return r.all_of(_target, check)


_usage_target = _target_with("averageUtilization", "averageValue", not_both="averageValue")
_container_resource = r.must(
    lambda name: (
        name in ("cpu", "memory", "ephemeral-storage")
        or name.startswith("hugepages-")
        or ("/" in name and not r.qualified_name(name))
    ),
    "must be a standard resource for containers, or an extended one",
)
_SOURCE_RULES = {
    "object": r.fields(
        describedObject=_reference, metric=_identifier, target=_target_with("averageValue", "value")
    ),
    "external": r.fields(
        metric=_identifier, target=_target_with("averageValue", "value", not_both="value")
    ),
    "pods": r.fields(metric=_identifier, target=_target_with("averageValue")),
    "resource": r.fields(name=r.required(), target=_usage_target),
    "containerResource": r.fields(
        name=r.required(_container_resource),
        container=r.required(r.dns_label),
        target=_usage_target,
    ),
}


def _metric_errors(metric: Object) -> r.Errors:
    present = [key for key in _SOURCE_RULES if key in metric]
    for key in present[:1]:
        yield from r.under(key, _SOURCE_RULES[key](metric[key]))
    expected = SOURCES.get(metric["type"])
    if not metric["type"]:
        yield FieldError.required("type", "must specify a metric source type")
    if expected is None:
        yield FieldError.not_supported("type", metric["type"], sorted(SOURCES))
    elif expected not in metric:
        yield FieldError.required(expected, "must be set for this type of metric")
    for key in present if len(present) > 1 else ():
        if key != expected:
            yield FieldError.forbidden(key, "may not be set for this type of metric")


_scaling = r.fields(
    tolerance=r.non_negative_quantity,
    stabilizationWindowSeconds=r.between(0, 3600),
    selectPolicy=r.one_of("Disabled", "Max", "Min"),
    policies=r.required(
        r.each(
            r.fields(
                type=r.one_of("Percent", "Pods"), value=r.positive, periodSeconds=r.between(1, 1800)
            )
        )
    ),
)


def _replica_errors(spec: Object) -> r.Errors:
    if spec["maxReplicas"] < spec["minReplicas"]:
        why = "must be greater than or equal to `minReplicas`"
        yield FieldError.invalid("maxReplicas", spec["maxReplicas"], why)
    if not spec["minReplicas"] and not any(
        metric["type"] in ("Object", "External") for metric in spec.get("metrics", ())
    ):
        yield FieldError.forbidden("metrics", "scaling to zero needs an Object or External metric")


def _scale_target_errors(target: Object) -> r.Errors:
    version = target.get("apiVersion", "")
    in_core = version.count("/") == 0 or version.startswith("/")
    if version.count("/") > 1 or (in_core and target["kind"] != "ReplicationController"):
        yield FieldError.invalid("apiVersion", version, "must be an API group and its version")


def _autoscaler(fewest_replicas: int) -> r.Rule:
    return r.fields(
        spec=r.fields(
            _replica_errors,
            minReplicas=r.at_least(fewest_replicas),
            maxReplicas=r.positive,
            scaleTargetRef=r.all_of(_reference, _scale_target_errors),
            metrics=r.each(_metric_errors),
            behavior=r.fields(scaleUp=_scaling, scaleDown=_scaling),
        )
    )


AUTOSCALER, SCALING_TO_ZERO = _autoscaler(1), _autoscaler(0)


def update_errors(new: Object, old: Object) -> r.Errors:
    """While scaling to zero is off, one that does so already may go on."""
    yield from (AUTOSCALER if old["spec"]["minReplicas"] else SCALING_TO_ZERO)(new)


STATUS = r.fields(status=r.fields(currentReplicas=r.non_negative, desiredReplicas=r.non_negative))
