"""Label and field selectors. Both are requirements on a map of strings, all of which must hold."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from kubestage.api import names
from kubestage.api.errors import bad_request
from kubestage.api.objects import Object
from kubestage.api.quoting import quoted

_INTEGER = re.compile(r"([-+]?)0*([0-9]{1,19})")


def is_int64(text: str) -> bool:
    found = _INTEGER.fullmatch(text)
    return found is not None and -(2**63) <= int(found[1] + found[2]) < 2**63


@dataclass(frozen=True, slots=True)
class Requirement:
    key: str
    operator: str
    """In, NotIn, Exists, DoesNotExist, Gt or Lt."""
    values: tuple[str, ...] = ()

    def holds(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt" if value is not None and is_int64(value):
                difference = int(value) - int(self.values[0])
                return difference > 0 if self.operator == "Gt" else difference < 0
        return False

    def __str__(self) -> str:
        if self.operator in ("Exists", "DoesNotExist"):
            return self.key if self.operator == "Exists" else f"!{self.key}"
        sign = {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}[self.operator]
        if len(self.values) == 1:
            return f"{self.key}{sign}{self.values[0]}"
        return f"{self.key} {self.operator.lower()} ({','.join(sorted(self.values))})"


@dataclass(frozen=True, slots=True)
class Selector:
    """False when it has no requirements, and so matches everything."""

    requirements: tuple[Requirement, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.requirements)

    def matches(self, labels: Mapping[str, str]) -> bool:
        for requirement in self.requirements:  # noqa: SIM110 (twice as fast as all())
            if not requirement.holds(labels):
                return False
        return True

    def exact(self, key: str) -> str | None:
        """The one value that the key must have, if there is one."""
        for each in self.requirements:
            if each.key == key and each.operator == "In" and len(each.values) == 1:
                return each.values[0]
        return None


def from_label_selector(selector: Object) -> Selector:
    """A valid LabelSelector object. What an absent one means is for the caller to say."""
    labels = selector.get("matchLabels") or {}
    requirements = [Requirement(key, "In", (value,)) for key, value in labels.items()]
    for each in selector.get("matchExpressions") or ():
        requirements.append(
            Requirement(each["key"], each["operator"], tuple(each.get("values") or ()))
        )
    return Selector(tuple(requirements))


def format_label_selector(selector: Object) -> str:
    """A valid LabelSelector object as text, the way tables and Scale show it."""
    terms = [(key, f"{key}={value}") for key, value in (selector.get("matchLabels") or {}).items()]
    for each in selector.get("matchExpressions") or ():
        key, operator, values = each["key"], each["operator"], each.get("values")
        listed = f"{key} {operator.lower()} ({','.join(sorted(values or ()))})"
        terms.append((key, listed if values else str(Requirement(key, operator))))
    return ",".join(text for _, text in sorted(terms, key=lambda term: term[0]))


_SPACE = " \t\r\n"
_WORD = rf"[^{_SPACE},()=!<>]"
_GAP = f"[{_SPACE}]*+"
_BARE_TERM = re.compile(
    rf"""{_GAP}(?:!{_GAP}(?P<absent>{_WORD}+)
        |(?P<key>{_WORD}++){_GAP}(?:(?P<sign>==|!=|=|<|>){_GAP}(?P<value>{_WORD}*)
                                   |(?P<word>in|notin){_GAP}\((?P<values>[^()]*)\))?)
        {_GAP}""",
    re.VERBOSE,
)
_TERM = re.compile(rf"{_BARE_TERM.pattern}(?P<end>,|\Z)", re.VERBOSE)
_TOKEN = re.compile(rf"{_WORD}{{1,100}}|[=!]=|.?", re.DOTALL)
_OPERATORS = {"=": "In", "==": "In", "!=": "NotIn", ">": "Gt", "<": "Lt"}
_OPERATORS |= {"in": "In", "notin": "NotIn"}


def _requirement(term: re.Match[str]) -> Requirement:
    if term["absent"]:
        return Requirement(term["absent"], "DoesNotExist")
    if term["sign"]:
        return Requirement(term["key"], _OPERATORS[term["sign"]], (term["value"],))
    if term["word"]:
        values = sorted({value.strip(_SPACE) for value in term["values"].split(",")})
        return Requirement(term["key"], _OPERATORS[term["word"]], tuple(values))
    return Requirement(term["key"], "Exists")


def _ends_badly(values: str) -> bool:
    """Go takes commas two at a time, and cannot close the list after a pair."""
    commas = values[len(values.rstrip(f",{_SPACE}")) :].count(",")
    return commas > 0 and commas % 2 == 0


def _syntax_problem(rest: str, is_first: bool) -> str:
    """`rest` starts with the requirement that cannot be read."""
    term = _BARE_TERM.match(rest)
    found = _TOKEN.findall(rest[term.end() if term else 0 :][:100])[0]
    if not term and found != "!":
        wanted = "!, identifier, or 'end of string'" if is_first else "identifier after ','"
        return f"found '{found}', expected: {wanted}"
    if term and (term["absent"] or term["value"]):
        return f"found '{found}', expected: ',' or 'end of string'"
    return f"unable to parse requirement: cannot understand {quoted(rest[:100])}"


def _problems(requirement: Requirement) -> Iterator[str]:
    for problem in names.qualified_name(requirement.key):
        yield f"key {quoted(requirement.key)}: {problem}"
    for value in requirement.values:
        if requirement.operator in ("Gt", "Lt") and not is_int64(value):
            yield f"value {quoted(value)}: < and > compare integers"
        for problem in names.label_value(value):
            yield f"value {quoted(value)}: {problem}"


def _remembered(parse: Callable[[str], Selector]) -> Callable[[str], Selector]:
    cached = lru_cache(1024)(parse)
    return lambda text: cached(text) if len(text) < 1024 else parse(text)


@_remembered
def parse_labels(text: str) -> Selector:
    requirements: list[Requirement] = []
    position, more = 0, bool(text.strip(_SPACE))
    while more:
        if (term := _TERM.match(text, position)) is None or _ends_badly(term["values"] or ""):
            raise bad_request(
                _syntax_problem(text[position:].lstrip(_SPACE), is_first=not position)
            )
        requirements.append(_requirement(term))
        if problem := next(_problems(requirements[-1]), ""):
            raise bad_request(f"unable to parse requirement: {problem}")
        position, more = term.end(), bool(term["end"])
    return Selector(tuple(requirements))


_FIELD_TERMS = re.compile(r"(?:\\.?|[^,\\])+", re.DOTALL)
# The first operator counts, even if another would leave a better value: `a!==b` is an error.
_FIELD_TERM = re.compile(r"(?>([^=]*?)(!=|==|=))((?:\\[\\,=]|[^\\,=])*)")


@_remembered
def parse_fields(text: str) -> Selector:
    """Go sorts the terms, and so which of two names comes first does not depend on the caller."""
    requirements = []
    for term in sorted(_FIELD_TERMS.findall(text)):
        if (match := _FIELD_TERM.fullmatch(term)) is None:
            raise bad_request(f"invalid selector: '{text[:100]}'; can't understand '{term[:100]}'")
        key, sign, value = match.groups()
        if key or value:
            value = re.sub(r"\\(.)", r"\1", value)
            requirements.append(Requirement(key, _OPERATORS[sign], (value,)))
    return Selector(tuple(requirements))


def format_fields(selector: Selector) -> str:
    """The text that `parse_fields` reads back."""
    return ",".join(
        str(Requirement(each.key, each.operator, (re.sub(r"([\\,=])", r"\\\1", each.values[0]),)))
        for each in selector.requirements
    )
