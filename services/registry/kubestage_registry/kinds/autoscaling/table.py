"""How a v2 HorizontalPodAutoscaler is printed."""

from kubestage.api.objects import Object, dig
from kubestage_registry.kinds.autoscaling.rules import SOURCES
from kubestage_registry.rules.tables import AGE, NAME, NONE, column, value_at
from kubestage_registry.strategy import Table

_SHOWN = 2


def _progress(metric: Object, status: Object) -> str:
    source = SOURCES[metric["type"]]
    target, current = metric[source]["target"], dig(status, source, "current") or {}
    by_usage = source in ("resource", "containerResource")
    key = "averageUtilization" if by_usage else "value"
    key = "averageValue" if "averageValue" in target else key
    unit = "%" if key == "averageUtilization" else ""
    reached = f"{current[key]}{unit}" if key in current else "<unknown>"
    text = f"{reached}/{target.get(key)}{unit}"
    if by_usage:
        return f"{metric[source]['name']}: {text}"
    return f"{text} (avg)" if key == "averageValue" and source != "pods" else text


def _targets(autoscaler: Object) -> str:
    metrics = autoscaler["spec"].get("metrics", [])
    statuses: list[Object] = [*(dig(autoscaler, "status", "currentMetrics") or ()), *[{}] * _SHOWN]
    more = f" + {len(metrics) - _SHOWN} more..." if len(metrics) > _SHOWN else ""
    return ", ".join(map(_progress, metrics[:_SHOWN], statuses)) + more or NONE


def _reference(autoscaler: Object) -> str:
    return "{kind}/{name}".format_map(autoscaler["spec"]["scaleTargetRef"])


TABLE = Table.of(
    NAME,
    column("Reference", "What it scales.", _reference),
    column("Targets", "Each metric's value, and its target.", _targets),
    column("MinPods", "The fewest replicas.", lambda obj: str(obj["spec"]["minReplicas"])),
    column("MaxPods", "The most replicas.", value_at("spec.maxReplicas", 0)),
    column("Replicas", "The replicas that it last saw.", value_at("status.currentReplicas", 0)),
    AGE,
)
