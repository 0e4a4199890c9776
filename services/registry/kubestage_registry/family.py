"""A stored resource in all its versions, built-in or custom."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import orjson

from kubestage import offloop
from kubestage.api.objects import Object
from kubestage.api.resources import Resource
from kubestage.codec import compiled
from kubestage.codec.envelope import skim
from kubestage_registry.strategy import Strategy

_IN_EVERY_OUTLINE = {"metadata.name", "metadata.namespace", "metadata.labels"}
_BEFORE_REVISION = ("name", "generateName", "namespace", "uid")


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
    dump: Callable[[Object], bytes] = orjson.dumps
    """From `storage_version` to what etcd holds."""
    load: Callable[[bytes], Object] | None = None
    """The reverse, conformed. By default it is JSON, conformed by the version that it names."""

    @cached_property
    def stored(self) -> Version:
        return self.versions[self.storage_version]

    @cached_property
    def collection(self) -> str:
        """Its folder in etcd."""
        return self.stored.resource.storage_prefix

    @cached_property
    def field_names(self) -> tuple[str, ...]:
        """Those that a selector may name."""
        return ("metadata.name", "metadata.namespace", *self.stored.strategy.fields)

    def decode(self, data: bytes) -> Object:
        """What etcd holds, with no defaults and no resourceVersion."""
        if self.load is not None:
            return self.load(data)
        obj: Object = offloop.unbroken(orjson.loads, data)
        version = self.versions.get(obj.get("apiVersion", ""))
        return obj if version is None else version.conform(obj, None)

    @cached_property
    def outline_paths(self) -> frozenset[tuple[str, ...]]:
        """Empty if its objects are always read whole."""
        if (outline := self.stored.strategy.outline) is None or not compiled.IN_USE:
            return frozenset()
        return frozenset(tuple(path.split(".")) for path in outline.paths | _IN_EVERY_OUTLINE)

    def outline(self, data: bytes) -> Object | None:
        """With its defaults, and no resourceVersion. None if it must be read whole."""
        outline = self.stored.strategy.outline
        obj = outline and skim(data, self.stored.resource.gvk, self.outline_paths)
        if outline and obj:
            outline.defaults(obj)
        return obj or None

    def complete(self, obj: Object) -> None:
        """Turns what `decode` gave into what clients see, but for its revision."""
        if (version := self.versions.get(obj["apiVersion"])) is not None:
            version.strategy.defaults(obj)
            version.strategy.on_read(obj)

    async def in_version(self, obj: Object, api_version: str) -> Object:
        """It may use the object up."""
        if obj["apiVersion"] == api_version:
            return obj
        return (await self.convert([obj], api_version))[0]


def with_revision(metadata: Object, revision: int) -> Object:
    """A copy that has the resourceVersion where people are used to finding it."""
    first = {key: metadata[key] for key in _BEFORE_REVISION if key in metadata}
    if revision:
        first["resourceVersion"] = ""
    first.update(metadata)
    if revision:
        first["resourceVersion"] = str(revision)
    return first
