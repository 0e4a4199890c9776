"""Turns the struct tables into Python functions, each written when it is first called.

Straight-line code for one struct runs several times faster than a loop over its table. Only the
committed tables reach the source text, never a request's content.
"""

import threading
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

from kubestage.codec import scalars
from kubestage.schema.structs import SPECIAL_TYPES, Field, fields_of

Converter = Callable[..., Any]

LIST, BOXED_LIST, MAP, POINTER = "[]", "boxed[]", "map[string]", "*"
PLAIN_TYPES = ("string", "bool", "int32", "int64", "float64")

# Two threads may meet a struct for the first time together.
_WRITING = threading.RLock()

# Three parts of a CRD's schema are one of two things. JSON shows the one that is set.
_UNIONS = {
    "JSONSchemaPropsOrBool": "Allows",
    "JSONSchemaPropsOrArray": "JSONSchemas",
    "JSONSchemaPropsOrStringArray": "Property",
}


def split_type(spelled: str) -> tuple[str, str]:
    """The outermost list, map or pointer, if there is one, and what it holds."""
    for wrapper in (POINTER, LIST, BOXED_LIST, MAP):
        if spelled.startswith(wrapper):
            return wrapper, spelled.removeprefix(wrapper)
    return "", spelled


def scalar_name(spelled: str) -> str | None:
    """The name that `scalars` has for a type; None for a struct of fields."""
    if spelled in PLAIN_TYPES or spelled == "bytes":
        return spelled
    return "raw" if spelled == "any" else SPECIAL_TYPES.get(spelled)


@cache
def json_fields(struct: str) -> dict[str, Field]:
    """A struct's fields by name, with those of inlined structs in their place."""
    found: dict[str, Field] = {}
    for field in fields_of(struct):
        found |= {field.name: field} if field.name else json_fields(field.type)
    return found


def is_omitted_when_empty(field: Field) -> bool:
    """Go never takes a struct to be empty, unless the field says so with `omitzero`."""
    wrapper, inner = split_type(field.type)
    can_be_empty = bool(wrapper) or inner in PLAIN_TYPES or inner == "bytes"
    return field.omit_zero or (field.omit_empty and can_be_empty)


def is_nullable(field: Field) -> bool:
    return bool(split_type(field.type)[0]) or field.type == "bytes"


def union_alternative(struct: str) -> str | None:
    """For a union, the field that holds its value when that is not a schema."""
    return _UNIONS.get(struct.rpartition(".")[2])


def spread_union(value: Any, alternative: str) -> dict[str, Any]:
    return {"Schema": value, "Allows": True} if isinstance(value, dict) else {alternative: value}


def collapse_union(fields: dict[str, Any], alternative: str) -> Any:
    if fields["Schema"] is not None:
        return fields["Schema"]
    return None if fields[alternative] == [] else fields[alternative]


def indented(lines: Iterable[str]) -> Iterator[str]:
    return ("    " + line for line in lines)


class Compiler:
    """One family of functions, one for each struct, that call each other."""

    def __init__(self, parameters: str, body: Callable[[str], Iterable[str]], **names: Any) -> None:
        self._parameters = parameters
        self._body = body
        self._globals: dict[str, Any] = vars(scalars) | names
        self._globals |= {"spread_union": spread_union, "collapse_union": collapse_union}
        self._names: dict[str, str] = {}

    def function(self, struct: str) -> Converter:
        found: Converter = self._globals[self.name(struct)]
        return found

    def name(self, struct: str) -> str:
        """How source text calls a struct's function."""
        if struct not in self._names:
            with _WRITING:
                if struct not in self._names:
                    self._names[struct] = self.constant(lambda *args: self._compile(struct)(*args))
        return self._names[struct]

    def constant(self, value: Any) -> str:
        with _WRITING:
            name = f"g{len(self._globals)}"
            self._globals[name] = value
        return name

    def _compile(self, struct: str) -> Converter:
        header = f"def {self._names[struct]}({self._parameters}):"
        with _WRITING:
            source = "\n".join([header, *indented(self._body(struct))])
            exec(compile(source, f"<{struct}>", "exec"), self._globals)
        return self.function(struct)
