"""Rules for single values: numbers, choices, lengths, names and quantities."""

import re
from collections.abc import Callable, Sequence, Sized
from functools import lru_cache
from typing import Any

from kubestage.api import names
from kubestage.api.fielderrors import FieldError
from kubestage.api.quantity import parse_quantity
from kubestage_registry.rules.structure import Rule

Found = Sequence[FieldError]

_LONGEST_REMEMBERED = 320


def must(holds: Callable[[Any], object], detail: str) -> Rule:
    """The value is invalid unless `holds` says otherwise."""
    return lambda value: () if holds(value) else (FieldError.invalid("", value, detail),)


def at_least(floor: int) -> Rule:
    detail = f"must be greater than or equal to {floor}"
    return lambda value: () if value >= floor else (FieldError.invalid("", value, detail),)


def between(low: int, high: int) -> Rule:
    detail = f"must be between {low} and {high}, inclusive"
    return lambda value: () if low <= value <= high else (FieldError.invalid("", value, detail),)


def one_of(*choices: Any) -> Rule:
    allowed = frozenset(choices)
    return lambda value: () if value in allowed else (FieldError.not_supported("", value, choices),)


def max_bytes(limit: int) -> Rule:
    return lambda text: (FieldError.too_long("", limit),) if len(text.encode()) > limit else ()


def max_items(limit: int) -> Rule:
    def check(items: Sized) -> Found:
        return (FieldError.too_many("", len(items), limit),) if len(items) > limit else ()

    return check


def matches(pattern: str, detail: str) -> Rule:
    """The whole text matches."""
    return must(re.compile(pattern).fullmatch, detail)


def named(problems: names.NameRule) -> Rule:
    """One error for each problem with a text. Verdicts are kept: clusters repeat their names."""

    def check(text: str) -> Found:
        return tuple(FieldError.invalid("", text, problem) for problem in problems(text))

    remembered = lru_cache(1024)(check)
    return lambda text: remembered(text) if len(text) < _LONGEST_REMEMBERED else check(text)


def _port_name_problems(name: str) -> list[str]:
    broken = {
        "must be no more than 15 characters": len(name.encode()) > 15,
        "may hold only a-z, 0-9 and '-'": not re.fullmatch("[-a-z0-9]+", name),
        "must contain at least one letter (a-z)": not re.search("[a-z]", name),
        "must not contain consecutive hyphens": "--" in name,
        "must not begin or end with a hyphen": name.startswith("-") or name.endswith("-"),
    }
    return [problem for problem, applies in broken.items() if applies]


def _config_key_problems(key: str) -> list[str]:
    broken = {
        "must be no more than 253 characters": len(key.encode()) > 253,
        "a key may hold only letters, digits, '-', '_' and '.'": (
            not re.fullmatch("[-._a-zA-Z0-9]+", key)
        ),
        "must not be '.', nor start with '..'": key == "." or key.startswith(".."),
    }
    return [problem for problem, applies in broken.items() if applies]


non_negative = at_least(0)
positive = must(lambda number: number > 0, "must be greater than zero")
port_number = between(1, 65535)
protocol = one_of("SCTP", "TCP", "UDP")

dns_label = named(names.dns_label)
dns_1035_label = named(names.dns_1035_label)
dns_subdomain = named(names.dns_subdomain)
path_segment = named(names.path_segment)
qualified_name = named(names.qualified_name)
label_value = named(names.label_value)
port_name = named(_port_name_problems)
config_key = named(_config_key_problems)

non_negative_quantity = must(
    lambda text: text[0] != "-" or parse_quantity(text) >= 0, "must be greater than or equal to 0"
)
positive_quantity = must(lambda text: parse_quantity(text) > 0, "must be greater than zero")

_is_percent = re.compile("[0-9]+%").fullmatch


def port_number_or_name(port: int | str) -> Found:
    return tuple(port_name(port) if isinstance(port, str) else port_number(port))


def count_or_percent(value: int | str) -> Found:
    """A number that is not negative, or a text such as `25%`."""
    if not isinstance(value, str):
        return tuple(non_negative(value))
    why = "a percentage must be digits followed by '%'"
    return () if _is_percent(value) else (FieldError.invalid("", value, why),)


def number_in(value: int | str) -> int:
    """The number in a count or a percentage, or 0 if there is none."""
    if not isinstance(value, str):
        return value
    digits = value.removesuffix("%") if _is_percent(value) else value
    return int(digits) if re.fullmatch("[-+]?[0-9]{1,18}", digits) else 0


up_to_100_percent = must(
    lambda value: not (isinstance(value, str) and _is_percent(value) and number_in(value) > 100),
    "must not be greater than 100%",
)
