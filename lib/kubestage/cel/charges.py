"""Where kube-apiserver charges less than an operation's work.

A policy that runs out of cost may be ignored, so nothing may count here that is free there: the
caller could pad an object until it did. The rest of the work goes on a meter of our own.
"""

from kubestage.cel.tree import Node

_CONVERSIONS = {"bool", "bytes", "double", "duration", "dyn", "int", "string", "timestamp", "uint"}
_LOOKUPS = {"_[_]", "_?._", "_[?_]"}
_ON_TEXT = {"_+_", "_<_", "_<=_", "_>_", "_>=_"}
_FLAT = {
    # By the length of each string, rounded down.
    **dict.fromkeys(("indexOf", "lastIndexOf", "isSorted", "min", "max"), 0),
    # Only if the field is there.
    **dict.fromkeys(("_?._", "_[?_]"), 0),
    **dict.fromkeys(("isURL", "optional.unwrap", "unwrapOpt", "cel.@mapInsert", "slice"), 1),
    **dict.fromkeys(("sort", "@sortByAssociatedKeys"), 1),
}


def is_constant(node: Node) -> bool:
    """Whether kube-apiserver works it out once, when it compiles."""
    if node.form == "call":
        return node.value in _CONVERSIONS and is_constant(node.parts[0])
    if node.form in ("list", "map"):
        return not node.type.is_object and all(map(is_constant, node.parts))
    return node.form == "constant"


def is_path(node: Node) -> bool:
    """A variable, or a part of one. As a branch or an index, the variable's name is free."""
    if node.form in ("select", "has") or (node.form == "call" and node.value in _LOOKUPS):
        return is_path(node.parts[0])
    return node.form == "name"


def flat_charge(call: Node) -> int | None:
    """What a call costs whatever its arguments' sizes, or None if they count.

    They count only where the types that are known at compilation leave a single overload.
    """
    name, types = call.value, [part.type.name for part in call.parts]
    if is_constant(call) or (name == "@in" and types[1] == "list" and is_constant(call.parts[1])):
        return 0
    if name in _ON_TEXT:
        return None if "string" in types or "bytes" in types else 1
    if name == "@in":
        return None if types[1] == "list" else 1
    if name in ("string", "bytes"):
        return 1 if types[0] == "dyn" else None
    if name == "_[_]" and types[0] == "optional_type":
        return 0
    if name == "matches":
        return None if call.is_member else 1
    return _FLAT.get(name)
