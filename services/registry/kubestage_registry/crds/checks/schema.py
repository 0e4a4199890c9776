"""Checks one version's `openAPIV3Schema`."""

from collections.abc import Container, Iterator

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage_registry.crds.checks.defaults import default_errors
from kubestage_registry.crds.checks.keywords import keyword_errors
from kubestage_registry.crds.checks.rules import RuleCheck
from kubestage_registry.crds.checks.structural import structural_errors, unsupported_keyword
from kubestage_registry.crds.structure import KEEPS_UNKNOWN, RULES

# A status update checks only `status`, so nothing at the root may tie that to the rest.
_AT_ROOT_WITH_STATUS = {
    keyword: keyword[0].upper() + keyword[1:]
    for keyword in (
        *("description", "type", "format", "title", "maximum", "exclusiveMaximum", "minimum"),
        *("exclusiveMinimum", "maxLength", "minLength", "pattern", "maxItems", "minItems"),
        *(
            "uniqueItems",
            "multipleOf",
            "required",
            "items",
            "properties",
            "externalDocs",
            "example",
        ),
    )
} | {KEEPS_UNKNOWN: "XPreserveUnknownFields", RULES: "XValidations"}


def schema_errors(
    schema: Object, path: str, *, has_status: bool, stored: Container[str] = ()
) -> list[FieldError]:
    unsupported = unsupported_keyword(schema)
    errors = [] if unsupported else structural_errors(schema, path)
    if not unsupported and not errors:
        errors += default_errors(schema, path)
    is_sound = not unsupported and not errors
    errors += keyword_errors(schema, path)
    faults = [error.path for error in errors] if is_sound else None
    errors += RuleCheck(faults, stored).errors(schema, path)
    errors += _root_errors(schema, path, has_status)
    if unsupported and not errors:
        errors.append(
            FieldError.invalid(
                path, "", f"OpenAPIV3Schema '{unsupported.lstrip('$')}' is not supported"
            )
        )
    return errors


def _root_errors(schema: Object, path: str, has_status: bool) -> Iterator[FieldError]:
    because = "at the root of the schema if the status subresource is enabled"
    if has_status and schema.get("type", "object") != "object":
        yield FieldError.invalid(
            f"{path}.type", schema["type"], f'only "object" is allowed as the type {because}'
        )
    elif has_status and (extra := sorted(schema.keys() - _AT_ROOT_WITH_STATUS.keys())):
        allowed = " ".join(_AT_ROOT_WITH_STATUS.values())
        yield FieldError.invalid(path, extra, f"only [{allowed}] fields are allowed {because}")
    if schema.get("nullable"):
        yield FieldError.forbidden(f"{path}.nullable", "nullable cannot be true at the root")
