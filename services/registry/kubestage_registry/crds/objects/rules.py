"""Runs a schema's CEL rules, `x-kubernetes-validations`."""

from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from kubestage import cel, offloop
from kubestage.api.fielderrors import FieldError, Problem
from kubestage.api.objects import Object
from kubestage.api.quoting import quoted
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
_TYPE_FIELDS = (("apiVersion",), ("kind",))
_NO_MORE = "no further validation rules will be run"


class Rule:
    """Compiled when it is first needed, which raises `cel.CompileError`.

    `stored` has the expressions that the definition already holds, or is None if it holds them all.
    """

    def __init__(
        self, source: Object, schema: Object, stored: Container[str] | None = None
    ) -> None:
        self.source = source
        self.schema = schema
        self.optional_old = bool(source.get("optionalOldSelf"))
        self._stored = stored

    @offloop.kept
    def _environment(self) -> cel.Environment:
        old = cel.optional(self.schema) if self.optional_old else self.schema
        return cel.Environment({"self": self.schema, "oldSelf": old})

    def _compile(self, key: str, returns: Object, subject: str, wanted: str) -> cel.Program:
        text = self.source[key]
        is_new = self._stored is not None and text not in self._stored
        try:
            return self._environment.compile(text, (returns,), new=is_new)
        except cel.CompileError as error:
            if error.wrong_type:
                raise cel.CompileError(f"{subject} must evaluate to {wanted}") from None
            if key == "rule":
                raise
            raise cel.CompileError(f"{subject} {str(error).removeprefix('program ')}") from None

    @offloop.kept
    def program(self) -> cel.Program:
        return self._compile("rule", cel.BOOL, "cel expression", "a bool")

    @offloop.kept
    def message_program(self) -> cel.Program | None:
        key = "messageExpression"
        return self._compile(key, cel.STRING, key, "a string") if self.source.get(key) else None

    @property
    def label(self) -> str:
        return str(self.source.get("message") or self.source["rule"]).strip()

    def failure(self, values: Object, path: str, budget: cel.Budget) -> tuple[FieldError, bool]:
        """And whether its message cost so much that no more rules may run."""
        message = self.label if self.source.get("message") else f"failed rule: {self.label}"
        with suppress(ValueError):
            inner = follow(self.schema, self.source.get("fieldPath", ""), brackets=True)[0]
            path = join(path, inner.removeprefix(".")) if inner else path
        field, shown = path or NO_FIELD, self.schema.get("type", "")
        try:
            if self.message_program:
                told = self.message_program.evaluate(values, budget).strip()
                if told and "\n" not in told and len(told.encode()) <= _LONGEST_MESSAGE:
                    message = told
        except cel.CostExceeded as error:
            why = f"{_NO_MORE} due to call cost exceeds limit for messageExpression: "
            why += quoted(self.source["messageExpression"])
            if error.whole_budget:
                why = "messageExpression evaluation failed due to running out of cost budget, "
                why += _NO_MORE
            return FieldError.invalid(field, shown, why), True
        except (cel.EvalError, cel.CompileError):
            pass
        problem = REASONS.get(self.source.get("reason", ""), Problem.INVALID)
        return FieldError(
            problem, field, "" if problem is Problem.DUPLICATE else message, shown
        ), False

    def fault(self, error: cel.EvalError) -> str:
        if isinstance(error, cel.CostExceeded):
            exceeded = (
                f"'{error}': {_NO_MORE} due to call cost exceeds limit for rule: {self.label}"
            )
            return str(error) if error.whole_budget else exceeded
        if str(error).startswith("no such overload"):
            unsupported = "did not match a supported operator, function or macro signature"
            return f"'{error}': call arguments {unsupported} for rule: {self.label}"
        return f"{error} evaluating rule: {self.label}"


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
        self._rules = [
            Rule(source, schema) for source in schema.get(RULES, ()) if source["rule"].strip()
        ]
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
            error, is_last = rule.failure(values, path, outcome.budget)
            is_forgiven = (
                not is_transition and steps not in _TYPE_FIELDS and outcome.is_unchanged(steps)
            )
            (outcome.forgiven if is_forgiven else outcome.errors).append(error)
            if is_last:
                raise _Stop
        except cel.CompileError as error:
            outcome.errors.append(fault(f"rule compile error: {error}"))
        except cel.EvalError as error:
            outcome.errors.append(fault(rule.fault(error)))
            if isinstance(error, cel.CostExceeded):
                raise _Stop from None
        if len(outcome.errors) > MAX_FINDINGS:
            raise _Stop
