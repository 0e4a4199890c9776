"""Pairs the parts of an updated object with the old one's.

A schema may be tightened while objects that break it exist. An update is then refused only for
the parts that it changes.
"""

from typing import Any

from kubestage.api.objects import Object
from kubestage_registry.crds.structure import (
    LIST_KEYS,
    LIST_TYPE,
    fingerprint,
    items_of,
    list_key,
    member_of,
)


def items_by_key(schema: Object, items: Any) -> dict[bytes, Any]:
    """Only the items of a list whose type is `map` can be followed from one write to the next."""
    if schema.get(LIST_TYPE) != "map" or type(items) is not list:
        return {}
    keys = schema.get(LIST_KEYS, [])
    return {list_key(item, keys): item for item in reversed(items) if _has_keys(item, keys)}


def _has_keys(item: Any, keys: list[str]) -> bool:
    return type(item) is dict and all(
        type(item.get(key)) in (str, int, float, bool) for key in keys
    )


class Ratchet:
    def __init__(self, schema: Object, new: Object, old: Object) -> None:
        self._root: tuple[Object, Any, Any] = (schema, new, old)
        self._old_items: dict[int, dict[bytes, Any]] = {}
        self._verdicts: dict[int, bool] = {}

    def is_unchanged(self, path: tuple[str | int, ...]) -> bool:
        """Whether the value at a path, or the nearest around it that has a pair, is as it was."""
        schema, new, old = self._root
        for step in path:
            part = items_of(schema) if isinstance(step, int) else member_of(schema, step)
            if part is None or type(old) is not type(new):
                break
            if isinstance(step, str):
                if step not in old:
                    return False
                former = old[step]
            elif (former := self._former_item(schema, new[step], old)) is None:
                break
            schema, new, old = part, new[step], former
        return self._is_same(schema, new, old)

    def _is_same(self, schema: Object | None, new: Any, old: Any) -> bool:
        """As in the reference, a field that has no schema always counts as changed."""
        if schema is None or type(new) is not type(old):
            return False
        if type(new) not in (dict, list):
            return bool(new == old)
        if id(new) not in self._verdicts:
            self._verdicts[id(new)] = len(new) == len(old) and self._has_same_parts(
                schema, new, old
            )
        return self._verdicts[id(new)]

    def _has_same_parts(self, schema: Object, new: Any, old: Any) -> bool:
        if type(new) is dict:
            return all(
                key in old and self._is_same(member_of(schema, key), member, old[key])
                for key, member in new.items()
            )
        if schema.get(LIST_TYPE) != "map":
            return fingerprint(new) == fingerprint(old)
        pairs = ((item, self._former_item(schema, item, old)) for item in new)
        return all(
            was is not None and self._is_same(items_of(schema), item, was) for item, was in pairs
        )

    def _former_item(self, schema: Object, item: Any, old: list[Any]) -> Any:
        if id(old) not in self._old_items:
            self._old_items[id(old)] = items_by_key(schema, old)
        if type(item) is not dict:
            return None
        return self._old_items[id(old)].get(list_key(item, schema.get(LIST_KEYS, [])))
