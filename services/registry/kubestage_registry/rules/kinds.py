"""A shorthand for the usual strategy: one rule for the object, and some about changing it."""

from collections.abc import Callable, Iterable
from typing import Any

from kubestage.api.objects import Object, dig
from kubestage_registry.rules.structure import Rule
from kubestage_registry.rules.updates import UpdateRule, updating
from kubestage_registry.strategy import Create, Strategy, Update, Write, keep_spec


def _nothing(_: Object) -> tuple[()]:
    return ()


def kind(
    rule: Rule,
    *changes: UpdateRule,
    prepare: Callable[[Object], object] = _nothing,
    warn: Callable[[Object], Iterable[str]] = _nothing,
    **options: Any,
) -> Strategy:
    """`rule`, `prepare` and `warn` apply to creates and updates. `options` are a Strategy's."""

    def prepare_new(new: Object, *_: object) -> None:
        prepare(new)

    usual = {
        "create": Create(prepare_new, rule, warn),
        "update": Update(prepare_new, updating(rule, *changes), lambda new, _: warn(new)),
        "prefixed_finalizers": True,
    }
    return Strategy(**usual | options)


def spec_of(obj: Object) -> Any:
    return obj.get("spec")


def annotation(obj: Object, key: str) -> str | None:
    value: str | None = dig(obj, "metadata", "annotations", key)
    return value


def keep_all_but_status(new: Object, old: Object, write: Write) -> None:
    """For a status update that may not change metadata either."""
    keep_spec(new, old, write)
    for key in ("labels", "annotations", "finalizers", "ownerReferences", "deletionTimestamp"):
        new["metadata"].pop(key, None)
        if key in old["metadata"]:
            new["metadata"][key] = old["metadata"][key]
