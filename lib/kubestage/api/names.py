"""Rules for names, label keys and label values. Each returns what is wrong, or nothing."""

import re
from collections.abc import Callable

NameRule = Callable[[str], list[str]]

LONGEST_LABEL = 63
LONGEST_SUBDOMAIN = 253

_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_is_dns_label = re.compile(_LABEL).fullmatch
_is_dns_subdomain = re.compile(rf"{_LABEL}(?:\.{_LABEL})*").fullmatch
_is_token = re.compile(r"[A-Za-z0-9](?:[-A-Za-z0-9_.]*[A-Za-z0-9])?").fullmatch

_ENDS = "and must start and end with a letter or digit"
_TOKEN = f"may hold only letters, digits, '-', '_' and '.', {_ENDS}"


def _problems(text: str, longest: int, well_formed: object, form: str) -> list[str]:
    problems = [] if well_formed else [form]
    if len(text if well_formed else text.encode()) > longest:
        problems.insert(0, f"must be no more than {longest} characters")
    return problems


def dns_label(name: str) -> list[str]:
    form = f"a lowercase RFC 1123 label may hold only a-z, 0-9 and '-', {_ENDS}"
    return _problems(name, LONGEST_LABEL, _is_dns_label(name), form)


def dns_subdomain(name: str) -> list[str]:
    form = f"a lowercase RFC 1123 subdomain may hold only a-z, 0-9, '-' and '.', {_ENDS}"
    return _problems(name, LONGEST_SUBDOMAIN, _is_dns_subdomain(name), form)


def dns_1035_label(name: str) -> list[str]:
    form = (
        "a DNS-1035 label may hold only a-z, 0-9 and '-', "
        "and must start with a letter and end with a letter or digit"
    )
    return _problems(name, LONGEST_LABEL, _is_dns_label(name) and name[0].isalpha(), form)


def path_segment(name: str) -> list[str]:
    """What every name obeys, since it becomes part of a URL and of a key."""
    if name in (".", ".."):
        return [f"may not be '{name}'"]
    return [f"may not contain '{mark}'" for mark in "/%" if mark in name]


def qualified_name(key: str) -> list[str]:
    """A label or annotation key: a name, after an optional DNS subdomain and a slash."""
    prefix, slash, name = key.rpartition("/")
    if "/" in prefix:
        return ["a qualified name may have only one '/', between its prefix and its name"]
    problems: list[str] = []
    if slash:
        problems += dns_subdomain(prefix) if prefix else ["must be non-empty"]
        problems = [f"prefix part: {problem}" for problem in problems]
    if not name:
        problems.append("name part must be non-empty")
    return problems + [f"name part {each}" for each in _problems(name, 63, _is_token(name), _TOKEN)]


def label_value(value: str) -> list[str]:
    return _problems(value, LONGEST_LABEL, not value or _is_token(value), f"a label value {_TOKEN}")
