"""Runs ValidatingAdmissionPolicies: each failed validation denies, warns or is audited."""

import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import orjson

from kubestage import cel, notes, offloop
from kubestage.api.errors import ApiError
from kubestage.api.objects import Object
from kubestage_admission.metrics import POLICY_CHECKS, POLICY_SECONDS
from kubestage_admission.policies.policy import (
    Expression,
    Failure,
    Misconfigured,
    Policy,
    Use,
    denial,
    selected,
    uses,
    values_for,
)
from kubestage_admission.subject import Subject

_FAILURES_ANNOTATION = "validation.policy.admission.k8s.io/validation_failure"
_ALLOWED = ("no_error", "allow")
_LONGEST_MESSAGE = 5 << 10
_LONGEST_ANNOTATION = 10 << 10


class Violation(NamedTuple):
    message: str
    position: int = 0
    reason: str = ""
    error_type: str = "no_error"
    """For the metrics."""

    @classmethod
    def of(cls, failure: Exception, position: int = 0) -> "Violation":
        error_type = "compile_error" if "compilation" in str(failure) else "invalid_error"
        is_costly = isinstance(failure, cel.CostExceeded)
        return cls(str(failure), position, "", "out_of_budget" if is_costly else error_type)


class _Validation(NamedTuple):
    check: Expression
    explain: Expression | None
    declared: Object

    async def message(self, values: Object, budget: cel.Budget) -> str:
        text = ""
        if self.explain:
            with suppress(Failure):
                text = str(await self.explain.evaluate(values, budget)).strip()
        if not text or "\n" in text or len(text) > _LONGEST_MESSAGE:
            text = self.declared.get("message", "").strip()
        return text or f"failed expression: {self.check.text.strip()}"


class ValidatingPolicy(Policy):
    @offloop.kept
    def _validations(self) -> list[_Validation]:
        return [
            _Validation(
                Expression(self.compiler.condition, each["expression"]),
                Expression(self.compiler.message, text)
                if (text := each.get("messageExpression"))
                else None,
                each,
            )
            for each in self.spec.get("validations") or ()
        ]

    @offloop.kept
    def _annotations(self) -> dict[str, Expression]:
        return {
            f"{self.name}/{each['key']}": Expression(
                self.compiler.audit_value, each["valueExpression"]
            )
            for each in self.spec.get("auditAnnotations") or ()
        }

    def _expressions(self) -> object:
        return self._conditions, self._validations, self._annotations

    async def violations(self, values: Object) -> list[Violation]:
        """Raises CostExceeded when the validations together cost too much."""
        budget = cel.Budget()
        found, pacer = [], offloop.Pacer()
        for position, validation in enumerate(self._validations):
            if pacer.due():
                await pacer.pause()
            try:
                if await validation.check.evaluate(values, budget) is not True:
                    message = await validation.message(values, budget)
                    found.append(
                        Violation(message, position, validation.declared.get("reason", ""))
                    )
            except Failure as failure:
                if not self.ignores(failure):
                    found.append(Violation.of(failure, position))
        return found

    async def annotate(self, values: Object, annotations: dict[str, list[str]]) -> str:
        """Adds this policy's audit annotations. Gives the first failure, if there is one."""
        budget = cel.Budget()
        failures = []
        for key, expression in self._annotations.items():
            try:
                text = str(await expression.evaluate(values, budget) or "").strip()
            except (Failure, cel.CostExceeded) as failure:
                failures.append(str(failure))
                continue
            if text:
                annotations.setdefault(key, []).append(text[:_LONGEST_ANNOTATION])
        return failures[0] if failures else ""


class Validator:
    """Judges one request. Every policy runs, so that all of them warn and audit."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._audited: list[Object] = []

    async def run(self, policy: ValidatingPolicy, bindings: Iterable[Object]) -> ApiError | None:
        """The policy's first denial, if it has one."""
        request = await selected(policy, self._subject)
        if request is None:
            return None
        denials: list[tuple[str, str, str]] = []
        annotations: dict[str, list[str]] = {}
        try:
            async for use in uses(policy, bindings, self._subject):
                values = await values_for(request, use, self._subject)
                found = await self._judge(policy, use, values, annotations)
                denials += ((use.name, each.message, each.reason) for each in found)
        except Misconfigured as failure:
            denials.append((failure.binding, str(failure), ""))
        for key, texts in annotations.items():
            notes.annotate(key, ", ".join(dict.fromkeys(texts)))
        who = f"ValidatingAdmissionPolicy '{policy.name}'"
        return denial(self._subject.described, who, *denials[0]) if denials else None

    async def _judge(
        self, policy: ValidatingPolicy, use: Use, values: Object, annotations: dict[str, list[str]]
    ) -> list[Violation]:
        """Warns and audits, and returns what denies."""
        unannotated, started = "", time.perf_counter()
        try:
            if not await policy.conditions_hold(values):
                return []
            violations = await policy.violations(values)
            unannotated = await policy.annotate(values, annotations)
        except (Failure, cel.CostExceeded) as failure:
            violations = [] if policy.ignores(failure) else [Violation.of(failure)]
        actions = use.binding["spec"].get("validationActions") or ()
        outcome = (
            (violations[0].error_type, actions[0].lower()) if violations and actions else _ALLOWED
        )
        POLICY_SECONDS.labels(policy.name, use.name, *outcome).observe(
            time.perf_counter() - started
        )
        for violation in violations:
            for action in actions:
                POLICY_CHECKS.labels(
                    policy.name, use.name, violation.error_type, action.lower()
                ).inc()
            if "Warn" in actions:
                notes.warn(
                    f"Validation failed for ValidatingAdmissionPolicy '{policy.name}' "
                    f"with binding '{use.name}': {violation.message}"
                )
            if "Audit" in actions:
                self._audit(policy, use, violation)
        denying = violations if "Deny" in actions else []
        return (
            [*denying, Violation(unannotated)] if unannotated and policy.fails_closed else denying
        )

    def _audit(self, policy: ValidatingPolicy, use: Use, violation: Violation) -> None:
        self._audited.append(
            {
                "message": violation.message,
                "policy": policy.name,
                "binding": use.name,
                "expressionIndex": violation.position,
                "validationActions": use.binding["spec"]["validationActions"],
            }
        )
        notes.annotate(_FAILURES_ANNOTATION, orjson.dumps(self._audited).decode())
