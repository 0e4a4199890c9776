"""Puts both kinds of policy in the chain."""

from collections.abc import AsyncIterator, Callable
from typing import Generic, TypeVar

from kubestage.api.errors import ApiError
from kubestage.api.objects import GroupVersionResource, Object, dig
from kubestage_admission.cluster import Cluster, lean
from kubestage_admission.index import Index
from kubestage_admission.matching import any_could_match
from kubestage_admission.plugin import Plugin, mutates, validates
from kubestage_admission.policies.mutating import MutatingPolicy
from kubestage_admission.policies.policy import Policy, selected
from kubestage_admission.policies.validating import ValidatingPolicy, Validator
from kubestage_admission.reinvocation import Reinvocation
from kubestage_admission.report import acting
from kubestage_admission.request import AdmissionRequest
from kubestage_admission.subject import Subject

P = TypeVar("P", bound=Policy)

_GROUP = "admissionregistration.k8s.io"
_ANY_POLICY = Policy(
    {"metadata": {"name": ""}, "spec": {"matchConstraints": {"resourceRules": []}}}
)


class _Policies(Generic[P]):
    def __init__(
        self, cluster: Cluster, version: str, singular: str, parse: Callable[[Object], P]
    ) -> None:
        def resource(plural: str) -> GroupVersionResource:
            return GroupVersionResource(_GROUP, version, plural)

        self._policies = cluster.context.mirror(resource(f"{singular[:-1]}ies"), parse)
        self._bindings = cluster.context.mirror(resource(f"{singular}bindings"), lean)
        self._ordered = Index(self._bindings)

    @property
    def any_bound(self) -> bool:
        return bool(self._ordered.readable() or self._bindings.unreadable(""))

    def may_match(self, request: AdmissionRequest) -> bool:
        if not self.any_bound:
            return False
        if self._bindings.unreadable("") or self._policies.unreadable(""):
            return True
        return any(
            any_could_match(dig(policy.spec, "matchConstraints", "resourceRules"), request)
            for policy in self._policies.readable("").values()
        )

    async def matching(self, subject: Subject) -> AsyncIterator[tuple[P, list[Object]]]:
        bound: dict[str, list[Object]] = {}
        for binding in self._ordered.readable():
            bound.setdefault(binding["spec"].get("policyName", ""), []).append(binding)
        if self._bindings.unreadable("") or self._policies.unreadable(""):
            await self._refuse_if_in_doubt(subject, bound)
        for name in sorted(bound):
            if (policy := self._policies.readable("").get(name)) and await selected(
                policy, subject
            ):
                yield policy, bound[name]

    async def _refuse_if_in_doubt(self, subject: Subject, bound: dict[str, list[Object]]) -> None:
        """A policy that cannot be read may say anything, and such a binding may name any policy."""
        unreadable = sorted(self._policies.unreadable(""))
        if self._bindings.unreadable(""):
            policies = [_ANY_POLICY] if unreadable else [*self._policies.readable("").values()]
            for policy in policies:
                if await selected(policy, subject):
                    self._bindings.require_readable("")
        for name in unreadable:
            for spec in (binding["spec"] for binding in bound.get(name, ())):
                if (
                    "Deny" in spec.get("validationActions", ("Deny",))
                    and await selected(_ANY_POLICY, subject)
                    and await subject.matching(spec.get("matchResources") or {}) is not None
                ):
                    raise self._policies.cannot_read(name)


class MutatingAdmissionPolicy(Plugin):
    dispatches = True

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._policies = _Policies(cluster, "v1beta1", "mutatingadmissionpolicy", MutatingPolicy)

    @mutates("*")
    async def run(self, request: AdmissionRequest) -> None:
        if not self._policies.any_bound:
            return
        subject = Subject(self.cluster, request)
        with Reinvocation.of(self, request) as reinvocation:
            async for policy, bindings in self._policies.matching(subject):
                if reinvocation.is_due(policy.name):
                    before = request.object
                    with acting(request, "policy", policy.name, mutating=True):
                        applied = await policy.run(bindings, subject)
                    changed = request.object != before
                    reinvocation.ran(policy.name, changed, applied and policy.reinvokes)


class ValidatingAdmissionPolicy(Plugin):
    dispatches = True

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._policies = _Policies(cluster, "v1", "validatingadmissionpolicy", ValidatingPolicy)

    def may_validate(self, request: AdmissionRequest) -> bool:
        return self._policies.may_match(request)

    @validates("*")
    async def run(self, request: AdmissionRequest) -> None:
        if not self._policies.any_bound:
            return
        subject = Subject(self.cluster, request)
        validator, denials = Validator(subject), []
        async for policy, bindings in self._policies.matching(subject):
            try:
                with acting(request, "policy", policy.name, mutating=False):
                    if denial := await validator.run(policy, bindings):
                        raise denial
            except ApiError as error:
                denials.append(error)
        if denials:
            raise denials[0]
