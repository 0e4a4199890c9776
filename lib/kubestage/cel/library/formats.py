"""Named formats: `format.dns1123Label().validate(text)`."""

import base64
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from kubestage.api import names
from kubestage.api.quoting import quoted
from kubestage.api.urls import parse_request_url
from kubestage.cel.errors import EvalError
from kubestage.cel.library.overloads import declare, tenths
from kubestage.cel.library.times import RFC_3339
from kubestage.cel.values import NOTHING, Maybe, Opaque, Timestamp

_UUID = re.compile("-?".join(f"[0-9a-fA-F]{{{length}}}" for length in (8, 4, 4, 4, 12)))
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


def _prefix(rule: names.NameRule) -> names.NameRule:
    """A generated suffix will follow, so a prefix may end with a dash."""
    return lambda text: rule(text[:-2] + "a" if len(text) > 1 and text.endswith("-") else text)


def _uri(text: str) -> list[str]:
    try:
        parse_request_url(text)
    except ValueError as error:
        return [f"parse {quoted(text)}: {error}"]
    return []


def _pattern_length(name: str) -> int:
    """Of the regular expression by which kube-apiserver prices a format."""
    lengths = {"uri": 1103, "byte": 84, "uuid": 70, "date": 71, "datetime": 71, "labelValue": 40}
    return lengths.get(name, 30 if "Label" in name else 60)


def _reads(complaint: str, parse: Callable[[str], object]) -> names.NameRule:
    def rule(text: str) -> list[str]:
        try:
            return [] if parse(text) else [complaint]
        except (ValueError, EvalError):
            return [complaint]

    return rule


_RULES: dict[str, names.NameRule] = {
    "dns1123Label": names.dns_label,
    "dns1123Subdomain": names.dns_subdomain,
    "dns1035Label": names.dns_1035_label,
    "dns1123LabelPrefix": _prefix(names.dns_label),
    "dns1123SubdomainPrefix": _prefix(names.dns_subdomain),
    "dns1035LabelPrefix": _prefix(names.dns_1035_label),
    "qualifiedName": names.qualified_name,
    "labelValue": names.label_value,
    "uri": _uri,
    "uuid": _reads("does not match the UUID format", _UUID.fullmatch),
    "byte": _reads("invalid base64", partial(base64.b64decode, validate=True)),
    "date": _reads("invalid date", lambda text: _DATE.fullmatch(text) and Timestamp.parse(text)),
    "datetime": _reads(
        "invalid datetime", lambda t: RFC_3339.fullmatch(t.upper()) and Timestamp.parse(t)
    ),
}


@dataclass(frozen=True)
class Format(Opaque):
    type_name = "kubernetes.NamedFormat"
    name: str

    def validate(self, text: str) -> Maybe:
        problems = _RULES[self.name](text)
        return Maybe(True, problems) if problems else NOTHING


for _name in _RULES:
    declare(f"format.{_name}() -> {Format.type_name}", partial(Format, _name))
declare(
    f"format.named(string) -> optional<{Format.type_name}>",
    lambda name: Maybe(True, Format(name)) if name in _RULES else NOTHING,
)
declare(
    f"{Format.type_name} . validate(string) -> optional<list<string>>",
    Format.validate,
    lambda named, text: tenths(len(text) + 1) * math.ceil(_pattern_length(named.name) / 4),
)
