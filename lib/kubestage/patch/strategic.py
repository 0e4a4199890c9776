"""Strategic-merge patch: a merge patch that merges lists by key, steered by `$` directives."""

from collections import deque
from collections.abc import Callable, Hashable
from typing import Any

import orjson

from kubestage import schema
from kubestage.api.errors import bad_request
from kubestage.api.objects import GroupVersionKind, Object
from kubestage.patch.errors import rejected
from kubestage.patch.merge import without_nulls

MAX_ITEMS_WITH_ONE_KEY = 32
"""Each is merged into all that those before it have made."""

_PATCH = "$patch"
_RETAIN_KEYS = "$retainKeys"
_SET_ORDER = "$setElementOrder"
_DELETE_VALUES = "$deleteFromPrimitiveList"

Identify = Callable[[Any], Hashable]


class _Field:
    """What a field's schema says about patching it."""

    def __init__(self, declared: Object) -> None:
        self.strategies: list[str] = declared.get("x-kubernetes-patch-strategy", "").split(",")
        self.merge_key: str = declared.get("x-kubernetes-patch-merge-key", "")
        reference = declared.get("$ref") or declared.get("allOf", [{}])[0].get("$ref")
        self._type = schema.definitions()[reference.rpartition("/")[2]] if reference else declared

    def member(self, name: str) -> "_Field":
        declared = self._type.get("properties", {}).get(name)
        return _Field(declared or self._type.get("additionalProperties") or {})

    def item(self) -> "_Field":
        return _Field(self._type.get("items", {}))

    def identify(self, item: Any) -> Hashable:
        """What makes two items of this list the same item."""
        if self.merge_key:
            if not isinstance(item, dict) or self.merge_key not in item:
                raise bad_request(
                    f"a list item does not contain declared merge key: {self.merge_key}"
                )
            item = item[self.merge_key]
        return item if isinstance(item, str) else orjson.dumps(item)

    def identify_stored(self, item: Any) -> Hashable:
        """A stored item may lack its key, and then matches nothing."""
        if self.merge_key and not (isinstance(item, dict) and self.merge_key in item):
            return id(item)
        return self.identify(item)


def strategic_merge_patch(obj: Object, patch: Any, gvk: GroupVersionKind) -> Object:
    if not isinstance(patch, dict):
        raise bad_request("error decoding patch: a strategic-merge patch must be a JSON object")
    return _merge_map(obj, patch, _Field(schema.definitions()[schema.definition_name(gvk)]))


def _merge_map(original: Object, patch: Object, field: _Field) -> Object:
    if _PATCH in patch:
        if patch[_PATCH] == "replace":
            return {key: value for key, value in patch.items() if key != _PATCH}
        if patch[_PATCH] == "delete":
            return {}
        raise bad_request(f"unknown patch type: {patch[_PATCH]} in map")
    merged = _retained(original, patch)
    orders = _directives(patch, _SET_ORDER)
    for name, value in patch.items():
        if name in orders or _is_directive(name):
            continue
        if value is None:
            merged.pop(name, None)
        else:
            _merge_member(merged, name, value, field)
    for name, order in orders.items():
        if name in merged or name in patch:
            items = merged.get(name), patch.get(name, [])
            merged[name] = _merge_in_order(*items, order, field.member(name))
    for name, unwanted in _directives(patch, _DELETE_VALUES).items():
        if isinstance(merged.get(name), list) and isinstance(unwanted, list):
            gone = set(map(orjson.dumps, unwanted))
            merged[name] = [item for item in merged[name] if orjson.dumps(item) not in gone]
    return merged


def _merge_member(merged: Object, name: str, value: Any, parent: _Field) -> None:
    current = merged.get(name)
    if isinstance(value, dict) and isinstance(current, dict):
        field = parent.member(name)
        replace = "replace" in field.strategies
        merged[name] = value if replace else _merge_map(current, value, field)
    elif isinstance(value, list) and isinstance(current, list):
        merged[name] = _merge_list(current, value, parent.member(name))
    elif _has_patch_directive(value):
        merged.pop(name, None)
    else:
        merged[name] = _without_directed(without_nulls(value))


def _is_directive(name: str) -> bool:
    return name == _RETAIN_KEYS or name.startswith((_SET_ORDER, _DELETE_VALUES))


def _has_patch_directive(value: Any) -> bool:
    return isinstance(value, dict) and _PATCH in value


def _without_directed(value: Any) -> Any:
    """Drops the parts that say how to patch something that the object does not have."""
    if isinstance(value, dict):
        kept = ((key, item) for key, item in value.items() if not _has_patch_directive(item))
        return {key: _without_directed(item) for key, item in kept}
    if isinstance(value, list):
        return [_without_directed(item) for item in value if not _has_patch_directive(item)]
    return value


