"""Rules and arithmetic for lists of resources: `{"cpu": "100m", "memory": "1Gi"}`."""

import math
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Any

from kubestage.api import names
from kubestage.api.fielderrors import FieldError
from kubestage.api.quantity import format_quantity, parse_quantity
from kubestage_registry.rules.structure import Errors, Rule, under
from kubestage_registry.rules.values import named, non_negative_quantity

HUGE_PAGES = "hugepages-"
_OF_CONTAINERS = frozenset(("cpu", "memory", "ephemeral-storage"))
_COUNTS = frozenset(
    (
        *("pods", "resourcequotas", "services", "replicationcontrollers", "secrets", "configmaps"),
        *("persistentvolumeclaims", "services.nodeports", "services.loadbalancers"),
    )
)
_STANDARD = {
    *_OF_CONTAINERS,
    *_COUNTS,
    *(f"{side}.{name}" for side in ("requests", "limits") for name in _OF_CONTAINERS),
    *("storage", "requests.storage"),
}


def is_native(name: str) -> bool:
    return "/" not in name or "kubernetes.io/" in name


def is_extended(name: str) -> bool:
    """A resource that a vendor defines, and that a quota can name as `requests.<name>`."""
    if is_native(name) or name.startswith("requests."):
        return False
    return not names.qualified_name(f"requests.{name}")


def _name_problems(name: str) -> list[str]:
    standard = name in _STANDARD or name.startswith((HUGE_PAGES, f"requests.{HUGE_PAGES}"))
    unknown = [] if standard or "/" in name else ["must be a standard resource or have a domain"]
    return names.qualified_name(name) or unknown


def _container_name_problems(name: str) -> list[str]:
    problems = _name_problems(name)
    if "/" not in name and name not in _OF_CONTAINERS and not name.startswith(HUGE_PAGES):
        problems.append("must be a standard resource for containers")
    elif not is_native(name) and not is_extended(name):
        problems.append("is not a valid name for an extended resource")
    return problems


resource_name = named(_name_problems)
container_resource_name = named(_container_name_problems)


def resource_amount(name: str, text: str) -> Errors:
    yield from non_negative_quantity(text)
    if (name in _COUNTS or is_extended(name)) and parse_quantity(text).denominator != 1:
        yield FieldError.invalid("", text, "must be an integer")


def resource_list(name_rule: Rule = resource_name) -> Rule:
    """Names and amounts, with errors at `[name]`."""

    def check(amounts: Mapping[str, str]) -> Errors:
        for name, text in amounts.items():
            yield from under(f"[{name}]", [*name_rule(name), *resource_amount(name, text)])

    return check


@lru_cache(1024)
def _in_thousandths(text: str) -> str:
    value = parse_quantity(text)
    if 1000 % value.denominator == 0:
        return text
    rounded = Fraction(math.ceil(abs(value) * 1000), 1000)
    return format_quantity(rounded if value > 0 else -rounded, text)


def round_resources(amounts: dict[str, str]) -> None:
    """The defaulter of every list of resources: nothing is finer than a thousandth."""
    for name, text in amounts.items():
        amounts[name] = _in_thousandths(text)


_AMOUNT_LISTS = frozenset(("limits", "requests", "overhead", "capacity"))
_AMOUNTS = frozenset(("sizeLimit", "divisor"))


def _differences(
    one: Any, other: Any, path: str, same: Callable[[Any, Any], bool]
) -> Iterator[str]:
    if one == other:
        return
    if isinstance(one, dict) and isinstance(other, dict):
        holds_amounts = path.rpartition(".")[2] in _AMOUNT_LISTS
        for key in one | other:
            compare = _same_amount if holds_amounts or key in _AMOUNTS else _both_empty
            yield from _differences(one.get(key), other.get(key), f"{path}.{key}", compare)
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for index, (mine, theirs) in enumerate(zip(one, other, strict=True)):
            yield from _differences(mine, theirs, f"{path}[{index}]", _both_empty)
    elif not same(one, other):
        yield path.lstrip(".")


def _both_empty(one: Any, other: Any) -> bool:
    return one in (None, []) and other in (None, [])


def _same_amount(one: Any, other: Any) -> bool:
    try:
        return bool(one and other) and parse_quantity(one) == parse_quantity(other)
    except (ValueError, TypeError):
        return False


def differences(one: Any, other: Any) -> list[str]:
    """The paths at which two values differ in meaning: `1Gi` and `1073741824` do not."""
    return list(_differences(one, other, "", _both_empty))


class Meaning:
    """Equal to another when their values have no `differences`."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Meaning) and not differences(self.value, other.value)
