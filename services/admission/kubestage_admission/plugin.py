"""What a built-in plugin is: a class whose marked methods run for the requests that they name."""

from collections.abc import Awaitable, Callable, Iterator
from typing import Any, NamedTuple, TypeVar

from kubestage_admission.cluster import Cluster
from kubestage_admission.request import AdmissionRequest

Hook = Callable[[AdmissionRequest], Awaitable[None]]
Method = TypeVar("Method", bound=Callable[[Any, AdmissionRequest], Awaitable[None]])

# As the metrics name them.
MUTATING, VALIDATING = "admit", "validate"


class Scope(NamedTuple):
    phase: str
    targets: tuple[str, ...]
    """`pods`, `pods/status`, `pods/*` (with the pod itself), `jobs.batch`, or `*` for all."""
    operations: tuple[str, ...]
    """With none, all."""

    def covers(self, operation: str, resource: str, subresource: str) -> bool:
        exact = f"{resource}/{subresource}" if subresource else resource
        return (not self.operations or operation in self.operations) and any(
            target in (exact, f"{resource}/*", "*") for target in self.targets
        )


def _marker(phase: str, targets: str, operations: tuple[str, ...]) -> Callable[[Method], Method]:
    def mark(method: Method) -> Method:
        scope = Scope(phase, tuple(targets.split()), operations)
        vars(method).setdefault("scopes", []).append(scope)
        return method

    return mark


def mutates(targets: str, *operations: str) -> Callable[[Method], Method]:
    """`targets` are separated by spaces."""
    return _marker(MUTATING, targets, operations)


def validates(targets: str, *operations: str) -> Callable[[Method], Method]:
    return _marker(VALIDATING, targets, operations)


class Plugin:
    """Its constructor asks for the mirrors that it needs. It refuses by raising an ApiError."""

    dispatches = False
    """It runs webhooks or policies, which report for themselves."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster

    @property
    def name(self) -> str:
        return type(self).__name__

    def may_validate(self, request: AdmissionRequest) -> bool:
        """For a request that a validating hook covers. It may not depend on the objects."""
        return True

    def hooks(self) -> Iterator[tuple[Scope, Hook]]:
        for attribute, method in vars(type(self)).items():
            for scope in getattr(method, "scopes", ()):
                yield scope, getattr(self, attribute)
