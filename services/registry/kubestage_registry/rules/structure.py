"""Rules that walk an object, and hand its parts to other rules.

A rule takes a value and gives its errors, with paths relative to that value: "" is the value
itself. Each enclosing rule adds its own step to the errors that pass through it, so a valid
object never has a path built. Any function or generator of that shape is a rule.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object

Rule = Callable[[Any], Iterable[FieldError]]
Errors = Iterator[FieldError]

_EMPTY: tuple[Any, ...] = (None, "", [])


def under(step: str, errors: Iterable[FieldError]) -> list[FieldError]:
    """The errors of a part, as seen from what holds it at `step`."""
    moved = []
    for error in errors:
        dot = "." if step and error.path and error.path[0] != "[" else ""
        moved.append(FieldError(error.problem, step + dot + error.path, error.detail, error.value))
    return moved


def all_of(*rules: Rule) -> Rule:
    if len(rules) == 1:
        return rules[0]

    def check(value: Any) -> list[FieldError]:
        errors: list[FieldError] = []
        for rule in rules:
            errors += rule(value)
        return errors

    return check


def first_of(*rules: Rule) -> Rule:
    """Stops at the first rule that finds anything."""

    def check(value: Any) -> Sequence[FieldError]:
        for rule in rules:
            if errors := list(rule(value)):
                return errors
        return ()

    return check


@dataclass(frozen=True, slots=True)
class _Always:
    """A rule that `fields` runs for an absent field too, on `zero`."""

    rule: Rule
    zero: Any

    def __call__(self, value: Any) -> Iterable[FieldError]:
        return self.rule(self.zero if value is None else value)


def always(zero: Any, *rules: Rule) -> Rule:
    """For a field whose absence means `zero` ("", 0, {} or []), which the rules must judge."""
    return _Always(all_of(*rules), zero)


def required(*rules: Rule, detail: str = "", empty: tuple[Any, ...] = _EMPTY) -> Rule:
    """Absent, "" and [] are missing (pass `empty` for others). The rules see any other value."""
    missing, rest = (FieldError.required("", detail),), all_of(*rules)
    return _Always(lambda value: missing if value in empty else rest(value), None)


def not_blank(*rules: Rule) -> Rule:
    """For a field that may be absent, but not present and empty."""
    rule = required(*rules)
    return lambda value: rule(value)


def optional(*rules: Rule) -> Rule:
    """Lets "", 0, [] and {} pass, for a field that is written even when it is empty."""
    rest = all_of(*rules)
    return lambda value: rest(value) if value else ()


def forbidden(detail: str) -> Rule:
    errors = (FieldError.forbidden("", detail),)
    return lambda _: errors


def fields(*whole: Rule, **parts: Rule) -> Rule:
    """An object: rules for the whole of it, and a rule for each field by name.

    A field that is absent or null costs nothing, unless its rule is `required` or `always`.
    """
    needed = tuple((key, rule) for key, rule in parts.items() if isinstance(rule, _Always))
    rule_for = {key: rule for key, rule in parts.items() if not isinstance(rule, _Always)}.get

    def check(obj: Object) -> list[FieldError]:
        errors: list[FieldError] = []
        for key, need in needed:
            value = obj.get(key)
            if found := need.rule(need.zero if value is None else value):
                errors += under(key, found)
        for key, value in obj.items():
            if (rule := rule_for(key)) and value is not None and (found := rule(value)):
                errors += under(key, found)
        for rule in whole:
            errors += rule(obj)
        return errors

    return check


def each(*rules: Rule, indexed: bool = True) -> Rule:
    """Every item of a list. Without `indexed`, errors name the list alone."""
    rule = all_of(*rules)

    def check(items: Sequence[Any]) -> list[FieldError]:
        errors: list[FieldError] = []
        for index, item in enumerate(items):
            if found := rule(item):
                errors += under(f"[{index}]", found) if indexed else found
        return errors

    return check


def entries(key: Rule | None = None, value: Rule | None = None, *, keyed: bool = True) -> Rule:
    """Every entry of a map, with errors at `[key]`, or without `keyed` at the map itself."""

    def check(mapping: Mapping[str, Any]) -> list[FieldError]:
        errors: list[FieldError] = []
        for name, item in mapping.items():
            if found := [*(key(name) if key else ()), *(value(item) if value else ())]:
                errors += under(f"[{name}]", found) if keyed else found
        return errors

    return check


def unique(key: str = "", *, at: str | None = None) -> Rule:
    """No item (or item's `key`) comes twice. The error is at `[index].key`, or `[index].at`."""
    step = key if at is None else at

    def check(items: Sequence[Any]) -> list[FieldError]:
        errors: list[FieldError] = []
        seen = set()
        for index, item in enumerate(items):
            value = item.get(key, "") if key else item
            if value in seen:
                errors += under(f"[{index}]", [FieldError.duplicate(step, value)])
            seen.add(value)
        return errors

    return check


def when(condition: Callable[[Any], object], then: Rule, otherwise: Rule | None = None) -> Rule:
    return lambda value: then(value) if condition(value) else otherwise(value) if otherwise else ()


def by(key: str, cases: Mapping[Any, Rule], otherwise: Rule | None = None) -> Rule:
    """Picks a rule for the whole object by the value of one of its fields ("" if absent)."""

    def check(obj: Object) -> Iterable[FieldError]:
        rule = cases.get(obj.get(key, ""), otherwise)
        return rule(obj) if rule else ()

    return check


def at(path: str, *rules: Rule) -> Rule:
    """Reports the errors of rules for this same value further down, at `path`."""
    rule = all_of(*rules)
    return lambda value: under(path, found) if (found := rule(value)) else ()


def union(members: Mapping[str, Rule | None], what: str, *, needed: bool = True) -> Rule:
    """One member is set, and checked. Those after the first, in this order, are forbidden."""
    order = {key: position for position, key in enumerate(members)}

    def check(obj: Object) -> list[FieldError]:
        present = [key for key in obj if key in order and obj[key] is not None]
        if not present:
            return [FieldError.required("", f"must specify a {what}")] if needed else []
        first, *others = sorted(present, key=order.__getitem__)
        rule = members[first]
        errors = under(first, rule(obj[first])) if rule else []
        for key in others:
            errors.append(FieldError.forbidden(key, f"may not specify more than 1 {what}"))
        return errors

    return check
