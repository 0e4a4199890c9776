"""Rules about a change. Each takes the new value, then the old."""

from collections.abc import Callable, Iterable
from typing import Any

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import dig
from kubestage_registry.rules.structure import Errors, Rule

UpdateRule = Callable[[Any, Any], Iterable[FieldError]]


def immutable(*paths: str) -> UpdateRule:
    """The fields at these dotted paths keep their values."""
    split = [(path, path.split(".")) for path in paths]

    def check(new: Any, old: Any) -> Errors:
        for path, keys in split:
            if (value := dig(new, *keys)) != dig(old, *keys):
                yield FieldError.immutable(path, value)

    return check


def updating(rule: Rule | None, *changes: UpdateRule) -> UpdateRule:
    """The new value obeys `rule`, and the change obeys the others."""

    def check(new: Any, old: Any) -> list[FieldError]:
        errors = list(rule(new)) if rule else []
        for change in changes:
            errors += change(new, old)
        return errors

    return check


def ratcheted(rule: Rule) -> UpdateRule:
    """The new value may keep the faults that the old one was stored with, but gain none."""

    def check(new: Any, old: Any) -> list[FieldError]:
        errors = list(rule(new))
        known = list(rule(old)) if errors else []
        return [error for error in errors if error not in known]

    return check
