"""The table of functions: their signatures, their costs, and the choice among overloads."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from kubestage.cel.errors import ValueFault, no_overload
from kubestage.cel.inference import PLACEHOLDERS
from kubestage.cel.meter import Frame
from kubestage.cel.tree import Type
from kubestage.cel.values import Duration, Maybe, Timestamp, type_name

Cost = Callable[..., int]
"""From the arguments."""

_SIGNATURE = re.compile(r"(?:(\S+) \. )?(\S+?)\((.*)\) -> (\S+)")
_SHORT_NAMES = {
    "timestamp": Timestamp.type_name,
    "duration": Duration.type_name,
    "optional": "optional_type",
}
# These ask their first argument to do the work, and word a wrong type by whether it can.
_DELEGATING = re.compile(r"_.+_|[-!]_|size|matches")

_UNNAMED = ("@in", "!_", "contains", "startsWith", "endsWith", "findAll")
"""These do not say what they were given."""


@dataclass(frozen=True, eq=False)
class Overload:
    parameters: tuple[Type, ...]
    result: Type
    is_member: bool
    is_generic: bool
    run: Callable[..., Any]
    cost: Cost | None = None
    """What kube-apiserver charges, if not 1."""
    work: Cost | None = None
    """What the call takes beyond that, which is charged beforehand as spare."""
    is_priced_by_name: bool = False
    """Kubernetes prices these itself, even where the types leave several overloads."""
    only_stored: bool = False
    only_tolerated: bool = False
    """Release 0.1.0 ran it, and kube-apiserver does not."""
    takes_anything: bool = False
    """`run` judges its arguments' types for itself."""


OVERLOADS: dict[str, list[Overload]] = {}


def implement(
    signature: str, run: Callable[..., Any], cost: Cost | None = None, **more: Any
) -> None:
    """A function with a signature like `string . charAt(int) -> string`.

    `run` may raise ValueError for an argument that it cannot take.
    """
    match = _SIGNATURE.fullmatch(signature)
    if match is None:
        raise ValueError(f"not a signature: {signature}")
    target, name, arguments, result = match.groups()
    parameters = tuple(_type(text) for text in (target, *arguments.split(", ")) if text)
    is_generic = not set(PLACEHOLDERS).isdisjoint(re.findall(r"\w+", signature))
    overload = Overload(parameters, _type(result), bool(target), is_generic, run, cost, **more)
    OVERLOADS.setdefault(name, []).append(overload)


def declare(signature: str, run: Callable[..., Any], cost: Cost | None = None, **more: Any) -> None:
    """A function that Kubernetes adds to CEL, or prices."""
    implement(signature, run, cost, is_priced_by_name=True, **more)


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


def tenths(length: int) -> int:
    """In floating point, as kube-apiserver has it, where 30 gives 4."""
    return math.ceil(length * 0.1)


def scan(text: Any, *_: Any) -> int:
    """The cost of reading through the first argument."""
    return tenths(len(text))


def size_of(value: Any) -> int:
    if isinstance(value, str | bytes | list | dict):
        return len(value)
    return size_of(value.value) if type(value) is Maybe else 1


def _takes(overload: Overload, kinds: Sequence[str]) -> bool:
    return len(overload.parameters) == len(kinds) and (
        overload.takes_anything
        or all(
            wanted.name in (kind, "dyn", *PLACEHOLDERS)
            for wanted, kind in zip(overload.parameters, kinds, strict=True)
        )
    )


def _choose(name: str, preferred: Sequence[Overload], values: Sequence[Any]) -> Overload:
    kinds = list(map(type_name, values))
    delegates = _DELEGATING.fullmatch(name)
    for overload in (*preferred, *(OVERLOADS[name] if delegates or len(preferred) != 1 else ())):
        if _takes(overload, kinds) and (overload in preferred or not overload.only_tolerated):
            return overload
    if name in _UNNAMED:
        raise no_overload()
    if not delegates:
        raise ValueFault(f"no such overload: {name}({', '.join(kinds)})")
    if any(overload.parameters[0].name == kinds[0] for overload in OVERLOADS[name]):
        raise no_overload()
    raise ValueFault(f"no such overload: {name}")


def caller(
    name: str,
    arguments: Sequence[Callable[[Frame], Any]],
    flat: int | None = None,
    overloads: Sequence[Overload] = (),
) -> Callable[[Frame], Any]:
    """With `flat`, a call costs that much, and the rest of its work is spare."""
    chosen: dict[tuple[type, ...], Overload] = {}

    def choose(frame: Frame, values: Sequence[Any]) -> Overload:
        try:
            return _choose(name, overloads, values)
        except ValueFault as fault:
            frame.spend(flat or 0)
            fault.source = call
            raise

    def call(frame: Frame) -> Any:
        values = [get(frame) for get in arguments]
        classes = tuple(map(type, values))
        overload = chosen.get(classes)
        if overload is None:
            overload = chosen[classes] = choose(frame, values)
        cost = overload.cost(*values) if overload.cost else 1
        if flat is None or cost == flat:
            frame.spend(cost)
        else:
            frame.spend(flat)
            frame.spend_spare(max(0, cost - flat))
        if overload.work:
            frame.spend_spare(max(0, overload.work(*values)))
        try:
            return overload.run(*values)
        except (ValueError, OverflowError) as error:
            fault = ValueFault(str(error))
            fault.source = call
            raise fault from None

    return call
