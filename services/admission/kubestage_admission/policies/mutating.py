"""Runs MutatingAdmissionPolicies, which change an object by apply configuration or JSON patch."""

from collections.abc import Iterable

from kubestage import cel, codec, offloop
from kubestage.api.errors import ApiError
from kubestage.api.objects import GroupVersionKind, Object
from kubestage.managedfields import merge_configuration
from kubestage.patch import FailedTest, json_patch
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


class MutatingPolicy(Policy):
    @property
    def reinvokes(self) -> bool:
        """Whether it runs again if something later changes the object."""
        return self.spec.get("reinvocationPolicy") == "IfNeeded"

    @offloop.kept
    def _mutations(self) -> list[Expression]:
        return [
            Expression(self.compiler.json_patch, each["jsonPatch"]["expression"])
            if each["patchType"] == "JSONPatch"
            else Expression(
                self.compiler.apply_configuration, each["applyConfiguration"]["expression"]
            )
            for each in self.spec.get("mutations") or ()
        ]

    def _expressions(self) -> object:
        return self._conditions, self._mutations

    async def run(self, bindings: Iterable[Object], subject: Subject) -> bool:
        """Says whether the policy applied to the request. Raises its denial."""
        if not subject.described.get("object") or await selected(self, subject) is None:
            return False
        applied = False
        try:
            async for use in uses(self, bindings, subject):
                try:
                    applied |= await self._mutate(use, subject)
                except Failure as failure:
                    if not self.ignores(failure):
                        raise self._denial(subject, use.name, failure) from None
        except Misconfigured as failure:
            raise self._denial(subject, failure.binding, failure) from None
        return applied

    def _denial(self, subject: Subject, binding: str, failure: Failure) -> ApiError:
        """Unlike a validating policy's, it is a 403, and does not start with the object's name."""
        details = (
            denial(subject.described, f"policy '{self.name}'", binding, str(failure)).details or {}
        )
        return ApiError(403, "Invalid", details["causes"][0]["message"], details)

    async def _mutate(self, use: Use, subject: Subject) -> bool:
        # A mutation may change the labels that the policy selects by, which must not stop the next.
        rules = self.spec["matchConstraints"] | {"objectSelector": {}, "namespaceSelector": {}}
        request = await subject.matching(rules) or subject.described
        if not await self.conditions_hold(await values_for(request, use, subject)):
            return False
        for mutation in self._mutations:
            await subject.pace()
            request = await subject.matching(rules) or subject.described
            try:
                await _change(mutation, request, use, subject)
            except Failure as failure:
                if not self.ignores(failure):
                    raise
        return True


async def _change(mutation: Expression, request: Object, use: Use, subject: Subject) -> None:
    obj = request["object"]
    try:
        values = await values_for(request, use, subject)
        patch = cel.to_json(await mutation.evaluate(values, cel.Budget()))
        if isinstance(patch, list):
            changed = await offloop.run_pure(offloop.weigh(obj, patch), json_patch, obj, patch)
        else:
            schema = await subject.schema_of(GroupVersionKind.of(obj["apiVersion"], obj["kind"]))
            weight = offloop.weigh(obj, patch)
            changed = await offloop.run(weight, merge_configuration, obj, patch, schema or {})
        if changed != obj:
            _check_depth(changed)
            await subject.replace(changed)
    except FailedTest:
        # A `test` operation is how a patch says when it applies.
        return
    except cel.EvalError as error:
        raise Failure(str(error)) from None
    except ApiError as error:
        if error.code >= 500:
            raise
        # kube-apiserver puts no limit on the length of a policy's patch.
        raise Failure(error.message, ignorable=error.code != 413) from None


def _check_depth(obj: Object) -> None:
    try:
        codec.check_depth(obj)
    except codec.Malformed as error:
        raise Failure(str(error), ignorable=False) from None
