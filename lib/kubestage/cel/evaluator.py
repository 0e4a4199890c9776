"""Turns a checked tree into closures.

Each step comes with the cost that it always has. Whatever runs it only sometimes (a branch, the
body of a loop) charges that cost when it does.
"""

from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple

from kubestage.cel import library
from kubestage.cel.charges import (
    flat_charge,
    has_free_start,
    is_constant,
    is_optional_lookup,
    starts_a_path,
)
from kubestage.cel.errors import ValueFault, no_overload
from kubestage.cel.library.access import find
from kubestage.cel.meter import Frame
from kubestage.cel.schemas import unescape
from kubestage.cel.tree import ACCUMULATOR, VARIABLES_TYPE, Node
from kubestage.cel.values import NOTHING, Maybe, TypeValue, UInt, go_name

Run = Callable[[Frame], Any]
Slots = dict[str, object]
"""Where in the frame each loop variable in scope is kept."""

LIST_COST = 10
MAP_COST = 30
STRUCT_COST = 40
_KEY_TYPES = (str, int, bool, UInt)


class Step(NamedTuple):
    run: Run
    cost: int


class Builder:
    """`escaped` says that values of type `dyn` come from a schema, and so have escaped names."""

    def __init__(self, variables: Collection[str], escaped: bool) -> None:
        self._variables = variables
        self._escaped = escaped

    def build(self, node: Node, slots: Slots) -> Step:
        if node.form == "constant":
            value = node.value
            return Step(lambda frame: value, 0)
        if node.form == "name":
            return self._name(node.value, slots)
        if node.form == "loop":
            return self._loop(node, slots)
        parts = [self.build(part, slots) for part in node.parts]
        if starts_a_path(node):
            parts[0] = Step(parts[0].run, parts[0].cost + 1)
        if node.form == "select":
            return _select(parts[0], self._field(node.parts[0], node.value), node.value)
        if node.form == "has":
            return _has(parts[0], self._field(node.parts[0], node.value))
        if node.form == "list":
            return _list(parts, node.value, 0 if is_constant(node) else LIST_COST)
        if node.form == "map":
            return _map(parts, node.value, 0 if is_constant(node) else MAP_COST)
        if node.form == "struct":
            return _map(parts, node.value[1], STRUCT_COST)
        return self._call(node, parts)

    def _field(self, operand: Node, name: str) -> str:
        kind = operand.type.parameters[0] if operand.type.name == "optional_type" else operand.type
        escaped = kind.is_object or (self._escaped and kind.name != "map")
        return unescape(name) if escaped and kind.name != VARIABLES_TYPE else name

    def _name(self, name: str, slots: Slots) -> Step:
        root, *fields = name.split(".")
        if root not in slots and root not in self._variables:
            kind = TypeValue(name)
            return Step(lambda frame: kind, 0)
        slot = slots.get(root, root)

        def run(frame: Frame) -> Any:
            try:
                value = frame[slot]
            except KeyError:
                raise ValueFault(f"no such attribute(s): {root}") from None
            if type(value) is ValueFault:
                raise ValueFault(*value.args)
            return value

        step = Step(run, 1)
        for field in fields:
            step = Step(_select(step, field, field).run, 1)
        return step

    def _call(self, node: Node, parts: list[Step]) -> Step:
        if node.value in ("_?_:_", "_[_]", "_[?_]"):
            for at, part in enumerate(node.parts[1:], 1):
                parts[at] = Step(parts[at].run, parts[at].cost - has_free_start(part))
        match node.value:
            case "@in" if node.parts[1].form == "list" and not node.parts[1].parts:
                return Step(lambda frame: False, 0)
            case "_&&_" | "_||_":
                return _logic(parts[0], parts[1], decisive=node.value == "_||_")
            case "_?_:_":
                return _conditional(*parts)
            case "@not_strictly_false":
                return _not_false(parts[0])
            case "or" | "orValue":
                return _fallback(parts[0], parts[1], unwrap=node.value == "orValue")
            case "_?._":
                field = self._field(node.parts[0], node.parts[1].value)
                parts[1] = Step(lambda frame: field, 0)
            case "_+_" if node.parts[0].form == "name" and node.parts[0].value == ACCUMULATOR:
                if node.parts[1].form == "list":
                    return _append(*parts)
        if is_optional_lookup(node):
            return _optional_lookup(*parts)
        runs = [part.run for part in parts]
        run = library.caller(node.value, runs, flat_charge(node), node.overloads)
        return Step(run, sum(part.cost for part in parts))

    def _loop(self, node: Node, slots: Slots) -> Step:
        inner = slots | {name: object() for name in node.value}
        *variables, total = (inner[name] for name in node.value)
        source, start = (self.build(part, slots) for part in node.parts[:2])
        going, step = (self.build(part, inner) for part in node.parts[2:4])
        result = self.build(node.parts[4], slots | {node.value[-1]: total})
        first, last, paired = variables[0], variables[-1], len(variables) == 2
        goes_on, advance, round_cost = going.run, step.run, going.cost + step.cost

        def run(frame: Frame) -> Any:
            items = _entries(source.run(frame), paired)
            frame[total] = start.run(frame)
            spend = frame.spend if round_cost else frame.spend_spare
            for item in items:
                if paired:
                    frame[first], frame[last] = item
                else:
                    frame[first] = item
                if goes_on(frame) is False:
                    frame.spend(going.cost)
                    break
                spend(round_cost or 1)
                try:
                    frame[total] = advance(frame)
                except ValueFault as fault:
                    # A later item may still decide an `all` or an `exists`.
                    frame[total] = fault
                    frame.refund(step.cost)
            return result.run(frame)

        return Step(run, source.cost + start.cost + result.cost)