def _directives(patch: Object, directive: str) -> Object:
    """The values of the `directive/name` keys, by name."""
    found = {}
    for key, value in patch.items():
        if key.startswith(directive):
            if not key.startswith(directive + "/"):
                raise bad_request(f'invalid patch format: "{key}" must be {directive}/FIELD')
            found[key[len(directive) + 1 :]] = value
    return found


def _retained(original: Object, patch: Object) -> Object:
    if _RETAIN_KEYS not in patch:
        return dict(original)
    names = patch[_RETAIN_KEYS]
    if not isinstance(names, list):
        raise bad_request("invalid patch format of retainKeys")
    retained = {name for name in names if isinstance(name, str)}
    for name, value in patch.items():
        if value is not None and not _is_directive(name) and name not in retained:
            raise bad_request(f'invalid patch format of retainKeys: it does not list "{name}"')
    return {name: value for name, value in original.items() if name in retained}


def _merge_list(original: list[Any], patch: list[Any], field: _Field) -> list[Any]:
    if "merge" not in field.strategies:
        return patch
    kinds = {type(item) for item in (*original, *patch)}
    if kinds == {list}:
        raise rejected("lists of lists are not supported")
    if len(kinds) > 1:
        raise bad_request("list element types are not identical")
    if not field.merge_key:
        merged = list({field.identify(item): item for item in (*original, *patch)}.values())
        return _arrange(merged, patch, original, field)
    original, patch = _run_list_directives(original, patch, field)
    merged = list(original)
    positions = _first_positions(original, field.identify_stored)
    item_field = field.item()
    times: dict[int, int] = {}
    for item in patch:
        position = positions.setdefault(field.identify(item), len(merged))
        times[position] = times.get(position, 0) + 1
        if times[position] > MAX_ITEMS_WITH_ONE_KEY:
            raise bad_request(
                f"a patch's list may have {MAX_ITEMS_WITH_ONE_KEY} items with one {field.merge_key}"
            )
        if position == len(merged):
            merged.append(item)
        else:
            merged[position] = _merge_map(merged[position], item, item_field)
    return _arrange(merged, patch, original, field)


def _run_list_directives(
    original: list[Any], patch: list[Any], field: _Field
) -> tuple[list[Any], list[Any]]:
    """What is left of the list, and of its patch, after the items that carry `$patch`."""
    plain = [item for item in patch if not _has_patch_directive(item)]
    deleted = set()
    replace = False
    for item in filter(_has_patch_directive, patch):
        if item[_PATCH] == "delete":
            deleted.add(field.identify(item))
        elif item[_PATCH] == "replace":
            replace = True
        else:
            raise bad_request(f"unknown patch type: {item[_PATCH]} in list")
    if replace:
        return plain, []
    return [item for item in original if field.identify_stored(item) not in deleted], plain


def _merge_in_order(original: Any, patch: Any, order: Any, field: _Field) -> list[Any]:
    if not all(isinstance(part, list) for part in (original or [], patch, order)):
        raise bad_request(f"{_SET_ORDER} and the field that it orders must be lists")
    wanted = [field.identify(item) for item in patch if not _has_patch_directive(item)]
    ordered = map(field.identify, order)
    if order and not all(identity in ordered for identity in wanted):
        raise bad_request(f"the order in a patch's list doesn't match its {_SET_ORDER} list")
    if original is None:
        return _arrange(_without_directed(patch), order, [], field)
    merged = _merge_list(original, patch, field) if patch else original
    return _arrange(merged, order, _with_vacancies_filled(original, merged, field), field)


def _with_vacancies_filled(original: list[Any], merged: list[Any], field: _Field) -> list[Any]:
    """For each deleted item, the reference ranks one new item as if it had been stored last."""
    before = set(map(field.identify_stored, original))
    after = set(map(field.identify_stored, merged))
    survivors = [item for item in original if field.identify_stored(item) in after]
    new = [item for item in merged if field.identify_stored(item) not in before]
    return (survivors + new)[: len(original)]


def _first_positions(items: list[Any], identify: Identify) -> dict[Hashable, int]:
    positions: dict[Hashable, int] = {}
    for position, item in enumerate(items):
        positions.setdefault(identify(item), position)
    return positions


def _arrange(items: list[Any], order: list[Any], stored: list[Any], field: _Field) -> list[Any]:
    """Items named in `order` take that order; the others stay ahead of what they were ahead of."""
    identify = field.identify_stored
    wanted = _first_positions(order, field.identify)
    was = _first_positions(stored, identify)
    named = [item for item in items if identify(item) in wanted]
    unnamed = [item for item in items if identify(item) not in wanted]
    waiting = deque(sorted(unnamed, key=lambda item: was.get(identify(item), len(stored))))
    arranged = []
    for item in sorted(named, key=lambda item: wanted[identify(item)]):
        place = was.get(identify(item), -1)
        while waiting and was.get(identify(waiting[0]), len(stored)) < place:
            arranged.append(waiting.popleft())
        arranged.append(item)
    return [*arranged, *waiting]
