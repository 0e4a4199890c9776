"""Checks a definition's versions, and what each has: schema, subresources, columns and fields."""

from collections.abc import Iterator
from itertools import takewhile

from kubestage.api import names
from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object, dig
from kubestage.api.quoting import quoted
from kubestage_registry.crds.checks.schema import schema_errors
from kubestage_registry.crds.checks.structural import structural_errors, unsupported_keyword
from kubestage_registry.crds.jsonpath import compile_path
from kubestage_registry.crds.structure import RULES, follow, walk

Errors = Iterator[FieldError]

_COLUMN_TYPES = ("boolean", "date", "integer", "number", "string")
_COLUMN_FORMATS = ("byte", "date", "date-time", "double", "float", "int32", "int64", "password")
_SCALE_PATHS = {
    "specReplicasPath": (".spec.",),
    "statusReplicasPath": (".status.",),
    "labelSelectorPath": (".spec.", ".status."),
}
MIXED_CASE = "may have mixed case, but should otherwise match: "
_MAX_SELECTABLE_FIELDS = 8
_LONGEST_WARNING = 256
_NEEDS_A_DOT = "must be a simple json path starting with ."


def label_errors(name: str, path: str, *, mixed_case: bool = False) -> Errors:
    if problems := names.dns_1035_label(name.lower() if mixed_case else name):
        yield FieldError.invalid(
            path, name, (MIXED_CASE if mixed_case else "") + ",".join(problems)
        )


def version_errors(spec: Object, old_spec: Object | None) -> Errors:
    """Both specs are folded. A schema that an update keeps is not judged again."""
    versions = spec["versions"]
    listed = [version["name"] for version in versions]
    if len(set(listed)) < len(listed):
        yield FieldError.invalid("spec.versions", listed, "must contain unique version names")
    if sum(version["storage"] for version in versions) != 1:
        why = "must have exactly one version marked as storage version"
        yield FieldError.invalid("spec.versions", listed, why)
    if spec.get("version"):
        yield from label_errors(spec["version"], "spec.version")
    accepted = [(_schema_of(part), _has_status(part, old_spec)) for part in _parts(old_spec)]
    shared, stored = _schema_of(spec), _expressions(old_spec)
    for index, part in enumerate([spec, *versions], -1):
        path = "spec" if part is spec else f"spec.versions[{index}]"
        schema, has_status = _schema_of(part), _has_status(part, spec)
        field = f"{path}.{'validation' if part is spec else 'schema'}.openAPIV3Schema"
        if schema is not None and (schema, has_status) not in accepted:
            yield from schema_errors(schema, field, has_status=has_status, stored=stored)
        if part is not spec:
            yield from label_errors(part["name"], f"{path}.name")
            yield from _deprecation_errors(part, f"{path}.deprecationWarning")
            if schema is None and shared is None and not _lacks_schema(old_spec):
                yield FieldError.required(field)
        yield from _scale_errors(dig(part, "subresources", "scale"), f"{path}.subresources.scale")
        for number, column in enumerate(part.get("additionalPrinterColumns", ())):
            yield from _column_errors(column, f"{path}.additionalPrinterColumns[{number}]")
        if fields := part.get("selectableFields"):
            schemas = [schema or shared] if schema or shared else [*map(_schema_of, versions)]
            for each in schemas:
                yield from _selectable_errors(fields, each, f"{path}.selectableFields")


def violations(spec: Object) -> list[FieldError]:
    """Why a v1 spec is not structural, as one made through v1beta1 long ago may not be."""
    errors = []
    if spec.get("preserveUnknownFields"):
        errors.append(FieldError.invalid("spec.preserveUnknownFields", True, "must be false"))
    for index, version in enumerate(spec["versions"]):
        schema, path = _schema_of(version), f"spec.versions[{index}].schema.openAPIV3Schema"
        if schema is not None and (keyword := unsupported_keyword(schema)):
            errors.append(FieldError.forbidden(path, f"{keyword} is not supported"))
        elif schema is not None:
            errors += structural_errors(schema, path)
    return errors


def _parts(spec: Object | None) -> list[Object]:
    return [spec, *spec["versions"]] if spec else []


