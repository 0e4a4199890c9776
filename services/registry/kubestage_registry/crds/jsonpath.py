"""The JSONPath of printer columns, such as `.status.conditions[?(@.type=="Ready")].status`."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import orjson

Step = Callable[[Any], Iterable[Any]]

_STEP = re.compile(
    r"""(?P<descend>\.\.(?=[^.]))
      | \.?\[\?\((?P<filter>(?:"[^"]*"|'[^']*'|[^)"'])*)\)\]
      | \.?\[(?P<subscripts>[^\]]*)\]
      | (?:\.|(?<=\.\.))(?P<name>(?:\\.|[^.\[\]\\\s,@$])*)""",
    re.VERBOSE,
)
_COMPARISON = re.compile(r"([^!<>=]+)([!<>=]+)(.+)")
_SLICE = re.compile(r"(-?\d{1,9})?:(-?\d{1,9})?(?::([1-9]\d{0,8})?)?")
_OPERATORS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_MAX_STEPS = 64
_MAX_MATCHES = 100_000


def compile_path(text: str) -> Callable[[Any], Any]:
    """A function that gives the first value at the path, or None. Raises ValueError."""
    steps: list[Step] = []
    position = 0
    while position < len(text):
        match = _STEP.match(text, position)
        if not match or len(steps) == _MAX_STEPS:
            raise ValueError(f"cannot read the JSONPath at {text[position:][:40]!r}")
        steps.append(_step(match))
        position = match.end()

    def first(root: Any) -> Any:
        values = [root]
        for step in steps:
            found = chain.from_iterable(map(step, values))
            values = [value for value, _ in zip(found, range(_MAX_MATCHES), strict=False)]
        return values[0] if values else None

    return first


def _step(match: re.Match[str]) -> Step:
    if match["descend"]:
        return _descendants
    if match["filter"] is not None:
        holds = _condition(match["filter"])
        return lambda value: filter(holds, value) if type(value) is list else ()
    if match["subscripts"] is not None:
        choices = [_subscript(part.strip()) for part in match["subscripts"].split(",")]
        return lambda value: chain.from_iterable(choice(value) for choice in choices)
    return _members if match["name"] == "*" else partial(_member, match["name"].replace("\\", ""))


def _member(name: str, value: Any) -> Iterable[Any]:
    return (value[name],) if type(value) is dict and name in value else ()


def _members(value: Any) -> Iterable[Any]:
    return value.values() if type(value) is dict else value if type(value) is list else ()


def _descendants(value: Any) -> Iterator[Any]:
    yield value
    for member in _members(value):
        yield from _descendants(member)


def _subscript(text: str) -> Step:
    if re.fullmatch(r"'[^']*'", text):
        return partial(_member, text[1:-1].replace("\\", ""))
    if re.fullmatch(r"-?\d{1,9}", text):
        chosen = slice(int(text), int(text) + 1 or None)
    elif match := _SLICE.fullmatch(":" if text == "*" else text):
        chosen = slice(*(int(part) if part else None for part in match.groups()))
    else:
        raise ValueError(f"invalid array index {text[:40]!r}")
    return lambda value: value[chosen] if type(value) is list else ()


def _condition(text: str) -> Callable[[Any], bool]:
    match = _COMPARISON.fullmatch(text)
    if not match:
        present = _operand(text)
        return lambda item: present(item) is not None
    if match[2] not in _OPERATORS:
        raise ValueError(f"unrecognized filter operator {match[2][:40]!r}")
    left, compare, right = _operand(match[1]), _OPERATORS[match[2]], _operand(match[3])

    def holds(item: Any) -> bool:
        ours, theirs = left(item), right(item)
        comparable = type(ours) is type(theirs) and type(ours) in (str, int, float, bool)
        return comparable and bool(compare(ours, theirs))

    return holds


def _operand(text: str) -> Callable[[Any], Any]:
    text = text.strip()
    if text.startswith("@"):
        return compile_path(text[1:])
    constant = text[1:-1] if re.fullmatch(r"'[^']*'", text) else orjson.loads(text)
    return lambda _: constant
