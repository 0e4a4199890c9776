"""What makes a role or a binding well formed."""

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage.api.rbac import GROUP
from kubestage_registry.rules import (
    Errors,
    Rule,
    all_of,
    always,
    by,
    dns_subdomain,
    each,
    fields,
    label_selector,
    must,
    one_of,
    optional,
    path_segment,
    required,
    when,
)


def _paths_alone(rule: Object) -> Errors:
    if rule.get("apiGroups") or rule.get("resources") or rule.get("resourceNames"):
        why = "a rule cannot be for both resources and non-resource URLs"
        yield FieldError.invalid("nonResourceURLs", rule["nonResourceURLs"], why)


_RULE = fields(
    when(
        lambda rule: rule.get("nonResourceURLs"),
        _paths_alone,
        fields(
            apiGroups=required(detail="resource rules must supply at least one api group"),
            resources=required(detail="resource rules must supply at least one resource"),
        ),
    ),
    verbs=required(detail="verbs must contain at least one value"),
)
_NO_PATHS = must(lambda paths: not paths, "namespaced rules cannot apply to non-resource URLs")
_USABLE = must(lambda selector: not list(label_selector(selector)), "invalid label selector")

ROLE = fields(rules=each(_RULE, fields(nonResourceURLs=_NO_PATHS)))
CLUSTER_ROLE = fields(rules=each(_RULE))
AGGREGATION = fields(
    aggregationRule=fields(clusterRoleSelectors=required(each(label_selector, _USABLE)))
)
NEW_CLUSTER_ROLE = all_of(CLUSTER_ROLE, AGGREGATION)

_IN_GROUP = always("", one_of(GROUP))


def _binding(role_kinds: tuple[str, ...], account_namespace: Rule) -> Rule:
    subjects = {
        "ServiceAccount": fields(
            name=optional(dns_subdomain), apiGroup=one_of(""), namespace=account_namespace
        ),
        "User": fields(apiGroup=_IN_GROUP),
        "Group": fields(apiGroup=_IN_GROUP),
    }
    unknown_kind = fields(kind=always("", one_of(*subjects)))
    reference = fields(
        apiGroup=_IN_GROUP, kind=always("", one_of(*role_kinds)), name=required(path_segment)
    )
    return fields(
        roleRef=always({}, reference),
        subjects=each(fields(by("kind", subjects, unknown_kind), name=required())),
    )


ROLE_BINDING = _binding(("Role", "ClusterRole"), optional())
CLUSTER_ROLE_BINDING = _binding(("ClusterRole",), required())
