"""Between v1 and v2, without loss: what v1 has no field for travels as JSON in annotations."""

from collections.abc import Callable
from typing import Any

import orjson

from kubestage.api.errors import ApiError
from kubestage.api.objects import GroupVersionKind, Object, clone, dig
from kubestage.codec import conform
from kubestage_registry.kinds.autoscaling import rules

_V2 = GroupVersionKind("autoscaling", "v2", "HorizontalPodAutoscaler")

# For each source, the fields of its v1 form in order, and where v2 has each. A `!` marks an
# amount that v1 always writes.
_NAMED = {"metricName": "metric.name"}
_SPEC_USAGE = {
    "name": "name",
    "targetAverageUtilization": "target.averageUtilization",
    "targetAverageValue": "target.averageValue",
}
_SPEC_FIELDS = {
    "object": {"target": "describedObject", **_NAMED, "targetValue": "!target.value"}
    | {"selector": "metric.selector", "averageValue": "target.averageValue"},
    "pods": {**_NAMED, "targetAverageValue": "!target.averageValue", "selector": "metric.selector"},
    "resource": _SPEC_USAGE,
    "containerResource": _SPEC_USAGE | {"container": "container"},
    "external": {**_NAMED, "metricSelector": "metric.selector", "targetValue": "target.value"}
    | {"targetAverageValue": "target.averageValue"},
}
_STATUS_USAGE = {
    "name": "name",
    "currentAverageUtilization": "current.averageUtilization",
    "currentAverageValue": "!current.averageValue",
}
_STATUS_FIELDS = {
    "object": {"target": "describedObject", **_NAMED, "currentValue": "!current.value"}
    | {"selector": "metric.selector", "averageValue": "current.averageValue"},
    "pods": {**_NAMED, "currentAverageValue": "!current.averageValue"}
    | {"selector": "metric.selector"},
    "resource": _STATUS_USAGE,
    "containerResource": _STATUS_USAGE | {"container": "container"},
    "external": {**_NAMED, "metricSelector": "metric.selector", "currentValue": "!current.value"}
    | {"currentAverageValue": "current.averageValue"},
}
Layout = dict[str, dict[str, str]]


def _flatten(metric: Object, layout: Layout) -> Object:
    flat = {"type": metric.get("type", "")}
    for source in (key for key in layout if key in metric):
        flat[source] = {}
        for key, path in layout[source].items():
            value = dig(metric[source], *path.lstrip("!").split("."))
            if value is not None or path[0] == "!":
                flat[source][key] = "0" if value is None else value
    return flat


def _target_type(source: str, target: Object) -> str:
    if source == "external":
        return "Value" if "value" in target else "AverageValue"
    if source == "object" and "averageValue" not in target:
        return "Value"
    return "Utilization" if "averageUtilization" in target else "AverageValue"


def _nest(flat: Object, layout: Layout) -> Object:
    metric = {"type": flat.get("type")}
    for source in (key for key in layout if flat.get(key) is not None):
        nested = metric[source] = {}
        for key, path in layout[source].items():
            value = flat[source].get(key, "0" if path[0] == "!" else None)
            parent, _, last = path.lstrip("!").rpartition(".")
            if value is not None:
                (nested.setdefault(parent, {}) if parent else nested)[last] = value
        if layout is _SPEC_FIELDS:
            target = nested.setdefault("target", {})
            target["type"] = _target_type(source, target)
    return metric


def _recased(value: Any, first: Callable[[str], str]) -> Any:
    """The behavior annotation's keys start with capitals."""
    if isinstance(value, dict):
        return {first(key[:1]) + key[1:]: _recased(item, first) for key, item in value.items()}
    return [_recased(item, first) for item in value] if isinstance(value, list) else value


def _flat_behavior(behavior: Object) -> Any:
    keys = ("stabilizationWindowSeconds", "selectPolicy", "policies", "tolerance")
    whole = {
        side: {key: behavior[side].get(key) for key in keys} if side in behavior else None
        for side in ("scaleUp", "scaleDown")
    }
    return _recased(whole, str.upper)


