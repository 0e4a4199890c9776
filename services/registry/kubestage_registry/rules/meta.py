"""Rules for the types that every group shares: labels, label selectors and conditions."""

from collections.abc import Mapping

from kubestage.api import metadata
from kubestage.api.fielderrors import FieldError
from kubestage_registry.rules.structure import (
    Errors,
    Rule,
    all_of,
    always,
    at,
    by,
    each,
    entries,
    fields,
    forbidden,
    required,
    unique,
)
from kubestage_registry.rules.values import (
    label_value,
    matches,
    max_bytes,
    must,
    non_negative,
    one_of,
    qualified_name,
)

labels = entries(qualified_name, label_value, keyed=False)


def annotations(values: Mapping[str, str]) -> Errors:
    return metadata.annotation_errors(values, "")


_with_values = fields(
    values=required(detail="must be specified when `operator` is 'In' or 'NotIn'")
)
_without_values = fields(
    values=forbidden("may not be specified when `operator` is 'Exists' or 'DoesNotExist'")
)
SET_OPERATORS: Mapping[str, Rule] = {
    "In": _with_values,
    "NotIn": _with_values,
    "Exists": _without_values,
    "DoesNotExist": _without_values,
}
"""What each operator asks of a requirement's values."""

unknown_operator = fields(
    operator=always("", must(lambda _: False, "not a valid selector operator"))
)
label_requirement = fields(
    by("operator", SET_OPERATORS, unknown_operator),
    key=always("", qualified_name),
    values=each(label_value),
)
label_selector = fields(matchLabels=labels, matchExpressions=each(label_requirement))


def is_empty_selector(selector: Mapping[str, object]) -> bool:
    return not (selector.get("matchLabels") or selector.get("matchExpressions"))


def _has_time(condition: Mapping[str, object]) -> Errors:
    if not condition.get("lastTransitionTime"):
        yield FieldError.required("", "must be set")


condition = fields(
    at("lastTransitionTime", _has_time),
    type=always("", qualified_name),
    status=always("", one_of("False", "True", "Unknown")),
    observedGeneration=non_negative,
    reason=required(
        matches(
            "[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?",
            "a reason starts with a letter, and holds only letters, digits, '_', ',' and ':'",
        ),
        max_bytes(1024),
        detail="must be set",
    ),
    message=max_bytes(32 * 1024),
)
conditions = all_of(unique("type"), each(condition))
"""A list of the standard Condition type."""
