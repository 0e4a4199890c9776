"""Rules for what ties something to nodes: node selectors and tolerations."""

from collections.abc import Iterator

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage_registry.rules.meta import SET_OPERATORS, unknown_operator
from kubestage_registry.rules.structure import (
    Errors,
    always,
    by,
    each,
    fields,
    required,
    under,
    when,
)
from kubestage_registry.rules.values import (
    dns_subdomain,
    label_value,
    must,
    one_of,
    qualified_name,
)


def _one_value(requirement: Object) -> Errors:
    if len(requirement.get("values", ())) != 1:
        yield FieldError.required("values", "this operator takes exactly one value")


node_requirement = fields(
    by("operator", {**SET_OPERATORS, "Gt": _one_value, "Lt": _one_value}, unknown_operator),
    key=always("", qualified_name),
)
"""It lets any text be a value, as a preference may."""

_field_requirement = fields(
    by("operator", {"In": _one_value, "NotIn": _one_value}, unknown_operator),
    by(
        "key",
        {"metadata.name": fields(values=each(dns_subdomain))},
        fields(key=always("", must(lambda _: False, "not a valid field selector key"))),
    ),
)
preferred_node_term = fields(
    matchExpressions=each(node_requirement), matchFields=each(_field_requirement)
)
node_selector_term = fields(
    matchExpressions=each(node_requirement, fields(values=each(label_value))),
    matchFields=each(_field_requirement),
)
node_selector = fields(
    nodeSelectorTerms=required(
        each(node_selector_term), detail="must have at least one node selector term"
    )
)

taint_effect = one_of("NoSchedule", "PreferNoSchedule", "NoExecute")


def _toleration_operator(toleration: Object) -> Errors:
    operator, value = toleration.get("operator", ""), toleration.get("value", "")
    if operator != "Exists" and not toleration.get("key"):
        yield FieldError.invalid("operator", operator, "must be Exists when `key` is empty")
    if operator in ("", "Equal"):
        yield from under("operator", label_value(value))
    elif operator != "Exists":
        yield FieldError.not_supported("operator", operator, ("Equal", "Exists"))
    elif value:
        yield FieldError.invalid("operator", value, "value must be empty when `operator` is Exists")


_evicting = must(lambda effect: effect == "NoExecute", "must be NoExecute with `tolerationSeconds`")
tolerations = each(
    fields(
        _toleration_operator,
        when(lambda each: "tolerationSeconds" in each, fields(effect=always("", _evicting))),
        key=qualified_name,
        effect=taint_effect,
    )
)

RENAMED_LABELS = {
    "failure-domain.beta.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
    "beta.kubernetes.io/arch": "kubernetes.io/arch",
    "beta.kubernetes.io/os": "kubernetes.io/os",
    "beta.kubernetes.io/instance-type": "node.kubernetes.io/instance-type",
}
RETIRED_LABELS = {
    old: f'deprecated since v1.{14 if new.startswith("kubernetes.io") else 17}; use "{new}" instead'
    for old, new in RENAMED_LABELS.items()
} | {"node-role.kubernetes.io/master": 'use "node-role.kubernetes.io/control-plane" instead'}
"""Labels that nodes no longer carry, and the advice for each."""


def node_term_warnings(path: str, term: Object) -> Iterator[str]:
    for index, requirement in enumerate(term.get("matchExpressions", ())):
        here, key = f"{path}.matchExpressions[{index}]", requirement["key"]
        if key in RETIRED_LABELS:
            yield f"{here}.key: {key} is {RETIRED_LABELS[key]}"
        for position, value in enumerate(requirement.get("values", ())):
            for error in label_value(value):
                yield f"{here}.values[{position}]: {value} is invalid, {error.detail}"
