"""The table that `kubectl get` shows for a custom resource."""

from collections.abc import Callable
from typing import Any

from kubestage import offloop
from kubestage.api.objects import Object
from kubestage.codec.scalars import as_time
from kubestage_registry.crds.jsonpath import compile_path
from kubestage_registry.crds.structure import fingerprint
from kubestage_registry.rules.tables import NAME, since
from kubestage_registry.strategy import Column, Table

_AGE = {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}


def table_of(version: Object) -> Table:
    declared = version.get("additionalPrinterColumns") or [_AGE]
    return Table.of(NAME, *map(_column, declared))


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else fingerprint(value).decode()


def _column(declared: Object) -> tuple[Column, Callable[[Object], Any]]:
    kind, path = declared["type"], declared["jsonPath"]
    about = declared.get("description") or f"The value at {path}."
    column = Column(
        declared["name"], kind, declared.get("format", ""), about, declared.get("priority", 0)
    )
    try:
        find = compile_path(path)
    except ValueError:
        return column, lambda _: None
    return column, lambda obj: _cell(kind, find(obj))


def _cell(kind: str, value: Any) -> Any:
    offloop.charge(5)
    if value is None:
        return None
    if kind == "string":
        return as_text(value)
    if kind == "date":
        return _since(value) if isinstance(value, str) else None
    if kind == "boolean":
        return value if isinstance(value, bool) else None
    if type(value) not in (int, float):
        return None
    return int(value) if kind == "integer" and abs(value) < 2**63 else value


def _since(text: str) -> str:
    try:
        return since(as_time(text or None))
    except ValueError:
        return "<invalid>"
