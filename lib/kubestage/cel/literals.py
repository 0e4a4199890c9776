"""Mistakes in literals that Kubernetes refuses when it compiles, and CEL itself does not."""

from collections.abc import Iterator, Sequence

from kubestage.cel import library
from kubestage.cel.errors import CompileError, EvalError
from kubestage.cel.meter import EXPRESSION_LIMIT, Frame
from kubestage.cel.tree import Node, Type

_PARSED_ARGUMENT = {"duration": 0, "timestamp": 0, "matches": 1, "find": 1, "findAll": 1}


def check_literals(root: Node, text: str) -> None:
    for node, problem in _problems(root):
        line = text.count("\n", 0, node.offset) + 1
        column = node.offset - text.rfind("\n", 0, node.offset)
        raise CompileError(f"compilation failed: ERROR: <input>:{line}:{column}: {problem}")


def _problems(node: Node, mixed_allowed: bool = False) -> Iterator[tuple[Node, str]]:
    if node.form == "call" and node.value in _PARSED_ARGUMENT:
        argument = node.parts[_PARSED_ARGUMENT[node.value]]
        if argument.form == "constant" and not _parses(node.value, argument.value):
            yield argument, f"invalid {node.value} argument"
    elif node.form == "list" and not mixed_allowed and not node.value:
        yield from _mixed(node.parts)
    elif node.form == "map" and not mixed_allowed and not node.value and not node.type.is_object:
        yield from _mixed(node.parts[::2])
        yield from _mixed(node.parts[1::2])
    for part in node.parts:
        yield from _problems(part, mixed_allowed or (node.form, node.value) == ("call", "format"))


def _parses(function: str, literal: object) -> bool:
    frame = Frame()
    frame.begin(EXPRESSION_LIMIT, EXPRESSION_LIMIT)
    arguments = [lambda frame: ""] * _PARSED_ARGUMENT[function]
    try:
        library.caller(function, [*arguments, lambda frame: literal])(frame)
    except EvalError:
        return False
    return True


def _mixed(items: Sequence[Node]) -> Iterator[tuple[Node, str]]:
    known = [item for item in items if not _is_vague(item.type)]
    for item in known[1:]:
        if item.type != known[0].type:
            yield item, f"expected type '{known[0].type}' but found '{item.type}'"


def _is_vague(kind: Type) -> bool:
    return kind.name == "dyn" or any(map(_is_vague, kind.parameters))
