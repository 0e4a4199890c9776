"""Mistakes in literals that Kubernetes refuses when it compiles, and CEL itself does not."""

from collections.abc import Iterator, Sequence
from typing import Any

from kubestage.cel.charges import LOOKUPS, is_constant
from kubestage.cel.checker import ONLY_DECLARED
from kubestage.cel.errors import CompileError, EvalError
from kubestage.cel.evaluator import Builder
from kubestage.cel.library import formatting
from kubestage.cel.library.access import check_key
from kubestage.cel.meter import EXPRESSION_LIMIT, Frame
from kubestage.cel.patterns import compile_pattern
from kubestage.cel.tree import DYNAMIC, Node, Type

Problems = Iterator[tuple[Node, str]]
_SEARCHES = ("matches", "find", "findAll")


def literal_problems(root: Node, is_tolerant: bool) -> Problems:
    """Release 0.1.0 took `dyn` beside any type, and left `format` to fail when it ran."""
    pending = [(root, False)]
    while pending:
        node, may_mix = pending.pop()
        is_format = (node.form, node.value) == ("call", "format")
        pending += [(part, may_mix or is_format) for part in node.parts]
        if is_format and not is_tolerant:
            yield from _template_problems(node)
        elif node.form == "call" and node.parts:
            yield from _argument_problems(node)
        elif node.form in ("list", "map") and not may_mix:
            yield from _mixed(node, is_tolerant)


def check_constants(root: Node) -> None:
    """What kube-apiserver works out in advance must not fail. Raises CompileError."""
    for node in reversed(list(root.walk())):
        try:
            if node.form == "name" and node.value in ONLY_DECLARED and node.type.name == "type":
                raise ValueError(f"reference to undefined type: {node.value}")
            if node.form == "call" and is_constant(node):
                _value(node)
            elif node.form == "call" and node.value in LOOKUPS and is_constant(node.parts[1]):
                check_key(_value(node.parts[1]))
            elif node.form == "call" and node.value in _SEARCHES and is_constant(node.parts[1]):
                pattern = _value(node.parts[1])
                compile_pattern(pattern if isinstance(pattern, str) else "")
        except (EvalError, ValueError) as error:
            raise CompileError(f"program instantiation failed: {error}") from None


def _value(constant: Node) -> Any:
    frame = Frame()
    frame.begin(EXPRESSION_LIMIT, EXPRESSION_LIMIT)
    return Builder((), False).build(constant, {}).run(frame)


def _argument_problems(call: Node) -> Problems:
    argument = call.parts[min(call.is_member, len(call.parts) - 1)]
    try:
        if argument.form == "constant" and call.value in ("duration", "timestamp"):
            _value(call)
        elif argument.form == "constant" and call.value == "matches":
            compile_pattern(argument.value)
    except (EvalError, ValueError):
        yield argument, f"invalid {call.value} argument"


def _mixed(node: Node, is_tolerant: bool) -> Problems:
    width = 1 if node.form == "list" else 2
    first: dict[int, Type] = {}
    for position, part in enumerate(node.parts):
        entry, column = divmod(position, width)
        kind = part.type
        if column == width - 1 and entry in node.value:
            kind = kind.parameters[0] if kind.parameters else DYNAMIC
        if is_tolerant and (node.value or _is_vague(kind)):
            continue
        if kind != (wanted := first.setdefault(column, kind)):
            yield part, f"expected type '{wanted.spoken}' but found '{kind.spoken}'"
            if node.form == "list":
                return


def _is_vague(kind: Type) -> bool:
    return kind == DYNAMIC or kind.name == "type" or any(map(_is_vague, kind.parameters))


def _template_problems(call: Node) -> Problems:
    template, listed = call.parts
    if template.form != "constant" or listed.form != "list":
        return
    values: Sequence[Node] = listed.parts
    count = 0
    try:
        for count, (verb, _) in enumerate(formatting.clauses(template.value, len(values)), 1):
            for node in _formatted(values[count - 1], deeply=verb == "s"):
                if node.type != DYNAMIC and (why := formatting.misfit(verb, node.type.name)):
                    yield node, why
                    return
    except ValueError as error:
        yield call, str(error)
        return
    if count < len(values):
        counts = f"expected {count}, got {len(values)}"
        yield call, f"too many arguments supplied to string.format ({counts})"


def _formatted(value: Node, deeply: bool) -> Iterator[Node]:
    yield value
    for part in value.parts if deeply and value.form in ("list", "map") else ():
        yield from _formatted(part, deeply)
