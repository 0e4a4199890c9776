"""What Kubernetes' own schema extensions demand: unique list items, and embedded metadata."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from kubestage.api import names
from kubestage.api.fielderrors import FieldError
from kubestage.api.metadata import metadata_errors
from kubestage.api.objects import Object
from kubestage_registry.crds.structure import (
    EMBEDDED,
    LIST_KEYS,
    LIST_TYPE,
    fingerprint,
    items_of,
    join,
    list_key,
    properties_of,
    values_of,
)

Rule = Callable[[Any, str], Iterable[FieldError]]


def list_rule(schema: Object) -> Rule:
    return _everywhere(schema, _unique_items) or (lambda *_: ())


def embedded_rule(schema: Object) -> Rule:
    rule = _everywhere(schema, lambda node: _resource_errors if node.get(EMBEDDED) else None)
    return rule or (lambda *_: ())


def _everywhere(schema: Object, rule_at: Callable[[Object], Rule | None]) -> Rule | None:
    """Visits only the branches in which some node has a rule."""
    own = rule_at(schema)
    parts = ((key, _everywhere(part, rule_at)) for key, part in properties_of(schema).items())
    members = {key: rule for key, rule in parts if rule}
    element = items_of(schema) or values_of(schema)
    each = _everywhere(element, rule_at) if element else None

    def visit(value: Any, path: str) -> Iterator[FieldError]:
        if own:
            yield from own(value, path)
        if type(value) is dict:
            for key in members.keys() & value.keys():
                yield from members[key](value[key], join(path, key))
        if each and type(value) is (list if "items" in schema else dict):
            for place, part in value.items() if isinstance(value, dict) else enumerate(value):
                yield from each(part, f"{path}[{place}]")

    return visit if own or members or each else None


def _unique_items(schema: Object) -> Rule | None:
    if schema.get(LIST_TYPE) not in ("set", "map"):
        return None
    keys = schema.get(LIST_KEYS)

    def errors(items: Any, path: str) -> Iterator[FieldError]:
        if type(items) is not list:
            return
        for index, item in enumerate(items if keys else ()):
            if item is not None and type(item) is not dict:
                yield FieldError.invalid(
                    f"{path}[{index}]", item, "must be an object for an array of list-type map"
                )
                return
        counts: dict[bytes, int] = {}
        for index, item in enumerate(items):
            identity = list_key(item or {}, keys) if keys else fingerprint(item)
            counts[identity] = counts.get(identity, 0) + 1
            if counts[identity] == 2:
                shown = {key: item[key] for key in keys if key in item} if keys and item else item
                yield FieldError.duplicate(f"{path}[{index}]", shown)

    return errors


def _resource_errors(value: Any, path: str) -> Iterator[FieldError]:
    if type(value) is not dict:
        return
    for key in ("apiVersion", "kind"):
        text, field = value.get(key), join(path, key)
        if key not in value:
            yield FieldError.required(field)
        elif not text or not isinstance(text, str):
            yield FieldError.invalid(
                field, text, "must be a string" if text != "" else "must not be empty"
            )
        elif key == "apiVersion" and text.count("/") > 1:
            yield FieldError.invalid(field, text, f"unexpected GroupVersion string: {text}")
        elif key == "kind" and (problems := names.dns_1035_label(text.lower())):
            yield FieldError.invalid(
                field,
                text,
                f"may have mixed case, but should otherwise match: {','.join(problems)}",
            )
    if metadata := value.get("metadata"):
        named = {"name": "unnamed"} | metadata
        namespaced = bool(metadata.get("namespace"))
        yield from metadata_errors(named, names.path_segment, namespaced, join(path, "metadata"))
