"""What FlowSchemas and priority levels have in common."""

from collections.abc import Callable, Mapping
from typing import Any

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage_registry import rules as r
from kubestage_registry.kinds.flowcontrol.builtin import MANDATORY
from kubestage_registry.strategy import Update, Write, keep_spec


def _keep_the_rest(new: Object, old: Object, write: Write) -> None:
    keep_spec(new, old, write)
    new["metadata"] = old["metadata"] | {"managedFields": new["metadata"].get("managedFields", [])}


_CONDITIONS = r.all_of(r.unique("type"), r.each(r.fields(type=r.required())))
STATUS_UPDATE = Update(
    _keep_the_rest,
    r.updating(r.fields(status=r.fields(conditions=_CONDITIONS))),
    reset_fields=(("spec",), ("metadata",)),
)


def fixed(specs: Mapping[str, Object], part: Callable[[Object], Any] = lambda spec: spec) -> r.Rule:
    def check(obj: Object) -> r.Errors:
        name, spec = obj["metadata"].get("name"), obj.get("spec") or {}
        if name in MANDATORY and part(spec) != part(specs[name]):
            yield FieldError.invalid("spec", spec, f"spec of '{name}' must equal the fixed value")

    return check
