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

_ENDS = "and must start and end with an alphanumeric character"
_TOKEN = f"consist of alphanumeric characters, '-', '_' or '.', {_ENDS}"
_LOWER_CASE = "must consist of lower case alphanumeric characters"
_LABEL_SHOWN = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_TOKEN_SHOWN = "([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]"


def _form(rule: str, pattern: str, *examples: str) -> str:
    """Operators' tests match on these, and a CEL rule can return them."""
    shown = " or ".join(f"'{example}', " for example in examples)
    return f"{rule} (e.g. {shown}regex used for validation is '{pattern}')"


_LABEL_FORM = _form(
    f"a lowercase RFC 1123 label {_LOWER_CASE} or '-', {_ENDS}", _LABEL_SHOWN, "my-name", "123-abc"
)
_SUBDOMAIN_FORM = _form(
    f"a lowercase RFC 1123 subdomain {_LOWER_CASE}, '-' or '.', {_ENDS}",
    rf"{_LABEL_SHOWN}(\.{_LABEL_SHOWN})*",
    "example.com",
)
_1035_FORM = _form(
    f"a DNS-1035 label {_LOWER_CASE} or '-', start with an alphabetic character, "
    "and end with an alphanumeric character",
    "[a-z]([-a-z0-9]*[a-z0-9])?",
    *("my-name", "abc-123"),
)
_NAME_FORM = _form(f"must {_TOKEN}", _TOKEN_SHOWN, "MyName", "my.name", "123-abc")
_VALUE_FORM = _form(
    f"a valid label must be an empty string or {_TOKEN}",
    f"({_TOKEN_SHOWN})?",
    "MyValue",
    "my_value",
    "12345",
)


def _problems(text: str, longest: int, well_formed: object, form: str) -> list[str]:
    problems = [] if well_formed else [form]
    if len(text if well_formed else text.encode()) > longest:
        problems.insert(0, f"must be no more than {longest} characters")
    return problems


def dns_label(name: str) -> list[str]:
    form = "must not contain dots" if "." in name and _is_dns_subdomain(name) else _LABEL_FORM
    return _problems(name, LONGEST_LABEL, _is_dns_label(name), form)


def dns_subdomain(name: str) -> list[str]:
    return _problems(name, LONGEST_SUBDOMAIN, _is_dns_subdomain(name), _SUBDOMAIN_FORM)


def dns_1035_label(name: str) -> list[str]:
    return _problems(name, LONGEST_LABEL, _is_dns_label(name) and name[0].isalpha(), _1035_FORM)


def path_segment(name: str) -> list[str]:
    """What every name obeys, since it becomes part of a URL and of a key."""
    if name in (".", ".."):
        return [f"may not be '{name}'"]
    return [f"may not contain '{mark}'" for mark in "/%" if mark in name]


def qualified_name(key: str) -> list[str]:
    """A label or annotation key: a name, after an optional DNS subdomain and a slash."""
    prefix, slash, name = key.rpartition("/")
    if "/" in prefix:
        prefixed = "with an optional DNS subdomain prefix and '/' (e.g. 'example.com/MyName')"
        return [f"a qualified name {_NAME_FORM} {prefixed}"]
    problems: list[str] = []
    if slash:
        problems += dns_subdomain(prefix) if prefix else ["must be non-empty"]
        problems = [f"prefix part {problem}" for problem in problems]
    if not name:
        problems.append("name part must be non-empty")
    return problems + [
        f"name part {each}" for each in _problems(name, 63, _is_token(name), _NAME_FORM)
    ]


def label_value(value: str) -> list[str]:
    return _problems(value, LONGEST_LABEL, not value or _is_token(value), _VALUE_FORM)
