"""A container's environment variables."""

from collections.abc import Sequence

from kubestage.api import names
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage_registry.kinds.volumes import downward
from kubestage_registry.kinds.volumes.paths import no_backsteps
from kubestage_registry.rules import (
    Errors,
    always,
    config_key,
    dns_label,
    dns_subdomain,
    each,
    fields,
    must,
    named,
    required,
    under,
)


def _is_variable_name(name: str) -> bool:
    return name.isascii() and name.isprintable() and "=" not in name


_name = must(_is_variable_name, "may hold only printable ASCII characters other than '='")
_key_reference = fields(name=always("", dns_subdomain), key=required(config_key))
_value_source = fields(
    fieldRef=downward.variable_field,
    resourceFieldRef=downward.variable_resource,
    configMapKeyRef=_key_reference,
    secretKeyRef=_key_reference,
    fileKeyRef=fields(
        key=required(_name), volumeName=required(dns_label), path=required(no_backsteps)
    ),
)
_required_name = required(_name)


def _variable_errors(variable: Object) -> Errors:
    yield from under("name", _required_name(variable["name"]))
    if (source := variable.get("valueFrom")) is None:
        return
    yield from under("valueFrom", _value_source(source))
    if len(source) != 1:
        why = (
            "must have exactly one of fieldRef, resourceFieldRef, configMapKeyRef and secretKeyRef"
        )
        yield FieldError.invalid("valueFrom", "", why)
    elif "value" in variable:
        yield FieldError.invalid("valueFrom", "", "may not be specified when `value` is not empty")


def variables(items: Sequence[Object]) -> list[FieldError]:
    errors: list[FieldError] = []
    for index, variable in enumerate(items):
        # Plain variables are the most numerous thing in most pods.
        plain = (
            "valueFrom" not in variable and (name := variable["name"]) and _is_variable_name(name)
        )
        if not plain and (found := list(_variable_errors(variable))):
            errors += under(f"[{index}]", found)
    return errors


def _name_or_prefix_problems(name: str) -> list[str]:
    return names.dns_subdomain(name[:-2] + "a" if len(name) > 1 and name[-1] == "-" else name)


_object_reference = fields(name=required(named(_name_or_prefix_problems)))
_sources = each(fields(prefix=_name, configMapRef=_object_reference, secretRef=_object_reference))


def sources(items: Sequence[Object]) -> Errors:
    yield from _sources(items)
    if any(("configMapRef" in source) == ("secretRef" in source) for source in items):
        yield FieldError.invalid("", "", "each must have exactly one of configMapRef and secretRef")
