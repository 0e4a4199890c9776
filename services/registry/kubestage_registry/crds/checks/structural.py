"""Whether a schema is structural: every value has one type, stated outside any junctor."""

from collections.abc import Iterator

from kubestage.api.fielderrors import FieldError
from kubestage.api.objects import Object
from kubestage_registry.crds.structure import (
    EMBEDDED,
    INT_OR_STRING,
    KEEPS_UNKNOWN,
    LIST_KEYS,
    LIST_TYPE,
    MAP_TYPE,
    RULES,
    alternatives,
    children,
    compile_pattern,
    items_of,
    properties_of,
    walk,
)

Errors = Iterator[FieldError]

UNSUPPORTED = ("id", "$ref", "additionalItems", "patternProperties", "definitions", "dependencies")
_ONLY_OUTSIDE_JUNCTORS = {
    **dict.fromkeys(("type", "title", "description", LIST_KEYS, RULES), "empty"),
    **dict.fromkeys(("additionalProperties", "default", LIST_TYPE, MAP_TYPE), "undefined"),
    **dict.fromkeys(("nullable", KEEPS_UNKNOWN, EMBEDDED, INT_OR_STRING), "false"),
}
_AT_ROOT = "at the root"
_INTEGER_OR_STRING = [{"type": "integer"}, {"type": "string"}]


def unsupported_keyword(schema: Object) -> str | None:
    """A keyword that keeps the schema from being read as structural at all."""
    for node in walk(schema):
        if isinstance(node.get("items"), list):
            return "items"
        if node.get(KEEPS_UNKNOWN) is False:
            return KEEPS_UNKNOWN
        if found := next((word for word in (*UNSUPPORTED, "$schema") if word in node), None):
            return found
    return None


def structural_errors(schema: Object, path: str) -> list[FieldError]:
    errors = [*_root_errors(schema, path), *_node_errors(schema, path, _AT_ROOT)]
    for step, branch in alternatives(schema):
        errors += _undeclared(branch, schema, path, f"{path}.{step}")
    return sorted(errors, key=str)


def wrong_type(schema: Object, path: str, wanted: str, because: str) -> Errors:
    if "type" not in schema:
        yield FieldError.required(f"{path}.type", f"must be {wanted} {because}")
    elif schema["type"] != wanted:
        yield FieldError.invalid(f"{path}.type", schema["type"], f"must be {wanted} {because}")


def _root_errors(schema: Object, path: str) -> Errors:
    if "additionalProperties" in schema:
        yield FieldError.forbidden(f"{path}.additionalProperties", "must not be used at the root")
    if "type" in schema:
        yield from wrong_type(schema, path, "object", _AT_ROOT)
    metadata = properties_of(schema).get("metadata", {})
    keywords = metadata.keys() - {"type", "default", "properties", "example", "externalDocs"}
    if keywords or properties_of(metadata).keys() - {"name", "generateName"}:
        why = "must not specify anything other than name and generateName, "
        why += "but metadata is implicitly specified"
        yield FieldError.forbidden(f"{path}.properties[metadata]", why)


def _node_errors(schema: Object, path: str, where: str) -> Errors:
    if schema.get("type") == "array" and items_of(schema) is None:
        yield FieldError.required(f"{path}.items", "must be specified")
    for step, part in children(schema):
        what = "array items" if step == "items" else "object fields"
        yield from _node_errors(part, f"{path}.{step}", f"for specified {what}")
    for other in (KEEPS_UNKNOWN, EMBEDDED):
        if schema.get(INT_OR_STRING) and schema.get(other):
            yield FieldError.invalid(
                f"{path}.{other}", True, f"must be false if {INT_OR_STRING} is true"
            )
    yield from _value_errors(_without_int_or_string(schema), path)
    if schema.get(EMBEDDED):
        yield from _embedded_errors(schema, path)
    elif not ("type" in schema or schema.get(INT_OR_STRING) or schema.get(KEEPS_UNKNOWN)):
        yield FieldError.required(f"{path}.type", f"must not be empty {where}")
    if where == _AT_ROOT or schema.get(EMBEDDED):
        for name, wanted in (("apiVersion", "string"), ("kind", "string"), ("metadata", "object")):
            declared = properties_of(schema).get(name)
            if declared is not None and (actual := declared.get("type", "")) != wanted:
                field = f"{path}.properties[{name}].type"
                yield FieldError.invalid(field, actual, f"must be {wanted}")


def _embedded_errors(schema: Object, path: str) -> Errors:
    yield from wrong_type(schema, path, "object", f"if {EMBEDDED} is true")
    if "additionalProperties" in schema:
        yield FieldError.forbidden(
            f"{path}.additionalProperties", f"must not be used if {EMBEDDED} is set"
        )
    if not schema.get(KEEPS_UNKNOWN) and not properties_of(schema):
        why = f"must not be empty if {EMBEDDED} is true without {KEEPS_UNKNOWN}"
        yield FieldError.required(f"{path}.properties", why)


def _without_int_or_string(schema: Object) -> Object:
    """The one use of `type` in a junctor that is allowed, directly or first in an `allOf`."""

    def without(node: Object) -> Object:
        return node | {"anyOf": []} if node.get("anyOf") == _INTEGER_OR_STRING else node

    if branches := schema.get("allOf"):
        schema = schema | {"allOf": [without(branches[0]), *branches[1:]]}
    return without(schema)


def _value_errors(schema: Object, path: str) -> Errors:
    for step, branch in alternatives(schema):
        yield from _branch_errors(branch, f"{path}.{step}")
    if pattern := schema.get("pattern"):
        try:
            compile_pattern(pattern)
        except ValueError as error:
            why = f"must be a valid regular expression, but isn't: {error}"
            yield FieldError.invalid(f"{path}.pattern", pattern, why)


def _branch_errors(branch: Object, path: str) -> Errors:
    yield from _value_errors(branch, path)
    for step, part in children(branch):
        if step != "additionalProperties":
            yield from _branch_errors(part, f"{path}.{step}")
    for keyword, absent in _ONLY_OUTSIDE_JUNCTORS.items():
        if keyword in branch:
            yield FieldError.forbidden(f"{path}.{keyword}", f"must be {absent} to be structural")
    if "metadata" in properties_of(branch):
        why = "must not be specified in a nested context"
        yield FieldError.forbidden(f"{path}.properties[metadata]", why)


def _undeclared(branch: Object, schema: Object | None, path: str, branch_path: str) -> Errors:
    """What a junctor speaks of must also be declared outside it."""
    if schema is None:
        yield FieldError.required(path, f"because it is defined in {branch_path}")
        return
    for step, inner in alternatives(branch):
        yield from _undeclared(inner, schema, path, f"{branch_path}.{step}")
    declared = dict(children(schema))
    for step, part in children(branch):
        if step != "additionalProperties":
            place = f"{branch_path}.{step}"
            yield from _undeclared(part, declared.get(step), f"{path}.{step}", place)
