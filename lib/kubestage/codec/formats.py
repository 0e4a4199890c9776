"""What the three formats share."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import orjson

from kubestage.api.errors import ApiError
from kubestage.api.fielderrors import cut

JSON = "application/json"
AGGREGATED_DISCOVERY = f"{JSON};g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
YAML = "application/yaml"
PROTOBUF = "application/vnd.kubernetes.protobuf"

MAX_DEPTH = 200
"""orjson writes 254 levels, and lists, reviews and managedFields wrap an object in a few more."""

MAX_REPORTED_FIELDS = 100
_LONGEST_SHOWN_STEP = 400
"""More than any valid label key has. Every error under a key repeats it."""

INT64 = range(-(2**63), 2**63)

_WHOLE_FLOAT = re.compile(rb"\.0[,}\]]|e\+?1[0-9][,}\]]")
_SLIPS = {
    "": "the end of the input",
    "\t": "a tab: indent with spaces",
    "`": "a backtick: remove the Markdown fence",
    "/": "a slash: JSON has no comments",
    "\u00a0": "a no-break space",
    "\u201c": "a curly quote",
}

encoding_of = json.detect_encoding
"""UTF-8, UTF-16 or UTF-32: the rule that `json.loads` has for bytes, which is also YAML's."""


class Malformed(ApiError, ValueError):
    """Input that cannot be read: a 400 in a request, and a ValueError in a file."""

    def __init__(self, message: str) -> None:
        super().__init__(400, "BadRequest", message)


@dataclass(slots=True)
class Parsed:
    value: Any
    duplicates: list[str] = field(default_factory=list)
    """Each as `duplicate field "a.b"`. The last value is kept."""
    warnings: list[str] = field(default_factory=list)
    """Input that was dropped or replaced."""


def too_deep() -> Malformed:
    return Malformed(f"exceeded max depth: values may be nested {MAX_DEPTH} levels deep")


def hint_at(character: str) -> str:
    """Names what a syntax error stopped at, if that is a common slip. Input is never quoted."""
    return f" (at {_SLIPS[character]})" if character in _SLIPS else ""


def show_path(steps: Iterable[str | int]) -> str:
    return "".join(map(_show_step, steps)).removeprefix(".")


def _show_step(step: str | int) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    return f".{cut(step, _LONGEST_SHOWN_STEP)}"


def field_note(problem: str, steps: Iterable[str | int]) -> str:
    """Such as `unknown field "spec.ports[0].nmae"`."""
    return f"{problem} field {orjson.dumps(show_path(steps)).decode()}"


def plain_number(number: float) -> int | float:
    """Go writes a whole float without a fraction, so it is read back as an integer."""
    if not number.is_integer():
        return number
    # It is written with the fewest digits that tell it from its neighbours.
    whole = int(number) if abs(number) < 2**53 else int(Decimal(repr(number)))
    return whole if whole in INT64 else number


def with_plain_numbers(value: Any) -> Any:
    """The value itself, unless it holds a whole float."""
    return _plain(value) if _WHOLE_FLOAT.search(orjson.dumps([value])) else value


def plain_json(value: Any) -> bytes:
    written = orjson.dumps(value)
    return orjson.dumps(_plain(value)) if _WHOLE_FLOAT.search(written) else written


def _plain(value: Any) -> Any:
    if type(value) is dict:
        return {key: _plain(member) for key, member in value.items()}
    if type(value) is list:
        return [_plain(item) for item in value]
    return plain_number(value) if type(value) is float else value