def _cpu_utilization(metric: Object, part: str) -> int | None:
    is_cpu = metric.get("type") == "Resource" and dig(metric, "resource", "name") == "cpu"
    found: int | None = dig(metric, "resource", part, "averageUtilization") if is_cpu else None
    return found


def to_v1(autoscaler: Object) -> Object:
    older: Object = clone(autoscaler) | {"apiVersion": "autoscaling/v1"}
    rules.drop_carriers(older)
    spec, status = older["spec"], older.setdefault("status", {})
    metrics, current = spec.pop("metrics", None) or [], status.pop("currentMetrics", None) or []
    others = [each for each in metrics if _cpu_utilization(each, "target") is None]
    for metric in metrics:
        if (utilization := _cpu_utilization(metric, "target")) is not None:
            spec.setdefault("targetCPUUtilizationPercentage", utilization)
    for metric in current:
        if (utilization := _cpu_utilization(metric, "current")) is not None:
            status["currentCPUUtilizationPercentage"] = utilization
    status.setdefault("currentReplicas", 0)
    status.setdefault("desiredReplicas", 0)
    carried = {
        "metrics": [_flatten(each, _SPEC_FIELDS) for each in others],
        "current-metrics": [_flatten(each, _STATUS_FIELDS) for each in current],
        "behavior": _flat_behavior(spec.pop("behavior")) if "behavior" in spec else None,
        "conditions": status.pop("conditions", None),
    }
    for name, value in carried.items():
        if value:
            annotations = older["metadata"].setdefault("annotations", {})
            annotations[rules.ANNOTATION_PREFIX + name] = orjson.dumps(value).decode()
    return older


_READERS: dict[str, tuple[str, str, Callable[[Any], Any]]] = {
    "metrics": ("spec", "metrics", lambda found: [_nest(each, _SPEC_FIELDS) for each in found]),
    "behavior": ("spec", "behavior", lambda found: _recased(found, str.lower)),
    "current-metrics": (
        "status",
        "currentMetrics",
        lambda found: [_nest(each, _STATUS_FIELDS) for each in found],
    ),
    "conditions": ("status", "conditions", lambda found: found),
}


def to_v2(autoscaler: Object) -> Object:
    newer: Object = clone(autoscaler) | {"apiVersion": _V2.api_version}
    spec, status = newer["spec"], newer.setdefault("status", {})
    if (utilization := status.pop("currentCPUUtilizationPercentage", None)) is not None:
        usage = {"name": "cpu", "current": {"averageUtilization": utilization}}
        status["currentMetrics"] = [{"type": "Resource", "resource": usage}]
    for name, (part, key, read) in _READERS.items():
        if text := dig(newer, "metadata", "annotations", rules.ANNOTATION_PREFIX + name):
            try:
                value = conform({part: {key: read(orjson.loads(text))}}, _V2)[part].get(key)
            except (ApiError, ValueError, TypeError, AttributeError):
                continue  # as in the reference, an annotation that cannot be read is dropped
            if value:
                newer[part][key] = value
    if (target := spec.pop("targetCPUUtilizationPercentage", None)) is not None:
        spec.setdefault("metrics", []).append(rules.cpu_metric(target))
    spec.setdefault("metrics", [rules.cpu_metric()])
    rules.drop_carriers(newer)
    return conform(newer, _V2)


def set_v1_defaults(autoscaler: Object) -> None:
    """Converting adds the default CPU target, which its writer must come to own."""
    autoscaler.setdefault("spec", {}).setdefault("minReplicas", 1)
    autoscaler.update(to_v1(to_v2(autoscaler)))


def convert(autoscaler: Object, api_version: str) -> Object:
    return to_v2(autoscaler) if api_version == _V2.api_version else to_v1(autoscaler)
