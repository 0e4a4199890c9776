"""What Go makes of a key that is given twice in the JSON of a built-in kind.

It decodes the second value into the field that already holds the first. So objects merge, the
items of a list merge by position, and a null leaves a string, a number or a struct as it was.
"""

from typing import Any

from kubestage.codec import scalars
from kubestage.codec.compiler import (
    MAP,
    PLAIN_TYPES,
    POINTER,
    json_fields,
    scalar_name,
    split_type,
    union_alternative,
)


class Repeated(list[Any]):
    """Every value that one key was given, in order."""


def last_values(value: Any) -> Any:
    """For JSON of no known type, where the last value replaces the others."""
    if isinstance(value, Repeated):
        return last_values(value[-1])
    if isinstance(value, dict):
        return {key: last_values(member) for key, member in value.items()}
    return list(map(last_values, value)) if isinstance(value, list) else value


def merged_values(value: Any, spelled: str) -> Any:
    """`spelled` is the type of the field. A value of another type is kept, for `conform` to see."""
    given = value if isinstance(value, Repeated) else [value]
    wrapper, inner = split_type(spelled)
    is_struct = not (wrapper or scalar_name(inner) or union_alternative(inner))
    if is_struct or spelled in PLAIN_TYPES:
        given = [each for each in given if each is not None]
    elif nulls := [index for index, each in enumerate(given) if each is None]:
        given = given[nulls[-1] + 1 :]
    if not given:
        return None
    if wrapper == POINTER:
        return merged_values(Repeated(given), inner)
    if not (wrapper or is_struct):
        return _scalar(given, inner)
    shape = dict if is_struct or wrapper == MAP else list
    if wrong := [each for each in given if not isinstance(each, shape)]:
        return last_values(wrong[0])
    if is_struct:
        return _struct(given, inner)
    return _map(given, inner) if wrapper == MAP else _list(given, inner)


def _scalar(given: list[Any], spelled: str) -> Any:
    values = list(map(last_values, given))
    check = getattr(scalars, f"as_{scalar_name(spelled) or 'raw'}")
    for value in values[:-1]:
        try:
            check(value)
        except ValueError:
            return value
    return values[-1]


def _struct(objects: list[dict[str, Any]], struct: str) -> dict[str, Any]:
    members: dict[str, Repeated] = {}
    for each in objects:
        for key, value in each.items():
            given = value if isinstance(value, Repeated) else [value]
            members.setdefault(key, Repeated()).extend(given)
    fields = json_fields(struct)
    return {
        key: merged_values(given, fields[key].type) if key in fields else last_values(given)
        for key, given in members.items()
    }


def _map(objects: list[dict[str, Any]], member_type: str) -> dict[str, Any]:
    """Each member starts afresh."""
    return {
        key: merged_values(value[-1] if isinstance(value, Repeated) else value, member_type)
        for each in objects
        for key, value in each.items()
    }


def _list(lists: list[list[Any]], item_type: str) -> list[Any]:
    """Go keeps a list's memory unless it is emptied, and so even items past its end come back."""
    items: dict[int, Repeated] = {}
    for each in lists:
        if not each:
            items.clear()
        for index, item in enumerate(each):
            items.setdefault(index, Repeated()).append(item)
    return [merged_values(items[index], item_type) for index in range(len(lists[-1]))]