def _expressions(spec: Object | None) -> set[str]:
    nodes = (node for part in _parts(spec) for node in walk(_schema_of(part) or {}))
    rules = (rule for node in nodes for rule in node.get(RULES, ()))
    return {rule.get(key, "") for rule in rules for key in ("rule", "messageExpression")}


def _schema_of(part: Object) -> Object | None:
    holder = part.get("validation") or part.get("schema") or {}
    return holder.get("openAPIV3Schema")


def _has_status(part: Object, spec: Object | None) -> bool:
    concerned = _parts(spec) if part is spec else [part, spec or {}]
    return any(dig(each, "subresources", "status") is not None for each in concerned)


def _lacks_schema(spec: Object | None) -> bool:
    if spec is None or _schema_of(spec) is not None:
        return False
    return any(_schema_of(version) is None for version in spec["versions"])


def _deprecation_errors(version: Object, path: str) -> Errors:
    warning = version.get("deprecationWarning")
    if warning is None:
        return
    if not version.get("deprecated"):
        yield FieldError.invalid(path, warning, "can only be set for deprecated versions")
        return
    if len(warning.encode()) > _LONGEST_WARNING:
        yield FieldError.invalid(path, warning, f"must be <= {_LONGEST_WARNING} characters long")
    if not warning:
        yield FieldError.invalid(path, warning, "must not be an empty string")
    if not warning.isprintable():
        index = len("".join(takewhile(str.isprintable, warning)).encode())
        why = "must only contain printable UTF-8 characters; non-printable character found at index"
        yield FieldError.invalid(path, warning, f"{why} {index}")


def _scale_errors(scale: Object | None, path: str) -> Errors:
    for name, roots in _SCALE_PATHS.items() if scale else ():
        given = dig(scale, name)
        if not given and name != "labelSelectorPath":
            yield FieldError.required(f"{path}.{name}")
        elif given and not given.startswith(roots):
            under = "either " * (len(roots) > 1) + " or ".join(root[:-1] for root in roots)
            why = f"should be a json path under {under}" if given[0] == "." else _NEEDS_A_DOT
            yield FieldError.invalid(f"{path}.{name}", given, why)


def _column_errors(column: Object, path: str) -> Errors:
    for name in ("name", "type", "JSONPath"):
        if not column[name]:
            hint = f"must be one of {','.join(_COLUMN_TYPES)}" if name == "type" else ""
            yield FieldError.required(f"{path}.{name}", hint)
    for name, choices in (("type", _COLUMN_TYPES), ("format", _COLUMN_FORMATS)):
        if column.get(name) and column[name] not in choices:
            why = f"must be one of {','.join(choices)}"
            yield FieldError.invalid(f"{path}.{name}", column[name], why)
    if column["JSONPath"][:1] not in ("", "."):
        yield FieldError.invalid(f"{path}.JSONPath", column["JSONPath"], _NEEDS_A_DOT)


def column_warnings(spec: Object) -> Iterator[str]:
    for version in spec["versions"]:
        for column in version.get("additionalPrinterColumns", ()):
            try:
                compile_path(column["jsonPath"])
            except ValueError as error:
                yield f"printer column {quoted(column['name'])} will be empty: {error}"


def _selectable_errors(fields: list[Object], schema: Object | None, path: str) -> Errors:
    if schema is None:
        yield FieldError.invalid(path, "", "may only be set for a version that has a schema")
        return
    seen = set()
    for index, given in enumerate(field["jsonPath"] for field in fields):
        field = f"{path}[{index}].jsonPath"
        if not given:
            yield FieldError.required(field)
            continue
        try:
            target = follow(schema, given, brackets=False)[1]
        except ValueError as error:
            yield FieldError.invalid(field, given, f"is an invalid path: {error}")
            continue
        if given.split(".")[1] == "metadata":
            yield FieldError.invalid(field, given, "must not point to fields in metadata")
        if target.get("type") not in ("string", "boolean", "integer"):
            why = "must point to a field of type string, boolean or integer. "
            why += "Enum string fields and strings with formats are allowed."
            yield FieldError.invalid(field, given, why)
        if given in seen:
            yield FieldError.duplicate(field, given)
        seen.add(given)
    if len(seen) > _MAX_SELECTABLE_FIELDS:
        yield FieldError.too_many(path, len(seen), _MAX_SELECTABLE_FIELDS)
