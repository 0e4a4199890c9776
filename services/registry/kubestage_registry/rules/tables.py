"""What most kinds' tables share. Pairs of a column and its cell go to `Table.of`."""

import time
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any

from kubestage.api.objects import Object, dig
from kubestage.api.selectors import format_label_selector
from kubestage_registry.strategy import Column

Cell = Callable[[Object], Any]

NONE = "<none>"
_MINUTE, _HOUR, _DAY, _YEAR = 60, 3600, 86400, 365 * 86400
_UNITS = {1: "s", _MINUTE: "m", _HOUR: "h", _DAY: "d", _YEAR: "y"}
# Below each limit: the unit, and the smaller unit that shows what is left over.
_PRECISION = (
    (2 * _MINUTE, 1, 0),
    (10 * _MINUTE, _MINUTE, 1),
    (3 * _HOUR, _MINUTE, 0),
    (8 * _HOUR, _HOUR, _MINUTE),
    (2 * _DAY, _HOUR, 0),
    (8 * _DAY, _DAY, _HOUR),
    (2 * _YEAR, _DAY, 0),
    (8 * _YEAR, _YEAR, _DAY),
)


def human_duration(seconds: float) -> str:
    """Two or three significant figures: `90s`, `5m30s`, `47h`, `3d4h`."""
    whole = int(seconds)
    if whole < 0:
        return "<invalid>" if whole < -1 else "0s"
    for limit, unit, smaller in _PRECISION:
        if whole < limit:
            rest = smaller and whole % unit // smaller
            return f"{whole // unit}{_UNITS[unit]}" + (f"{rest}{_UNITS[smaller]}" if rest else "")
    return f"{whole // _YEAR}y"


def epoch(moment: str) -> float:
    return datetime.fromisoformat(moment).timestamp()


def since(moment: str | None) -> str:
    return human_duration(time.time() - epoch(moment)) if moment else "<unknown>"


def value_at(path: str, default: Any = "") -> Cell:
    """Reads the field at a dotted path."""
    keys = path.split(".")

    def read(value: Any) -> Any:
        for key in keys:
            if type(value) is not dict or (value := value.get(key)) is None:
                return default
        return value

    return read


def column(
    name: str, description: str, cell: Cell | str, *, type: str = "string", wide: bool = False
) -> tuple[Column, Cell]:
    """`cell` is a function, or the dotted path of a field (empty, 0 or false when absent)."""
    if isinstance(cell, str):
        cell = value_at(cell, {"integer": 0, "boolean": False}.get(type, ""))
    return Column(name, type, description=description, priority=int(wide)), cell


def listed(items: Iterable[str] | None, otherwise: str = NONE) -> str:
    return ",".join(items or ()) or otherwise


def labels_text(labels: Mapping[str, str] | None) -> str:
    return listed(f"{key}={value}" for key, value in sorted((labels or {}).items()))


def selector_text(selector: Object | None) -> str:
    return (selector and format_label_selector(selector)) or NONE


NAME = (
    Column("Name", format="name", description="The object's name, unique among its kind."),
    value_at("metadata.name"),
)
AGE = column(
    "Age",
    "How long ago the object was created.",
    lambda obj: since(dig(obj, "metadata", "creationTimestamp")),
)
