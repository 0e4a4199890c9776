"""Which objects a quota with scopes counts."""

from kubestage.api import pods
from kubestage.api.objects import Object, dig
from kubestage.api.quantity import parse_quantity
from kubestage.api.selectors import Requirement


def scopes_of(quota: Object) -> list[Object]:
    spec = quota.get("spec") or {}
    listed = [{"scopeName": name, "operator": "Exists"} for name in spec.get("scopes") or ()]
    return [*listed, *(dig(spec, "scopeSelector", "matchExpressions") or ())]


def in_scope(scope: Object, resource: str, obj: Object) -> bool:
    spec = obj.get("spec") or {}
    name: str = scope["scopeName"]
    match resource, name:
        case "pods", "Terminating" | "NotTerminating":
            return ("activeDeadlineSeconds" in spec) == (name == "Terminating")
        case "pods", "BestEffort" | "NotBestEffort":
            return is_best_effort(spec) == (name == "BestEffort")
        case "pods", "PriorityClass":
            return _selects(scope, [spec.get("priorityClassName")])
        case "pods", "CrossNamespacePodAffinity":
            return _crosses_namespaces(spec)
        case "persistentvolumeclaims", "VolumeAttributesClass":
            names = [
                spec.get("volumeAttributesClassName"),
                dig(obj, "status", "currentVolumeAttributesClassName"),
                dig(obj, "status", "modifyVolumeStatus", "targetVolumeAttributesClassName"),
            ]
            return _selects(scope, names)
    return False


def _selects(scope: Object, names: list[str | None]) -> bool:
    requirement = Requirement("class", scope["operator"], tuple(scope.get("values") or ()))
    return any(map(requirement.holds, [{"class": name} for name in names if name] or [{}]))


def is_best_effort(spec: Object) -> bool:
    return not any(
        parse_quantity(dig(part, "resources", side, name) or "0")
        for part in (spec, *pods.containers(spec))
        for side in ("requests", "limits")
        for name in ("cpu", "memory")
    )


def _crosses_namespaces(spec: Object) -> bool:
    terms: list[Object] = []
    for key in ("podAffinity", "podAntiAffinity"):
        affinity = dig(spec, "affinity", key) or {}
        terms += affinity.get("requiredDuringSchedulingIgnoredDuringExecution") or ()
        preferred = affinity.get("preferredDuringSchedulingIgnoredDuringExecution") or ()
        terms += (each["podAffinityTerm"] for each in preferred)
    return any(term.get("namespaces") or "namespaceSelector" in term for term in terms)
