"""The JSONPath of printer columns, such as `.status.conditions[?(@.type=="Ready")].status`."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import orjson

from kubestage import offloop
from kubestage.api.quoting import quoted


class _Exhausted(Exception):
    pass


class _Effort:
    """Unions, `..` and filters multiply each other's work."""

    def __init__(self) -> None:
        self._left = MAX_VISITS

    def spend(self) -> None:
        self._left -= 1
        if not self._left % _VISITS_IN_A_CHARGE:
            offloop.charge(_VISITS_IN_A_CHARGE)
            if self._left <= 0:
                raise _Exhausted


Step = Callable[[Any, _Effort], Iterable[Any]]
Find = Callable[[Any, _Effort], Any]

_STEP = re.compile(
    r"""(?P<descend>\.\.(?=[^.]))
      | \.?\[\?\((?P<filter>(?:"[^"]*"|'[^']*'|[^)"'])*)\)\]
      | \.?\[(?P<subscripts>[^\]]*)\]
      | (?:\.|(?<=\.\.))(?P<name>(?:\\.|[^.\[\]\\\s,@$])*)""",
    re.VERBOSE,
)
_COMPARISON = re.compile(r"([^!<>=]++)([!<>=]++)(.+)")
_SLICE = re.compile(r"(-?\d{1,9})?:(-?\d{1,9})?(?::([1-9]\d{0,8})?)?")
_OPERATORS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_NO_MORE = object()
_MAX_STEPS = 64
_VISITS_IN_A_CHARGE = 100
MAX_VISITS = 500_000
"""For one column of one object. Past it, the cell is empty."""


def compile_path(text: str) -> Callable[[Any], Any]:
    """A function that gives the first value at the path, or None. Raises ValueError."""
    find = _path(text)

    def first(root: Any) -> Any:
        try:
            return find(root, _Effort())
        except _Exhausted:
            return None

    return first


def _path(text: str) -> Find:
    steps: list[Step] = []
    position = 0
    while position < len(text):
        match = _STEP.match(text, position)
        if not match or len(steps) == _MAX_STEPS:
            raise ValueError(f"cannot read the JSONPath at {quoted(text[position:][:40])}")
        steps.append(_step(match))
        position = match.end()

    def find(root: Any, effort: _Effort) -> Any:
        # Depth first, so that it stops at the first match.
        pending = [iter((root,))]
        while pending:
            effort.spend()
            if (value := next(pending[-1], _NO_MORE)) is _NO_MORE:
                pending.pop()
            elif len(pending) > len(steps):
                return value
            else:
                pending.append(iter(steps[len(pending) - 1](value, effort)))
        return None

    return find


def _step(match: re.Match[str]) -> Step:
    if match["descend"]:
        return _descendants
    if match["filter"] is not None:
        return partial(_filtered, _condition(match["filter"]))
    if match["subscripts"] is not None:
        choices = [_subscript(part.strip()) for part in match["subscripts"].split(",")]
        return partial(_union, choices)
    return _members if match["name"] == "*" else partial(_member, match["name"].replace("\\", ""))


def _member(name: str, value: Any, _: _Effort) -> Iterable[Any]:
    return (value[name],) if type(value) is dict and name in value else ()


def _members(value: Any, _: _Effort) -> Iterable[Any]:
    return value.values() if type(value) is dict else value if type(value) is list else ()


def _descendants(root: Any, effort: _Effort) -> Iterator[Any]:
    pending = [iter((root,))]
    while pending:
        if (value := next(pending[-1], _NO_MORE)) is _NO_MORE:
            pending.pop()
        else:
            yield value
            pending.append(iter(_members(value, effort)))


def _filtered(holds: Find, value: Any, effort: _Effort) -> Iterator[Any]:
    for item in value if type(value) is list else ():
        effort.spend()
        if holds(item, effort):
            yield item


def _union(choices: list[Step], value: Any, effort: _Effort) -> Iterator[Any]:
    for choice in choices:
        effort.spend()
        yield from choice(value, effort)


def _sliced(chosen: slice, value: Any, _: _Effort) -> Iterable[Any]:
    return map(value.__getitem__, range(len(value))[chosen]) if type(value) is list else ()


def _subscript(text: str) -> Step:
    if re.fullmatch(r"'[^']*'", text):
        # A dot is a step even here, unless it is escaped.
        find = _path(f".{text[1:-1]}")
        return lambda value, effort: [each for each in (find(value, effort),) if each is not None]
    if re.fullmatch(r"-?\d{1,9}", text):
        return partial(_sliced, slice(int(text), int(text) + 1 or None))
    if match := _SLICE.fullmatch(":" if text == "*" else text):
        return partial(_sliced, slice(*(int(part) if part else None for part in match.groups())))
    raise ValueError(f"invalid array index {quoted(text[:40])}")


def _condition(text: str) -> Find:
    match = _COMPARISON.fullmatch(text)
    if not match:
        present = _operand(text)
        return lambda item, effort: present(item, effort) is not None
    if match[2] not in _OPERATORS:
        raise ValueError(f"unrecognized filter operator {quoted(match[2][:40])}")
    left, compare, right = _operand(match[1]), _OPERATORS[match[2]], _operand(match[3])

    def holds(item: Any, effort: _Effort) -> bool:
        ours, theirs = left(item, effort), right(item, effort)
        comparable = type(ours) is type(theirs) and type(ours) in (str, int, float, bool)
        return comparable and bool(compare(ours, theirs))

    return holds


def _operand(text: str) -> Find:
    text = text.strip()
    if text.startswith("@"):
        return _path(text[1:])
    constant = text[1:-1] if re.fullmatch(r"'[^']*'", text) else orjson.loads(text)
    return lambda *_: constant
