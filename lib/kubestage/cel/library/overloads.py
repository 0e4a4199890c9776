"""The table of functions: their signatures, their costs, and the choice among overloads."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from kubestage.cel.errors import ValueFault, no_overload
from kubestage.cel.meter import Frame
from kubestage.cel.tree import Type
from kubestage.cel.values import Duration, Timestamp, type_name

Cost = Callable[..., int]
"""From the sizes of the arguments."""

_SIGNATURE = re.compile(r"(?:(\S+) \. )?(\S+?)\((.*)\) -> (\S+)")
_ANY = ("dyn", "T")
_SHORT_NAMES = {
    "timestamp": Timestamp.type_name,
    "duration": Duration.type_name,
    "optional": "optional_type",
}


@dataclass(frozen=True)
class Overload:
    parameters: tuple[Type, ...]
    result: Type
    is_member: bool
    run: Callable[..., Any]
    cost: Cost | None
    output_size: Callable[..., int] | None
    """For a function whose result can far outgrow its arguments, which is charged beforehand."""
    declared: bool
    """False if cel-expr-python declares it."""


OVERLOADS: dict[str, list[Overload]] = {}


def implement(
    signature: str,
    run: Callable[..., Any],
    cost: Cost | None = None,
    *,
    output_size: Callable[..., int] | None = None,
    declared: bool = False,
) -> None:
    """A standard function, with a signature like `string . charAt(int) -> string`.

    `run` may raise ValueError for an argument that it cannot take.
    """
    match = _SIGNATURE.fullmatch(signature)
    if match is None:
        raise ValueError(f"not a signature: {signature}")
    target, name, arguments, result = match.groups()
    parameters = tuple(_type(text) for text in (target, *arguments.split(", ")) if text)
    overload = Overload(parameters, _type(result), bool(target), run, cost, output_size, declared)
    OVERLOADS.setdefault(name, []).append(overload)


def declare(signature: str, run: Callable[..., Any], cost: Cost | None = None) -> None:
    """A function that Kubernetes adds to CEL."""
    implement(signature, run, cost, declared=True)


def declare_parser(
    name: str, test: str, result: str, parse: Callable[..., Any], *more: str
) -> None:
    """A function that reads text, and its twin that says whether it can."""

    def parses(*arguments: Any) -> bool:
        try:
            parse(*arguments)
        except ValueError:
            return False
        return True

    parameters = ", ".join(("string", *more))
    declare(f"{name}({parameters}) -> {result}", parse, scan)
    declare(f"{test}({parameters}) -> bool", parses, scan)


def _type(text: str) -> Type:
    return Type.parse(re.sub(r"[\w.]+", lambda word: _SHORT_NAMES.get(word[0], word[0]), text))


def scan(size: int, *_: int) -> int:
    """The cost of reading through the first argument, if it is text."""
    return math.ceil(size / 10)


def size_of(value: Any) -> int:
    return len(value) if isinstance(value, str | bytes | list | dict) else 1


@lru_cache(maxsize=4096)
def _choose(name: str, kinds: tuple[str, ...]) -> Overload | None:
    for overload in OVERLOADS.get(name, ()):
        if len(overload.parameters) == len(kinds) and all(
            wanted.name in (kind, *_ANY)
            for wanted, kind in zip(overload.parameters, kinds, strict=True)
        ):
            return overload
    return None


def static_cost(name: str, types: Sequence[Type], sizes: Sequence[int]) -> int:
    overload = _choose(name, tuple(kind.name for kind in types))
    return overload.cost(*sizes) if overload and overload.cost else 1


def caller(
    name: str, arguments: Sequence[Callable[[Frame], Any]], flat: int | None = None
) -> Callable[[Frame], Any]:
    """With `flat`, a call costs that much, and the rest of its work is spare."""
    chosen: dict[tuple[type, ...], Overload] = {}

    def call(frame: Frame) -> Any:
        values = [get(frame) for get in arguments]
        classes = tuple(map(type, values))
        overload = chosen.get(classes)
        if overload is None:
            overload = _choose(name, tuple(map(type_name, values)))
            if overload is None:
                raise no_overload()
            chosen[classes] = overload
        cost = overload.cost(*map(size_of, values)) if overload.cost else 1
        if flat is None or cost == flat:
            frame.spend(cost)
        else:
            frame.spend(flat)
            frame.spend_spare(max(0, cost - flat))
        if overload.output_size:
            frame.spend_spare(max(0, overload.output_size(*values)) // 10)
        try:
            return overload.run(*values)
        except (ValueError, OverflowError) as error:
            raise ValueFault(str(error)) from None

    return call
