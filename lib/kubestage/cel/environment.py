"""Compiles expressions, and runs them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from time import perf_counter
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from kubestage import offloop
from kubestage.api.objects import Object
from kubestage.cel import schemas
from kubestage.cel.errors import CompileError, CostExceeded, OwnLimit, Pending, ValueFault
from kubestage.cel.faults import NOWHERE, Faults
from kubestage.cel.meter import EXPRESSION_LIMIT, Budget, Frame
from kubestage.cel.tree import DYNAMIC, VARIABLES_TYPE, Node, Type
from kubestage.meters import Spread

if TYPE_CHECKING:
    from kubestage.cel.evaluator import Step

VARIABLES = "variables"
MAX_LENGTH = 100_000
_STEPS_TO_BEGIN = 5

_COMPILING = Spread("apiserver_cel_compilation_duration_seconds", "Time to compile an expression.")
_EVALUATING = Spread("apiserver_cel_evaluation_duration_seconds", "Time to evaluate one.")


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

    def compile(self, text: str, returns: Sequence[Object] = (), *, new: bool = False) -> "Program":
        """A `new` expression is held to all that kube-apiserver asks of one.

        Any other may already be stored, and may be whatever some release has accepted.
        """
        offloop.charge(offloop.HEAVY)
        started = perf_counter()
        try:
            return self._compile(text, returns, new, is_tolerant=False)
        except CompileError:
            with suppress(CompileError):
                if not new:
                    return self._compile(text, returns, new, is_tolerant=True)
            raise
        finally:
            _COMPILING.observe(perf_counter() - started)

    def _compile(
        self, text: str, returns: Sequence[Object], new: bool, is_tolerant: bool
    ) -> "Program":
        # A server with no expressions never loads these.
        from kubestage.cel.checker import Checker, Declarations
        from kubestage.cel.evaluator import Builder
        from kubestage.cel.literals import check_constants, literal_problems
        from kubestage.cel.macros import Expander
        from kubestage.cel.parser import parse

        faults = Faults(text)
        if len(text) > MAX_LENGTH:
            sizes = f"size: {len(text)}, limit {MAX_LENGTH}"
            raise faults.fatal(NOWHERE, f"expression code point size exceeds limit: {sizes}")
        roots = {name.partition(".")[0] for name in self.variables}
        try:
            root = Expander(faults, self._bindings, new).expand(parse(text, faults))
            faults.raise_any()
            Checker(Declarations(self.variables, self._structs, new, is_tolerant), faults).check(
                root
            )
            for node, problem in literal_problems(root, is_tolerant):
                faults.add(node.offset, problem)
            faults.raise_any()
            _check_result(root.type, returns, is_tolerant)
            if not is_tolerant:
                check_constants(root)
            return Program(self, text, root, Builder(roots, "self" in roots).build(root, {}))
        except RecursionError:
            raise faults.fatal(NOWHERE, "max recursion depth exceeded") from None

    def define(self, name: str, program: "Program | None") -> None:
        """Lets later expressions read `variables.NAME`. None stands for one that is broken."""
        empty = schemas.record() | {schemas.NAME: VARIABLES_TYPE, schemas.VERBATIM: True}
        declared = self.variables.setdefault(VARIABLES, empty)["properties"]
        declared[name] = {schemas.CEL_TYPE: _portable(program.type) if program else DYNAMIC}
        if program:
            self.definitions[name] = program

    @offloop.kept
    def converters(self) -> dict[str, schemas.Convert]:
        found = ((name, schemas.converter(schema)) for name, schema in self.variables.items())
        return {name: convert for name, convert in found if convert and name != VARIABLES}


def _named(schema: Object) -> Type:
    element = schemas.element_of(schema)
    if element is not None and schema["type"] == "array":
        return Type("list", (_named(element),))
    return schemas.plain_type(schema) or DYNAMIC


def _check_result(actual: Type, returns: Sequence[Object], is_tolerant: bool) -> None:
    wanted = [_named(schema) for schema in returns]
    if wanted and not any(_fits(actual, kind, is_tolerant) for kind in wanted):
        names = " ".join(map(str, wanted))
        expected = names if len(wanted) == 1 else f"one of [{names}]"
        raise CompileError(f"must evaluate to {expected} but got {actual}", wrong_type=True)


def _fits(actual: Type, wanted: Type, is_tolerant: bool) -> bool:
    pairs = zip(actual.parameters, wanted.parameters, strict=False)
    return actual.name == wanted.name and all(
        (is_tolerant and inner == DYNAMIC) or _fits(inner, other, is_tolerant)
        for inner, other in pairs
    )


def _portable(kind: Type) -> Type:
    """A variable keeps its type only as far as that is made of CEL's own."""
    if kind.name in ("list", "map"):
        return Type(kind.name, tuple(map(_portable, kind.parameters)))
    is_plain = not (
        kind.is_object or kind.parameters or kind.name.startswith(("net.", "kubernetes."))
    )
    return kind if is_plain else DYNAMIC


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
        frame, started = Frame(), perf_counter()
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
        _EVALUATING.observe(perf_counter() - started)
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
