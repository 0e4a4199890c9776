"""Admission plugins written in Python. See docs/admission.md."""

from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Literal

from kubestage.api.objects import Object

Operation = Literal["CREATE", "UPDATE", "DELETE", "CONNECT"]


class Deny(Exception):
    """Raise it to refuse the request. The client gets a 403 with this message."""


@dataclass(frozen=True)
class Request:
    operation: Operation
    group: str
    version: str
    resource: str
    subresource: str
    namespace: str
    name: str
    """Empty while an object with `generateName` is mutated."""
    object: Object
    """A mutating plugin changes it in place. Empty for a DELETE."""
    old_object: Object
    """Empty for a CREATE or a CONNECT."""
    user: Object
    """`username`, and any of `uid`, `groups` and `extra`."""
    dry_run: bool
    warnings: list[str] = field(default_factory=list)
    """Append to it to warn the client."""


Function = Callable[[Request], Awaitable[None] | None]


@dataclass(frozen=True)
class Plugin:
    function: Function
    name: str
    mutates: bool
    resources: tuple[str, ...]
    operations: tuple[Operation, ...]
    timeout: float

    def __call__(self, request: Request) -> Awaitable[None] | None:
        return self.function(request)


@dataclass(frozen=True)
class _Decorator:
    mutates: bool

    def __call__(
        self,
        resource: str,
        *more: str,
        operations: Sequence[Operation] = ("CREATE", "UPDATE"),
        timeout: float = 5,
        name: str = "",
    ) -> Callable[[Function], Plugin]:
        """Resources are named like `pods`, `deployments.apps`, `pods/exec`, `pods/*` or `*`."""
        resources = (resource, *more)
        if not all(isinstance(each, str) and each == each.lower() for each in resources):
            raise ValueError('name resources by their lower-case plural, as in ("pods")')
        if not operations or set(operations) - {"CREATE", "UPDATE", "DELETE", "CONNECT"}:
            raise ValueError("operations must be a list of CREATE, UPDATE, DELETE or CONNECT")
        return lambda function: Plugin(
            function, name or function.__name__, self.mutates, resources, tuple(operations), timeout
        )


mutating = _Decorator(mutates=True)
validating = _Decorator(mutates=False)

in_process: ContextVar[Sequence[Plugin]] = ContextVar("in_process", default=())
"""The plugins that a test gives to an admission stage that it starts."""
