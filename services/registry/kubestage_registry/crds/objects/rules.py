"""Runs a schema's CEL rules, `x-kubernetes-validations`."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from kubestage import cel, offloop
from kubestage.api.fielderrors import FieldError, Problem
from kubestage.api.objects import Object
from kubestage_registry.crds.objects.ratchet import items_by_key
from kubestage_registry.crds.objects.values import MAX_FINDINGS, Path
from kubestage_registry.crds.structure import (
    LIST_KEYS,
    NO_FIELD,
    RULES,
    follow,
    items_of,
    join,
    list_key,
    properties_of,
    values_of,
)

REASONS = {
    "FieldValueDuplicate": Problem.DUPLICATE,
    "FieldValueForbidden": Problem.FORBIDDEN,
    "FieldValueInvalid": Problem.INVALID,
    "FieldValueRequired": Problem.REQUIRED,
}
REQUEST_BUDGET = 10_000_000
_LONGEST_MESSAGE = 5 << 10


class Rule:
    """Compiled when it is first needed, which raises `cel.CompileError`."""

    def __init__(self, source: Object, schema: Object) -> None:
        self.source = source
        self.schema = schema
        self.optional_old = bool(source.get("optionalOldSelf"))

    @offloop.kept
    def _environment(self) -> cel.Environment:
        old = cel.optional(self.schema) if self.optional_old else self.schema
        return cel.Environment({"self": self.schema, "oldSelf": old})

    @offloop.kept
    def program(self) -> cel.Program:
        return self._environment.compile(self.source["rule"], returns=(cel.BOOL,))

    @offloop.kept
    def message_program(self) -> cel.Program | None:
        text = self.source.get("messageExpression")
        return self._environment.compile(text, returns=(cel.STRING,)) if text else None

    @property
    def label(self) -> str:
        return str(self.source.get("message") or self.source["rule"]).strip()

    def failure(self, values: Object, path: str, budget: cel.Budget) -> FieldError:
        message = self.label if self.source.get("message") else f"failed rule: {self.label}"
        try:
            if self.message_program:
                told = self.message_program.evaluate(values, budget).strip()
                if told and "\n" not in told and len(told) <= _LONGEST_MESSAGE:
                    message = told
        except cel.CostExceeded:
            raise
        except cel.EvalError:
            pass
        with suppress(ValueError):
            path += follow(self.schema, self.source.get("fieldPath", ""), brackets=True)[0]
        shown = self.schema.get("type", "")
        problem = REASONS.get(self.source.get("reason", ""), Problem.INVALID)
        return FieldError(problem, path.removeprefix(".") or NO_FIELD, message, shown)


@dataclass
class Outcome:
    is_unchanged: Callable[[Path], bool] = lambda _: False
    errors: list[FieldError] = field(default_factory=list)
    forgiven: list[FieldError] = field(default_factory=list)
    """Rules that are broken by a value which the update does not change."""
    budget: cel.Budget = field(default_factory=lambda: cel.Budget(REQUEST_BUDGET))


class _Stop(Exception):
    pass


class RuleTree:
    """The nodes of a schema that have rules, and those above them. False if there are none."""

    def __init__(self, schema: Object) -> None:
        self._schema = schema
        self._rules = [Rule(source, schema) for source in schema.get(RULES, ())]
        members = ((key, RuleTree(part)) for key, part in properties_of(schema).items())
        self._members = {key: tree for key, tree in members if tree}
        element = items_of(schema) or values_of(schema)
        self._each = (RuleTree(element) or None) if element else None

    def __bool__(self) -> bool:
        return bool(self._rules or self._members or self._each)

    def run(self, value: Any, old: Any, outcome: Outcome, path: str = "") -> Outcome:
        with suppress(_Stop):
            self._visit(value, old, (), path, outcome)
        return outcome

    def _visit(self, value: Any, old: Any, steps: Path, path: str, outcome: Outcome) -> None:
        if value is None:
            return
        for rule in self._rules:
            self._apply(rule, {"self": value, "oldSelf": old}, steps, path, outcome)
        if type(value) is dict:
            former = old if type(old) is dict else {}
            for key, member in value.items():
                if tree := self._members.get(key):
                    tree._visit(member, former.get(key), (*steps, key), join(path, key), outcome)
                elif self._each and "items" not in self._schema:
                    place = f"{path}[{key}]"
                    self._each._visit(member, former.get(key), (*steps, key), place, outcome)
        elif type(value) is list and self._each:
            olds = items_by_key(self._schema, old)
            for index, item in enumerate(value):
                paired = olds and type(item) is dict
                was = olds.get(list_key(item, self._schema.get(LIST_KEYS, []))) if paired else None
                self._each._visit(item, was, (*steps, index), f"{path}[{index}]", outcome)

    def _apply(self, rule: Rule, values: Object, steps: Path, path: str, outcome: Outcome) -> None:
        def fault(detail: str) -> FieldError:
            return FieldError.invalid(path or NO_FIELD, self._schema.get("type", ""), detail)

        try:
            is_transition = rule.program.uses("oldSelf")
            if is_transition and values["oldSelf"] is None and not rule.optional_old:
                return
            if rule.program.evaluate(values, outcome.budget) is True:
                return
            error = rule.failure(values, path, outcome.budget)
            is_forgiven = not is_transition and outcome.is_unchanged(steps)
            (outcome.forgiven if is_forgiven else outcome.errors).append(error)
        except cel.CompileError as error:
            outcome.errors.append(fault(f"rule compile error: {error}"))
        except cel.CostExceeded as error:
            outcome.errors.append(fault(f"{error}, at rule: {rule.label}"))
            raise _Stop from None
        except cel.EvalError as error:
            outcome.errors.append(fault(f"{error} evaluating rule: {rule.label}"))
        if len(outcome.errors) > MAX_FINDINGS:
            raise _Stop
