"""All that one version's schema demands of an object, in the order in which it is checked."""

from collections.abc import Iterator
from itertools import islice

from kubestage import cel, notes
from kubestage.api.fielderrors import FieldError, Problem
from kubestage.api.objects import Object, dig
from kubestage.api.quoting import bare
from kubestage_registry.crds.objects.extensions import embedded_rule, list_rule
from kubestage_registry.crds.objects.mistyped import go_type, with_faults
from kubestage_registry.crds.objects.ratchet import Ratchet
from kubestage_registry.crds.objects.rules import Outcome, RuleTree
from kubestage_registry.crds.objects.values import MAX_FINDINGS, Finding, compile_check, placed
from kubestage_registry.crds.structure import NO_FIELD, properties_of

# A rule is written, and its cost estimated, for values of the right type and size.
_BLOCKS_RULES = {
    Problem.NOT_SUPPORTED,
    Problem.REQUIRED,
    Problem.TOO_LONG,
    Problem.TOO_MANY,
    Problem.TYPE_INVALID,
}
_RULES_SKIPPED = (
    "some validation rules were not checked because the object was invalid; "
    "correct the existing errors to complete validation"
)
_MAX_REPLICAS = 2**31 - 1


def mistyped(path: str, value: object, wanted: str) -> str:
    return (
        f"{path} accessor error: {bare(value)} is of the type {go_type(value)}, expected {wanted}"
    )


class Validator:
    def __init__(self, schema: Object, scale: Object | None) -> None:
        self._schema = schema
        self._scale = scale or {}
        self._check = compile_check(schema)
        self._check_status = compile_check(properties_of(schema).get("status", {}))
        self._list_errors = list_rule(schema)
        self._embedded_errors = embedded_rule(schema)
        self._rules = RuleTree(cel.resource(schema))

    def errors(self, obj: Object, old: Object | None = None) -> list[FieldError]:
        found: list[Finding] = []
        self._check(obj, (), found)
        more = [
            *self._scale_errors(obj, "specReplicasPath", "statusReplicasPath"),
            *islice(self._embedded_errors(obj, ""), MAX_FINDINGS),
        ]
        return self._conclude(obj, old, found, more)

    def status_errors(self, obj: Object, old: Object) -> list[FieldError]:
        found: list[Finding] = []
        if "status" in obj:
            self._check_status(obj["status"], (), found)
        found = [Finding(("status", *anchor), placed("status", error)) for anchor, error in found]
        return self._conclude(obj, old, found, [*self._scale_errors(obj, "statusReplicasPath")])

    def _conclude(
        self, obj: Object, old: Object | None, found: list[Finding], more: list[FieldError]
    ) -> list[FieldError]:
        outcome = Outcome(Ratchet(self._schema, obj, old).is_unchanged) if old else Outcome()
        errors = [error for anchor, error in found if not outcome.is_unchanged(anchor)]
        errors = errors[:MAX_FINDINGS] + more
        repeated = list(islice(self._list_errors(obj, ""), MAX_FINDINGS))
        if repeated and not (old and any(self._list_errors(old, ""))):
            errors += repeated
        if not self._rules:
            return errors
        if any(error.problem in _BLOCKS_RULES for error in errors):
            return [*errors, FieldError.invalid(NO_FIELD, None, _RULES_SKIPPED)]
        self._rules.run(with_faults(self._schema, obj) if found else obj, old, outcome)
        for error in outcome.forgiven:
            notes.warn(str(error))
        return errors + outcome.errors

    def _scale_errors(self, obj: Object, *counts: str) -> Iterator[FieldError]:
        for name in (*counts, "labelSelectorPath"):
            *steps, last = (path := self._scale.get(name, ""))[1:].split(".")
            holder = dig(obj, *steps)
            if not (path and isinstance(holder, dict) and last in holder):
                continue
            value = holder[last]
            if name not in counts and not isinstance(value, str):
                yield FieldError.invalid(path, "", mistyped(path, value, "string"))
            elif name in counts and type(value) is not int:
                yield FieldError.invalid(path, 0, mistyped(path, value, "int64"))
            elif name in counts and value < 0:
                yield FieldError.invalid(path, value, "should be a non-negative integer")
            elif name in counts and value > _MAX_REPLICAS:
                yield FieldError.invalid(
                    path, value, f"should be less than or equal to {_MAX_REPLICAS}"
                )
