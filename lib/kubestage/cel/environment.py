"""Compiles expressions, and runs them."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from kubestage import offloop
from kubestage.api.objects import Object
from kubestage.cel import schemas
from kubestage.cel.errors import CompileError, CostExceeded, OwnLimit, Pending, ValueFault
from kubestage.cel.meter import EXPRESSION_LIMIT, Budget, Frame
from kubestage.cel.tree import DYNAMIC, Node, Type

if TYPE_CHECKING:
    from kubestage.cel.evaluator import Step

VARIABLES = "variables"
MAX_LENGTH = 100_000
_STEPS_TO_BEGIN = 5


class Environment:
    """`structs` are the types that an expression may build, and `bindings` allows `cel.bind`."""

    def __init__(
        self,
        variables: Mapping[str, Object],
        *,
        structs: Mapping[str, Object] = MappingProxyType({}),
        bindings: bool = False,
    ) -> None:
        self.variables = dict(variables)
        self.definitions: dict[str, Program] = {}
        self._structs = structs
        self._bindings = bindings

    def compile(self, text: str, returns: Sequence[Object] = ()) -> "Program":
        offloop.charge(offloop.HEAVY)
        # These load the library, which a server with no expressions never needs.
        from kubestage.cel.checker import check
        from kubestage.cel.evaluator import Builder
        from kubestage.cel.literals import check_literals

        if len(text) > MAX_LENGTH:
            raise CompileError(f"compilation failed: longer than {MAX_LENGTH} characters")
        root = check(text, self.variables, self._structs, self._bindings)
        check_literals(root, text)
        wanted = [_named(schema) for schema in returns]
        if wanted and not any(_fits(root.type, kind) for kind in wanted):
            names = " ".join(map(str, wanted))
            expected = names if len(wanted) == 1 else f"one of [{names}]"
            raise CompileError(f"must evaluate to {expected} but got {root.type}", wrong_type=True)
        roots = {name.partition(".")[0] for name in self.variables}
        return Program(self, text, root, Builder(roots, "self" in roots).build(root, {}))

    def define(self, name: str, program: "Program | None") -> None:
        """Lets later expressions read `variables.NAME`. None stands for one that is broken."""
        declared = self.variables.get(VARIABLES, {}).get("properties", {})
        self.variables[VARIABLES] = schemas.record(**declared | {name: schemas.DYN})
        kind = _portable(program.type) if program else DYNAMIC
        self.variables[f"{VARIABLES}.{name}"] = {schemas.CEL_TYPE: kind}
        if program:
            self.definitions[name] = program

    @offloop.kept
    def converters(self) -> dict[str, schemas.Convert]:
        found = ((name, schemas.converter(schema)) for name, schema in self.variables.items())
        return {name: convert for name, convert in found if convert}


def _named(schema: Object) -> Type:
    element = schemas.element_of(schema)
    if element is not None and schema["type"] == "array":
        return Type("list", (_named(element),))
    return schemas.plain_type(schema) or DYNAMIC


def _fits(actual: Type, wanted: Type) -> bool:
    """The items of an empty list have no known type, so inside a list `dyn` fits anything."""
    pairs = zip(actual.parameters, wanted.parameters, strict=False)
    return actual.name == wanted.name and all(a == DYNAMIC or _fits(a, w) for a, w in pairs)


def _portable(kind: Type) -> Type:
    """Object types belong to the expression that they were declared for."""
    return DYNAMIC if kind.is_object else Type(kind.name, tuple(map(_portable, kind.parameters)))


class Program:
    def __init__(self, environment: Environment, text: str, root: Node, step: "Step") -> None:
        self.text = text
        self.type = root.type
        self._environment = environment
        self._root = root
        self._step = step
        self._names = {node.value.partition(".")[0] for node in root.walk() if node.form == "name"}

    def uses(self, variable: str, field: str = "") -> bool:
        return field in self.selected(variable) if field else variable in self._names

    def selected(self, variable: str) -> set[str]:
        """The fields of a variable that the expression names."""
        fields = set()
        for node in self._root.walk():
            if node.parts and (node.parts[0].form, node.parts[0].value) == ("name", variable):
                if node.form in ("select", "has"):
                    fields.add(node.value)
                elif node.value in ("_?._", "_[_]", "_[?_]") and node.parts[1].form == "constant":
                    fields.add(node.parts[1].value)
        return fields

    def estimated_cost(self) -> int:
        from kubestage.cel.estimate import estimate

        return estimate(self._root, self._environment.variables).cost

    def evaluate(self, values: Mapping[str, Any], budget: Budget | None = None) -> Any:
        """If `values` has a dict under `variables`, their results are kept there, to be reused."""
        offloop.charge(_STEPS_TO_BEGIN)
        frame = Frame()
        converters = self._environment.converters
        for name in self._names:
            if name in converters:
                frame[name] = converters[name](values.get(name))
            elif name in values:
                frame[name] = values[name]
        if VARIABLES in self._names:
            frame[VARIABLES] = _Variables(self._environment.definitions, values, budget)
        spare = min(EXPRESSION_LIMIT, budget.spare) if budget else EXPRESSION_LIMIT
        frame.begin(EXPRESSION_LIMIT - self._step.cost, spare)
        try:
            result = self._step.run(frame)
        except RecursionError:
            raise OwnLimit("the expression or its input is nested too deeply") from None
        except (Pending, offloop.TooLong):
            # It starts again, and pays then.
            frame.remaining, frame.spare = EXPRESSION_LIMIT, spare
            raise
        finally:
            if budget is not None:
                budget.spare -= spare - max(0, frame.spare)
                budget.remaining -= EXPRESSION_LIMIT - max(0, frame.remaining)
                if budget.remaining < 0:
                    raise CostExceeded(whole_budget=True)
        return result

    async def evaluate_async(self, values: Mapping[str, Any], budget: Budget | None = None) -> Any:
        """For an expression that may ask the authorizer, or take long."""
        while True:
            try:
                return await offloop.run_pure(0, self.evaluate, values, budget)
            except Pending as pending:
                await pending.fetch()


class _Variables(dict[str, Any]):
    """Each is evaluated when it is first read."""

    def __init__(
        self, programs: Mapping[str, Program], values: Mapping[str, Any], budget: Budget | None
    ) -> None:
        self._programs = programs
        self._results: dict[str, Any] = values.get(VARIABLES, {})
        self._values = values if VARIABLES in values else {**values, VARIABLES: self._results}
        self._budget = budget

    def __contains__(self, name: object) -> bool:
        return name in self._programs

    def __missing__(self, name: str) -> Any:
        if name not in self._results:
            try:
                self._results[name] = self._programs[name].evaluate(self._values, self._budget)
            except (ValueFault, CostExceeded) as fault:
                # One that costs too much is a value like any other error, which `||` may outweigh.
                if isinstance(fault, OwnLimit) or getattr(fault, "whole_budget", False):
                    raise
                message = f'composited variable "{name}" fails to evaluate: {fault}'
                self._results[name] = ValueFault(message)
        if isinstance(self._results[name], ValueFault):
            raise self._results[name].with_traceback(None)
        return self._results[name]
