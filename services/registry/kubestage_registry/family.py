"""A stored resource in all its versions, built-in or custom."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from kubestage.api.objects import Object
from kubestage.api.resources import Resource
from kubestage_registry.strategy import Strategy


@dataclass(frozen=True, eq=False)
class Version:
    resource: Resource
    strategy: Strategy
    conform: Callable[[Object, list[str] | None], Object]
    """Checks types and drops unknown fields, saying `unknown field "a.b"` into the list if there
    is one. Returns an object that shares nothing with the one given."""
    schema: Callable[[], Object]
    """Its OpenAPI v3 root schema, for managed fields and, if it is custom, for publishing."""
    served: bool = True


@dataclass(frozen=True, eq=False)
class Family:
    versions: Mapping[str, Version]
    """By apiVersion, the one that etcd holds included."""
    storage_version: str
    """An apiVersion."""
    convert: Callable[[Sequence[Object], str], Awaitable[list[Object]]]
    """To an apiVersion that none of the objects is in. It may use them up."""
    tag: str = ""
    """For a custom resource, what changes when its definition does: a uid and a generation."""

    @cached_property
    def stored(self) -> Version:
        return self.versions[self.storage_version]

    @cached_property
    def collection(self) -> str:
        """Its folder in etcd."""
        return self.stored.resource.storage_prefix
