"""Whether the rules and selectors of a webhook or a policy take in a request. No I/O."""

from collections.abc import Iterable

from kubestage.api.objects import GroupVersionResource, Object
from kubestage.api.pods import labels_of
from kubestage.api.selectors import from_label_selector
from kubestage_admission.request import AdmissionRequest

_EVENT_GROUPS = ("", "events.k8s.io")


def _lists(rule: Object, key: str, value: str) -> bool:
    values = rule.get(key) or ()
    return value in values or "*" in values


def could_match(rule: Object, request: AdmissionRequest) -> bool:
    """Whether the rule matches the request in some version of its resource."""
    resource = request.review.resource
    namespaced = bool(request.namespace) and not request.is_namespace
    names = rule.get("resourceNames")
    return (
        _lists(rule, "operations", request.operation)
        and rule.get("scope", "*") in ("*", "Namespaced" if namespaced else "Cluster")
        and (not names or request.name in names)
        and any(_lists(rule, "apiGroups", group) for group in groups_of(request.resource))
        and any(
            name in ("*", resource) and subresource in ("*", request.subresource)
            for name, _, subresource in (
                each.partition("/") for each in rule.get("resources") or ()
            )
        )
    )


def any_could_match(rules: Iterable[Object] | None, request: AdmissionRequest) -> bool:
    """No rules may stand for all."""
    return not rules or any(could_match(rule, request) for rule in rules)


def names_version(rule: Object, resource: GroupVersionResource) -> bool:
    return _lists(rule, "apiGroups", resource.group) and _lists(
        rule, "apiVersions", resource.version
    )


def groups_of(resource: GroupVersionResource) -> Iterable[str]:
    """The groups that serve the same objects."""
    is_event = resource.resource == "events" and resource.group in _EVENT_GROUPS
    return _EVENT_GROUPS if is_event else (resource.group,)


def selects_object(selector: Object | None, request: AdmissionRequest) -> bool:
    if not (wanted := from_label_selector(selector or {})):
        return True
    objects = (request.object, request.old_object)
    return any("metadata" in obj and wanted.matches(labels_of(obj)) for obj in objects)
