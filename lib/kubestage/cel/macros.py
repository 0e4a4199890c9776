"""Turns calls such as `has(a.b)` and `items.all(x, x > 0)` into what they stand for."""

from collections.abc import Callable
from typing import Any

from kubestage.cel.faults import NOWHERE, Faults
from kubestage.cel.parser import MAX_DEPTH
from kubestage.cel.tree import ACCUMULATOR, Node

UNUSED = "#unused"
"""The loop variable of a loop that only gives a value a name."""
_NOT_NESTING = {"_&&_", "_||_", "!_", "-_"}
_SIMPLE_NAME = "argument must be a simple name"


class _Misuse(Exception):
    def __init__(self, culprit: Node, message: str) -> None:
        super().__init__(message)
        self.offset = culprit.offset


class _Macro:
    """One use of a macro. All that it builds is placed at the call."""

    def __init__(self, call: Node) -> None:
        self._offset, self._name = call.offset, call.value
        self._target, *self._arguments = call.parts

    def _node(self, form: str, value: Any, *parts: Node, is_member: bool = False) -> Node:
        return Node(form, value, parts, offset=self._offset, is_member=is_member)

    def _call(self, name: str, *parts: Node, is_member: bool = False) -> Node:
        return self._node("call", name, *parts, is_member=is_member)

    def _constant(self, value: object) -> Node:
        return self._node("constant", value)

    def _total(self) -> Node:
        return self._node("name", ACCUMULATOR)

    def _variables(self, count: int, complaint: str = _SIMPLE_NAME) -> tuple[str, ...]:
        names: list[str] = []
        for node in self._arguments[:count]:
            if node.form != "name":
                raise _Misuse(node, complaint)
            if node.value in names:
                raise _Misuse(node, f"duplicate variable name: {node.value}")
            if node.value == "__result__":
                raise _Misuse(node, "iteration variable overwrites accumulator variable")
            names.append(node.value)
        return tuple(names)

    def _loop(self, names: tuple[str, ...], start: Node, step: Node, **other: Node) -> Node:
        going, result = other.get("going", self._constant(True)), other.get("result", self._total())
        return self._node("loop", (*names, ACCUMULATOR), self._target, start, going, step, result)

    def _only_if(self, condition: Node | None, step: Node) -> Node:
        return self._call("_?_:_", condition, step, self._total()) if condition else step

    def _let(self, name: str, value: Node, result: Node) -> Node:
        empty, never = self._node("list", frozenset()), self._constant(False)
        return self._node(
            "loop", (UNUSED, name), empty, value, never, self._node("name", name), result
        )

    def quantifier(self) -> Node:
        names, is_all = self._variables(len(self._arguments) - 1), self._name == "all"
        undecided = self._total() if is_all else self._call("!_", self._total())
        step = self._call("_&&_" if is_all else "_||_", self._total(), self._arguments[-1])
        going = self._call("@not_strictly_false", undecided)
        return self._loop(names, self._constant(is_all), step, going=going)

    def exactly_one(self) -> Node:
        names = self._variables(len(self._arguments) - 1)
        step = self._only_if(
            self._arguments[-1], self._call("_+_", self._total(), self._constant(1))
        )
        result = self._call("_==_", self._total(), self._constant(1))
        return self._loop(names, self._constant(0), step, result=result)

    def collection(self) -> Node:
        if self._name in ("map", "filter", "sortBy"):
            names = self._variables(1, "argument is not an identifier")
        else:
            names = self._variables(2)
        *conditions, item = self._arguments[len(names) :]
        if self._name == "filter":
            conditions, item = [item], self._arguments[0]
        if self._name.startswith("transformMap"):
            key = [self._node("name", names[0])] if self._name == "transformMap" else []
            form, step = "map", self._call("cel.@mapInsert", self._total(), *key, item)
        else:
            form, step = (
                "list",
                self._call("_+_", self._total(), self._node("list", frozenset(), item)),
            )
        step = self._only_if(conditions[0] if conditions else None, step)
        return self._loop(names, self._node(form, frozenset()), step)

    def sorted_by(self) -> Node:
        items, self._target = self._target, self._node("name", "@items")
        ordered = self._call(
            "@sortByAssociatedKeys", self._target, self.collection(), is_member=True
        )
        return self._let("@items", items, ordered)

    def if_present(self) -> Node:
        [name] = self._variables(1, f"{self._name}() variable name must be a simple identifier")
        result = self._let(
            name, self._call("value", self._target, is_member=True), self._arguments[1]
        )
        if self._name == "optMap":
            result = self._call("optional.of", result)
        is_present = self._call("hasValue", self._target, is_member=True)
        return self._call("_?_:_", is_present, result, self._call("optional.none"))

    def binding(self) -> Node:
        [name] = self._variables(1, "cel.bind() variable names must be simple identifiers")
        return self._let(name, *self._arguments[1:])


_MACROS: dict[tuple[str, int], Callable[[_Macro], Node]] = {
    (name, count): expand
    for names, counts, expand in (
        ("all exists", (2, 3), _Macro.quantifier),
        ("exists_one", (2, 3), _Macro.exactly_one),
        ("existsOne", (3,), _Macro.exactly_one),
        ("filter", (2,), _Macro.collection),
        ("map", (2, 3), _Macro.collection),
        ("transformList transformMap transformMapEntry", (3, 4), _Macro.collection),
        ("optMap optFlatMap", (2,), _Macro.if_present),
    )
    for name in names.split()
    for count in counts
}


class Expander:
    """`bindings` allows `cel.bind`. `is_new` leaves out what only stored expressions may use."""

    def __init__(self, faults: Faults, bindings: bool, is_new: bool) -> None:
        self._faults = faults
        self._bindings = bindings
        self._macros = _MACROS if is_new else _MACROS | {("sortBy", 2): _Macro.sorted_by}

    def expand(self, node: Node, depth: int = 0) -> Node:
        is_operator = node.form == "call" and node.value[0] in "_@" and node.value[-1] in "_]n"
        if (
            node.form == "select"
            or node.is_member
            or (is_operator and node.value not in _NOT_NESTING)
        ):
            depth += 1
        if depth > MAX_DEPTH:
            raise self._faults.fatal(NOWHERE, "max recursion depth exceeded")
        node.parts = tuple([self.expand(part, depth) for part in node.parts])
        try:
            return self._replaced(node) if node.form == "call" else node
        except _Misuse as misuse:
            self._faults.add(misuse.offset, str(misuse))
            return Node("constant", None)

    def _replaced(self, call: Node) -> Node:
        if not call.is_member:
            if call.value != "has" or len(call.parts) != 1:
                return call
            if (field := call.parts[0]).form != "select":
                raise _Misuse(field, "invalid argument to has() macro")
            return Node("has", field.value, field.parts, offset=call.offset)
        target, key = call.parts[0], (call.value, len(call.parts) - 1)
        if self._bindings and key == ("bind", 3) and (target.form, target.value) == ("name", "cel"):
            return _Macro(call).binding()
        return self._macros[key](_Macro(call)) if key in self._macros else call