def _entries(source: Any, paired: bool) -> Iterable[Any]:
    if isinstance(source, list):
        return enumerate(source) if paired else source
    if isinstance(source, dict):
        return source.items() if paired else source
    if paired:
        raise ValueFault(f"unsupported comprehension range type: {go_name(source)}")
    raise ValueFault(f"got '{go_name(source)}', expected iterable type")


def _optional_lookup(container: Step, key: Step) -> Step:
    def run(frame: Frame) -> Any:
        if (held := container.run(frame)) is NOTHING:
            return NOTHING
        frame.spend(key.cost)
        found = find(held, key.run(frame))
        frame.spend(found.present)
        return found

    return Step(run, container.cost)


def _select(operand: Step, field: str, written: str) -> Step:
    get = operand.run

    def run(frame: Frame) -> Any:
        value = get(frame)
        try:
            member = value[field]
        except (KeyError, TypeError):
            if isinstance(value, Maybe):
                found = find(value, field)
                frame.refund(not found.present)
                return found
            raise ValueFault(f"no such key: {written}") from None
        if type(member) is ValueFault:
            raise ValueFault(*member.args)
        return member

    return Step(run, operand.cost + 1)


def _has(operand: Step, field: str) -> Step:
    def run(frame: Frame) -> bool:
        value = operand.run(frame)
        if isinstance(value, Maybe):
            value = value.value
        if not (isinstance(value, dict) and field in value):
            return False
        if type(member := dict.get(value, field)) is ValueFault:
            raise ValueFault(*member.args)
        return True

    return Step(run, operand.cost)


def _optional(value: Any) -> Maybe:
    if not isinstance(value, Maybe):
        raise no_overload()
    return value


def _list(items: list[Step], optional: frozenset[int], cost: int) -> Step:
    runs = [item.run for item in items]

    def run(frame: Frame) -> list[Any]:
        values = [get(frame) for get in runs]
        if not optional:
            return values
        held = (_optional(v) if i in optional else Maybe(True, v) for i, v in enumerate(values))
        return [item.value for item in held if item.present]

    return Step(run, cost + sum(item.cost for item in items))


def _map(parts: list[Step], optional: frozenset[int], cost: int) -> Step:
    entries = list(enumerate(zip(parts[::2], parts[1::2], strict=True)))

    def run(frame: Frame) -> dict[Any, Any]:
        built = {}
        for position, (key_step, value_step) in entries:
            key, value = key_step.run(frame), value_step.run(frame)
            if type(key) not in _KEY_TYPES:
                raise ValueFault("unsupported key type")
            if position not in optional:
                built[key] = value
            elif _optional(value).present:
                built[key] = value.value
        return built

    return Step(run, cost + sum(part.cost for part in parts))


def _unspent(step: Step, fault: ValueFault) -> int:
    """Where it is not known how far a step got, it is free: see `charges`."""
    return 0 if fault.source is step.run else step.cost


def _logic(left: Step, right: Step, decisive: bool) -> Step:
    """Either side decides, even if the other has failed."""
    get_left, get_right, right_cost = left.run, right.run, right.cost

    def run(frame: Frame) -> Any:
        try:
            first = get_left(frame)
        except ValueFault as fault:
            first = fault
            frame.refund(_unspent(left, fault))
        if first is decisive:
            return decisive
        frame.spend(right_cost)
        try:
            second = get_right(frame)
        except ValueFault as fault:
            second = fault
            frame.refund(_unspent(right, fault))
        if second is decisive:
            return decisive
        if type(first) is bool and type(second) is bool:
            return not decisive
        wrong = second if type(first) is bool else first
        raise wrong.with_traceback(None) if isinstance(wrong, ValueFault) else no_overload()

    return Step(run, left.cost)


def _conditional(condition: Step, then: Step, otherwise: Step) -> Step:
    def run(frame: Frame) -> Any:
        chosen = condition.run(frame)
        if type(chosen) is not bool:
            raise no_overload()
        branch = then if chosen else otherwise
        frame.spend(branch.cost)
        try:
            return branch.run(frame)
        except ValueFault:
            frame.refund(branch.cost)
            raise

    return Step(run, condition.cost)


def _not_false(operand: Step) -> Step:
    get = operand.run

    def run(frame: Frame) -> bool:
        try:
            return get(frame) is not False
        except ValueFault:
            return True

    return Step(run, operand.cost + 1)


def _fallback(operand: Step, otherwise: Step, unwrap: bool) -> Step:
    def run(frame: Frame) -> Any:
        held = operand.run(frame)
        if not isinstance(held, Maybe):
            return held
        if held is NOTHING:
            frame.spend(otherwise.cost)
            return otherwise.run(frame)
        return held.value if unwrap else held

    return Step(run, operand.cost)


def _append(total: Step, items: Step) -> Step:
    """`map` and `filter` own the list that they build, so it grows in place."""

    def run(frame: Frame) -> Any:
        built = total.run(frame)
        built += items.run(frame)
        return built

    return Step(run, total.cost + items.cost + 1)
