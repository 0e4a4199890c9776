"""Where kube-apiserver charges less than an operation's work.

A policy that runs out of cost may be ignored, so nothing may count here that is free there: the
caller could pad an object until it did. The rest of the work goes on a meter of our own.
"""

from kubestage.cel.tree import Node

_CONVERSIONS = {"bool", "bytes", "double", "duration", "dyn", "int", "string", "timestamp"}
_CONVERSIONS |= {"type", "uint"}
LOOKUPS = {"_[_]", "_?._", "_[?_]"}
_HASHED = {"bool", "int", "uint", "double", "string", "dyn"}


def names_a_type(node: Node) -> bool:
    kind = node.type
    return (
        node.form == "name"
        and kind.name == "type"
        and node.value in (each.name for each in kind.parameters)
    )


def is_constant(node: Node) -> bool:
    """Whether kube-apiserver works it out once, when it compiles."""
    if node.form == "call":
        return node.value in _CONVERSIONS and is_constant(node.parts[0])
    if node.form in ("list", "map"):
        return all(map(is_constant, node.parts))
    return node.form == "constant" or names_a_type(node)


def _is_step(node: Node) -> bool:
    return node.form in ("select", "has") or (node.form == "call" and node.value in LOOKUPS)


def _is_choice(node: Node) -> bool:
    return (node.form, node.value) == ("call", "_?_:_")


def starts_a_path(node: Node) -> bool:
    """Whether it is the first step into something computed, which costs what a variable does."""
    operand = node.parts[0] if _is_step(node) else None
    return bool(
        operand and not (operand.form == "name" or _is_step(operand) or _is_choice(operand))
    )


def has_free_start(node: Node) -> bool:
    """As a branch or an index, a path does not pay for its start."""
    if node.form == "has" or not _is_step(node):
        return node.form == "name"
    return starts_a_path(node) or has_free_start(node.parts[0])


def _is_hashed(items: Node) -> bool:
    is_plain = all(item.type.name in _HASHED for item in items.parts)
    return items.form == "list" and is_plain and is_constant(items)


def is_optional_lookup(call: Node) -> bool:
    """It costs only if the field is there."""
    is_optional = call.value != "_[_]" or call.parts[0].type.name == "optional_type"
    return call.value in LOOKUPS and is_optional


def flat_charge(call: Node) -> int | None:
    """What a call costs whatever its arguments, or None if they count.

    For CEL's own functions, they count only where the types leave a single overload.
    """
    if is_constant(call):
        return 0
    if call.value == "@in" and _is_hashed(call.parts[1]) and len(call.overloads) == 1:
        return 0
    is_known = len(call.overloads) == 1 or call.overloads[0].is_priced_by_name
    return None if is_known else 1
