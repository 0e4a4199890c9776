"""What both kinds of policy share: bindings, parameters, match conditions and variables."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from kubestage import cel, offloop
from kubestage.api.errors import ApiError, forbidden
from kubestage.api.objects import GroupResource, GroupVersionKind, Object
from kubestage.cel.admission import AdmissionCompiler, activation
from kubestage_admission.subject import Subject

_MATCH_BUDGET = 2_500_000
_CODES = {"Unauthorized": 401, "Forbidden": 403, "RequestEntityTooLarge": 413, "Invalid": 422}

# A policy must never stop its own repair, or the checks that the server itself depends on.
_EXEMPT = {
    "admissionregistration.k8s.io": {
        "validatingadmissionpolicies",
        "validatingadmissionpolicybindings",
        "mutatingadmissionpolicies",
        "mutatingadmissionpolicybindings",
    },
    "authentication.k8s.io": {"selfsubjectreviews", "tokenreviews"},
    "authorization.k8s.io": {
        "localsubjectaccessreviews",
        "selfsubjectaccessreviews",
        "selfsubjectrulesreviews",
        "subjectaccessreviews",
    },
}


class Failure(Exception):
    """A policy could not be applied, which its failurePolicy turns into a denial or ignores."""

    def __init__(self, why: str, ignorable: bool = True) -> None:
        super().__init__(why)
        self.ignorable = ignorable
        """False for a limit that only this server has, which a caller could hide behind."""


class Misconfigured(Failure):
    def __init__(self, why: str, binding: str = "") -> None:
        super().__init__(f"failed to configure {'binding' if binding else 'policy'}: {why}")
        self.binding = binding


class Expression:
    """One that does not compile (another server may have stored it) fails when it is run."""

    def __init__(self, build: Callable[[str], cel.Program], text: str) -> None:
        self.text = text
        self._program: cel.Program | cel.CompileError
        try:
            self._program = build(text)
        except cel.CompileError as error:
            self._program = error

    async def evaluate(self, values: Object, budget: cel.Budget) -> Any:
        """Raises Failure, or CostExceeded once the whole budget is spent."""
        if isinstance(self._program, cel.CompileError):
            raise Failure(f"compilation error: {self._program}")
        try:
            return await self._program.evaluate_async(values, budget)
        except cel.EvalError as error:
            if isinstance(error, cel.CostExceeded) and error.whole_budget:
                raise
            why = f"expression '{self.text}' resulted in error: {error}"
            raise Failure(why, ignorable=not isinstance(error, cel.OwnLimit)) from None


class Policy:
    """A stored policy. Its expressions are compiled when a request first matches it."""

    def __init__(self, stored: Object) -> None:
        self.name: str = stored["metadata"]["name"]
        self.spec: Object = stored.get("spec") or {}
        self.fails_closed = self.spec.get("failurePolicy") != "Ignore"
        self._is_compiled = False
        self._compiling = asyncio.Lock()

    def ignores(self, failure: Exception) -> bool:
        return not self.fails_closed and (not isinstance(failure, Failure) or failure.ignorable)

    @offloop.kept
    def compiler(self) -> AdmissionCompiler:
        compiler = AdmissionCompiler(has_params="paramKind" in self.spec)
        for variable in self.spec.get("variables") or ():
            # Whatever reads a broken variable fails in its turn.
            with suppress(cel.CompileError):
                compiler.variable(variable["name"], variable["expression"])
        return compiler

    @offloop.kept
    def _conditions(self) -> list[Expression]:
        listed = self.spec.get("matchConditions") or ()
        return [Expression(self.compiler.condition, each["expression"]) for each in listed]

    def _expressions(self) -> object:
        return self._conditions

    async def _compile(self) -> None:
        # Requests that arrive together wait for one compilation.
        async with self._compiling:
            if not self._is_compiled:
                await offloop.run_pure(0, self._expressions)
                self._is_compiled = True

    async def conditions_hold(self, values: Object) -> bool:
        """One that is false settles it, even if another has failed. Every run begins here."""
        if not self._is_compiled:
            await self._compile()
        budget = cel.Budget(_MATCH_BUDGET)
        failures, ignorable = [], True
        for condition in self._conditions:
            try:
                if not await condition.evaluate(values, budget):
                    return False
            except (Failure, cel.CostExceeded) as failure:
                failures.append(str(failure))
                ignorable &= self.ignores(failure)
        if failures:
            why = failures[0] if len(failures) == 1 else f"[{', '.join(failures)}]"
            raise Failure(why, ignorable)
        return True

    async def parameters(self, binding: Object, subject: Subject) -> Sequence[Object | None]:
        """The policy runs once for each. Raises Misconfigured."""
        if "paramKind" not in self.spec:
            return [None]
        named = self.spec["paramKind"]
        kind = GroupVersionKind.of(named.get("apiVersion", ""), named.get("kind", ""))
        resource = await subject.resource_of(kind)
        if resource is None:
            raise Misconfigured(f"failed to find resource referenced by paramKind: '{kind}'")
        reference, name = binding["spec"].get("paramRef"), binding["metadata"]["name"]
        if reference is None:
            return [None]
        namespace = reference.get("namespace", "")
        if namespace and not resource.namespaced:
            raise Misconfigured("paramRef.namespace is set for a cluster-scoped paramKind", name)
        if resource.namespaced and not (namespace := namespace or _namespace_of(subject.described)):
            raise Misconfigured("paramRef needs a namespace for a cluster-scoped request", name)
        selector = reference.get("selector") or {}
        found = await subject.find(resource, namespace, reference.get("name", ""), selector)
        if not found and reference.get("parameterNotFoundAction") == "Deny":
            why = "no params found for policy binding with `Deny` parameterNotFoundAction"
            raise Misconfigured(why, name)
        return found


class Use(NamedTuple):
    """One run of a policy: a binding that matches, with one of its parameters."""

    binding: Object
    params: Object | None

    @property
    def name(self) -> str:
        name: str = self.binding["metadata"]["name"]
        return name


async def uses(policy: Policy, bindings: Iterable[Object], subject: Subject) -> AsyncIterator[Use]:
    """Raises the denial for a misconfigured policy that fails closed."""
    for binding in bindings:
        await subject.pace()
        if await subject.matching(binding["spec"].get("matchResources") or {}) is None:
            continue
        try:
            found = await policy.parameters(binding, subject)
        except Misconfigured:
            if policy.fails_closed:
                raise
            continue
        for params in found:
            await subject.pace()
            yield Use(binding, params)


async def selected(policy: Policy, subject: Subject) -> Object | None:
    """The request as this policy sees it, or None if the policy does not apply to it."""
    resource = subject.described["resource"]
    constraints = policy.spec.get("matchConstraints")
    if not constraints or resource["resource"] in _EXEMPT.get(resource.get("group", ""), ()):
        return None
    return await subject.matching(constraints)


async def values_for(request: Object, use: Use, subject: Subject) -> Object:
    is_namespace = request["resource"] == {"group": "", "version": "v1", "resource": "namespaces"}
    namespace = await subject.namespace() if _namespace_of(request) and not is_namespace else None
    return activation(request, subject.authorize, use.params, namespace)


def _namespace_of(request: Object) -> str:
    namespace: str = request.get("namespace", "")
    return namespace


def denial(request: Object, who: str, binding: str, why: str, reason: str = "") -> ApiError:
    through = f" with binding '{binding}'" if binding else ""
    message = f"{who}{through} denied request: {why}"
    resource = GroupResource(request["resource"].get("group", ""), request["resource"]["resource"])
    metadata = (request.get("object") or {}).get("metadata") or {}
    name = request.get("name") or metadata.get("name") or metadata.get("generateName", "")
    refusal = forbidden(resource, name, message)
    reason = reason if reason in _CODES else "Invalid"
    details = (refusal.details or {}) | {"causes": [{"message": message}]}
    return ApiError(_CODES[reason], reason, refusal.message, details)
