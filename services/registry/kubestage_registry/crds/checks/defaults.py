"""A schema's defaults must be values that the schema itself would keep and accept."""

from collections.abc import Iterator
from contextlib import suppress

from kubestage.api import names
from kubestage.api.errors import ApiError
from kubestage.api.fielderrors import FieldError
from kubestage.api.metadata import metadata_errors
from kubestage.api.objects import Object, clone
from kubestage.codec import conform_metadata
from kubestage_registry.crds.objects.extensions import embedded_rule
from kubestage_registry.crds.objects.pruning import prune
from kubestage_registry.crds.objects.rules import Outcome, RuleTree
from kubestage_registry.crds.objects.values import INTEGER_OR_STRING, Finding, compile_check, placed
from kubestage_registry.crds.structure import EMBEDDED, items_of, properties_of

Errors = Iterator[FieldError]


def default_errors(schema: Object, path: str) -> Errors:
    return _errors_below(schema | {EMBEDDED: True}, path, None)


def _errors_below(schema: Object, path: str, in_metadata: tuple[str | int, ...] | None) -> Errors:
    """`in_metadata` is the node's place inside a resource's metadata, if it is there."""
    if "default" in schema:
        field = f"{path}.default"
        if not in_metadata and _has_unknown_fields(schema):
            yield FieldError.invalid(field, schema["default"], "must not have unknown fields")
        errors = [*_shape_errors(schema, field, in_metadata)] or [*_value_errors(schema, field)]
        value = schema["default"]
        rules = RuleTree(schema)
        for old in (value, None):
            errors = errors or rules.run(value, old, Outcome(), field).errors
        yield from errors
    if items := items_of(schema):
        yield from _errors_below(items, f"{path}.items", in_metadata and (*in_metadata, 0))
    for name, part in properties_of(schema).items():
        starts = name == "metadata" and schema.get(EMBEDDED)
        place = (name,) if starts else in_metadata and (*in_metadata, name)
        yield from _errors_below(part, f"{path}.properties[{name}]", place)


def _has_unknown_fields(schema: Object) -> bool:
    dropped: list[str] = []
    with suppress(ApiError):
        prune(clone(schema)["default"], schema, (), dropped)
    return any("metadata." not in note for note in dropped)


def _shape_errors(schema: Object, field: str, in_metadata: tuple[str | int, ...] | None) -> Errors:
    value = clone(schema)["default"]
    try:
        if in_metadata:
            for step in reversed(in_metadata[1:]):
                value = [value] if isinstance(step, int) else {step: value}
            metadata = {"name": "unnamed"} | conform_metadata(value)
            for error in metadata_errors(metadata, names.path_segment, "namespace" in metadata):
                yield FieldError.invalid(
                    field, schema["default"], f"must result in valid metadata: {error}"
                )
            return
        prune(value, schema, (), [])
    except ApiError as error:
        yield FieldError.invalid(
            field,
            schema["default"],
            "must result in valid metadata: " * bool(in_metadata) + error.message,
        )
        return
    yield from embedded_rule(schema)(value, field)


def _value_errors(schema: Object, field: str) -> Errors:
    found: list[Finding] = []
    compile_check(schema)(schema["default"], (), found)
    for _, error in found:
        # The reference does not hold a default to x-kubernetes-int-or-string.
        if INTEGER_OR_STRING not in error.detail:
            yield placed(field, error)
