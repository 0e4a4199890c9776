"""Objects as the rows that `kubectl get` prints."""

from collections.abc import Sequence

from kubestage.api.objects import Object
from kubestage_registry.requests.forms import METADATA, TABLE, Form
from kubestage_registry.strategy import Column, Table

_PLAIN = Table.of(
    (
        Column("Name", format="name", description="The object's name."),
        lambda obj: obj["metadata"].get("name", ""),
    ),
    (
        Column("Created At", "date", description="When the object was created."),
        lambda obj: obj["metadata"].get("creationTimestamp"),
    ),
)


def only_metadata(obj: Object, form: Form) -> Object:
    return {"kind": METADATA, "apiVersion": form.shape_version, "metadata": obj["metadata"]}


def row(table: Table | None, obj: Object, form: Form) -> Object:
    table = table or _PLAIN
    made: Object = {"cells": table.cells(obj)}
    if conditions := list(table.conditions(obj)):
        made["conditions"] = conditions
    included = {"Object": obj, "Metadata": only_metadata(obj, form)}
    return made | {"object": included.get(form.include_object)}


def table_of(
    table: Table | None, rows: Sequence[object], metadata: Object, form: Form, columns: bool = True
) -> Object:
    return {
        "kind": TABLE,
        "apiVersion": form.shape_version,
        "metadata": metadata,
        "columnDefinitions": list(map(vars, (table or _PLAIN).columns)) if columns else None,
        "rows": rows,
    }
