"""What the kinds that keep a set of pods running have in common."""

from collections.abc import Iterator

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, dig
from kubestage.api.selectors import from_label_selector
from kubestage_registry.kinds.pods.templates import TemplateAt, name_warnings
from kubestage_registry.rules import (
    Errors,
    Rule,
    UpdateRule,
    all_of,
    count_or_percent,
    fields,
    forbidden,
    gatedfields,
    is_empty_selector,
    label_selector,
    non_negative,
    one_of,
    under,
    up_to_100_percent,
)
from kubestage_registry.rules.tables import Cell, column, selector_text
from kubestage_registry.strategy import Column

TEMPLATE = TemplateAt("spec.template")
GATED_STATUS = gatedfields.REPLICAS_STATUS
SELECTOR = column(
    "Selector",
    "The labels of the pods that it manages.",
    lambda obj: selector_text(obj["spec"].get("selector")),
    wide=True,
)

share = all_of(count_or_percent, up_to_100_percent)
runs_for_ever = fields(
    spec=fields(
        restartPolicy=one_of("Always"),
        activeDeadlineSeconds=forbidden("is not supported for pods that are kept running"),
    )
)


def template_mismatch(spec: Object) -> Errors:
    """For a spec whose selector is valid. An absent one matches nothing."""
    selector, labels = spec.get("selector"), dig(spec, "template", "metadata", "labels") or {}
    if selector is None or not from_label_selector(selector).matches(labels):
        why = "`selector` does not match template `labels`"
        yield FieldError.invalid("template.metadata.labels", labels, why)


def selects(template: Rule) -> Rule:
    """The spec has a sound selector, which matches a template that obeys that rule."""

    def check(spec: Object) -> Errors:
        selector = spec.get("selector")
        if selector is None:
            yield FieldError.required("selector")
        elif errors := under("selector", label_selector(selector)):
            yield from errors
            yield FieldError.invalid("selector", selector, "invalid label selector")
            return
        elif is_empty_selector(selector):
            yield FieldError.invalid(
                "selector", selector, "an empty selector would match every pod"
            )
        yield from template_mismatch(spec)
        yield from under("template", template(spec["template"]))

    return check


def counts(*keys: str, at_most: dict[str, tuple[str, ...]] | None = None) -> UpdateRule:
    """A status: none of these is negative, and each in `at_most` is within those that it lists."""
    not_negative = fields(
        **dict.fromkeys(
            (*keys, "observedGeneration", "collisionCount", "terminatingReplicas"), non_negative
        )
    )

    def check(new: Object, old: Object) -> Errors:
        status = new["status"]
        yield from under("status", not_negative(status))
        for key, bounds in (at_most or {}).items():
            for bound in bounds:
                if (count := status.get(key, 0)) > status.get(bound, 0):
                    why = f"cannot be greater than status.{bound}"
                    yield FieldError.invalid(f"status.{key}", count, why)
        collisions, before = status.get("collisionCount"), old["status"].get("collisionCount")
        if before is not None and (collisions is None or collisions < before):
            yield FieldError.invalid(
                "status.collisionCount", collisions or 0, "cannot be decremented"
            )

    return check


def creation_warnings(obj: Object) -> Iterator[str]:
    yield from name_warnings(obj)
    yield from TEMPLATE.warnings(obj)


def ready_of_desired(obj: Object) -> str:
    return f"{obj['status'].get('readyReplicas', 0)}/{obj['spec']['replicas']}"


def count_column(name: str, description: str, path: str) -> tuple[Column, Cell]:
    return column(name, description, path, type="integer")
