"""Expressions and their types."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

ACCUMULATOR = "@result"
VARIABLES_TYPE = "kubernetes.variables"
_SPOKEN = {
    "google.protobuf.Timestamp": "timestamp",
    "google.protobuf.Duration": "duration",
    "google.protobuf.Any": "any",
    "null_type": "null",
}


class Type(NamedTuple):
    name: str
    parameters: tuple["Type", ...] = ()
    is_object: bool = False

    @classmethod
    def parse(cls, text: str) -> "Type":
        """Reads `map<string,list<T>>`, where only the last parameter may have its own."""
        name, _, rest = text.partition("<")
        parts = re.split(r",(?![^<]*>)", rest[:-1]) if rest else ()
        return cls(name, tuple(map(cls.parse, parts)))

    def __str__(self) -> str:
        inner = ", ".join(map(str, self.parameters))
        return f"{self.name}({inner})" if inner else self.name

    @property
    def spoken(self) -> str:
        """As a type error names it."""
        inner = ", ".join(each.spoken for each in self.parameters)
        return f"{self.name}({inner})" if inner else _SPOKEN.get(self.name, self.name)


DYNAMIC = Type("dyn")
ANY = Type("google.protobuf.Any")
"""As `dyn`, under another name."""
BROKEN = Type("!error!")
"""Of an expression whose fault has been reported. It fits anywhere."""


@dataclass(slots=True, eq=False)
class Node:
    """`form` says what the other fields hold. The checker fills in `type` and `overloads`.

    | form     | value                                 | parts                            |
    |----------|---------------------------------------|----------------------------------|
    | constant | the value                             |                                  |
    | name     | the name                              |                                  |
    | select   | the field                             | operand                          |
    | has      | the field                             | operand                          |
    | call     | the function                          | target, if any, then arguments   |
    | list     | the positions of optional items       | items                            |
    | map      | the positions of optional entries     | key, value, key, value...        |
    | struct   | the type's name, and those positions  | the same                         |
    | loop     | the variables, then the accumulator   | range, init, while, step, result |
    """

    form: str
    value: Any
    parts: tuple["Node", ...] = ()
    type: Type = DYNAMIC
    offset: int = 0
    is_member: bool = False
    overloads: tuple[Any, ...] = ()
    """Those of the library's that the arguments' types allow."""
    is_rooted: bool = False
    """Its name was written with a dot before it."""

    def walk(self) -> Iterator["Node"]:
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.parts)
