"""Reads JSON. Clean input takes two calls to orjson; the rest is read again, with care."""

import json
import math
import re
from typing import Any

import orjson

from kubestage.codec.formats import (
    INT64,
    MAX_DEPTH,
    MAX_REPORTED_FIELDS,
    Malformed,
    Parsed,
    encoding_of,
    field_note,
    hint_at,
    too_deep,
)
from kubestage.codec.repeats import Repeated, last_values, merged_values

_ORJSON_DEPTH = 254
_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPED_COLON = re.compile(rb"\\u003[aA]")
_REPLACED = "text that is not valid Unicode was replaced with U+FFFD"


def parse_json(body: bytes, struct: str | None = None) -> Parsed:
    """`struct` is the Go type that the body is for, which decides what a repeated key means."""
    try:
        value = orjson.loads(body)
        nested = _padded(value) if len(body) > 2 * MAX_DEPTH else value
        written = orjson.dumps(nested, option=orjson.OPT_STRICT_INTEGER)
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return _parse_carefully(body, struct)
    # A key that was overwritten takes its colon with it.
    if written.count(b":") != body.count(b":") or (b"\\" in body and _ESCAPED_COLON.search(body)):
        return _parse_carefully(body, struct)
    return Parsed(value)


def check_depth(value: Any) -> None:
    """Refuses a value that is nested too deeply, as a patch can leave one."""
    try:
        orjson.dumps(_padded(value))
    except orjson.JSONEncodeError:
        raise too_deep() from None


def _padded(value: Any) -> Any:
    """Wraps a value so that orjson's limit on depth becomes ours."""
    for _ in range(_ORJSON_DEPTH - MAX_DEPTH):
        value = [value]
    return value


class _Pairs(list[tuple[str, Any]]):
    """An object's members as they were written, repeated keys included."""


def _parse_carefully(body: bytes, struct: str | None) -> Parsed:
    parsed = Parsed(None)
    try:
        text = body.decode(encoding_of(body))
    except UnicodeDecodeError:
        text = body.decode(encoding_of(body), "replace")
        parsed.warnings.append(_REPLACED)
    try:
        tree = json.loads(
            text,
            object_pairs_hook=_Pairs,
            parse_int=_integer,
            parse_float=_finite,
            parse_constant=_finite,
        )
    except RecursionError:
        raise too_deep() from None
    except json.JSONDecodeError as error:
        hint = hint_at(text[error.pos : error.pos + 1])
        raise Malformed(f"json parse error: {error}{hint}") from None
    except ValueError as error:
        raise Malformed(f"json parse error: {error}") from None
    parsed.value = _build(tree, [], parsed)
    if parsed.duplicates:
        parsed.duplicates = list(dict.fromkeys(parsed.duplicates))
        parsed.value = merged_values(parsed.value, struct) if struct else last_values(parsed.value)
    return parsed


def _integer(text: str) -> int | float:
    return int(text) if len(text) <= 20 and int(text) in INT64 else _finite(text)


def _finite(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(f"the number {text[:40]} is out of range")
    return number


def _build(tree: Any, path: list[str | int], parsed: Parsed) -> Any:
    if isinstance(tree, str):
        text, replaced = _SURROGATE.subn("\ufffd", tree)
        if replaced:
            parsed.warnings[:] = [_REPLACED]
        return text
    if not isinstance(tree, list):
        return tree
    if len(path) >= MAX_DEPTH:
        raise too_deep()
    is_object = isinstance(tree, _Pairs)
    members: dict[Any, Any] = {}
    for step, inner in tree if is_object else enumerate(tree):
        key = _build(step, path, parsed)
        path.append(key)
        if key in members:
            if not isinstance(members[key], Repeated):
                note_duplicate(path, parsed.duplicates)
                members[key] = Repeated([members[key]])
            members[key].append(_build(inner, path, parsed))
        else:
            members[key] = _build(inner, path, parsed)
        path.pop()
    return members if is_object else list(members.values())


def note_duplicate(path: list[str | int], duplicates: list[str]) -> None:
    """Notes that are the same count too, or a long path could be spelt out without end."""
    if len(duplicates) < MAX_REPORTED_FIELDS:
        duplicates.append(field_note("duplicate", path))
