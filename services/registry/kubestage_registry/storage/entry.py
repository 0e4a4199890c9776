"""One revision of one object, and what has been worked out about it."""

from collections.abc import Hashable, Mapping
from functools import lru_cache
from sys import intern
from typing import NamedTuple

import orjson

from kubestage import codec
from kubestage.api.errors import ApiError, internal
from kubestage.api.objects import Object
from kubestage.codec.envelope import MAGIC, stamped
from kubestage_registry.family import Family, with_revision

_MOST_SHARED_LABELS = 16


class Facts(NamedTuple):
    """What lists and watches need. The object itself is not kept: a dict is ten times as big."""

    family: Family
    api_version: str
    json: bytes
    labels: Mapping[str, str]
    """Shared with other objects that have the same."""
    field_values: tuple[str, ...]
    as_stored: bool
    """It is stored as protobuf, and reading it added nothing but its revision."""

    @property
    def fields(self) -> dict[str, str]:
        return dict(zip(self.family.field_names, self.field_values, strict=True))


class Entry:
    __slots__ = ("_stamped", "data", "draft", "forms", "key", "known", "revision", "sealed")

    def __init__(self, key: str, data: bytes, revision: int) -> None:
        self.key = key
        """Within its collection: `namespace/name`, or `name`."""
        self.data = data
        self.revision = revision
        self.sealed = False
        """It could not be decrypted, and `data` is as etcd holds it."""
        self.draft: Object | None = None
        """What `data` decodes to, left by the request that wrote it to save decoding it again."""
        self.forms: dict[Hashable, bytes] | None = None
        """Other encodings, made when first wanted."""
        self.known: Facts | None = None
        """What `facts` last gave."""
        self._stamped = False

    def facts(self, family: Family) -> Facts:
        facts = self.known
        if facts is None or facts.family is not family:
            facts = self.known = self._describe(family)
            self.forms = None
        return facts

    def as_protobuf(self, facts: Facts) -> bytes | None:
        """`data` itself, once it has been given the revision, if that is all that it lacks."""
        if facts.as_stored and not self._stamped:
            kind, revision = facts.family.stored.resource.kind, str(self.revision or "")
            if (data := stamped(self.data, facts.api_version, kind, revision)) is not None:
                self.data, self._stamped = data, True
        return self.data if self._stamped else None

    def _describe(self, family: Family) -> Facts:
        obj, self.draft = self.draft, None
        try:
            if self.sealed:
                raise ValueError("none of the configured encryption providers can open it")
            obj = obj or family.decode(self.data)
            before = self.data.startswith(MAGIC) and orjson.dumps(obj)
            family.complete(obj)
        except (ApiError, ValueError, KeyError) as error:
            why = error if self.sealed else "it is not an object of this kind"
            raise internal(f"cannot read {family.collection}/{self.key}: {why}") from None
        as_stored = bool(before) and before == orjson.dumps(obj)
        metadata = obj["metadata"] = with_revision(obj["metadata"], self.revision)
        own = (intern(read(obj)) for read in family.stored.strategy.fields.values())
        values = (metadata.get("name", ""), intern(metadata.get("namespace", "")), *own)
        # orjson's result keeps its whole buffer, which is up to twice what it needs.
        json = bytes(memoryview(codec.encode(obj, codec.JSON)))
        if len(labels := metadata.get("labels") or {}) <= _MOST_SHARED_LABELS:
            labels = _shared(tuple(labels.items()))
        return Facts(family, intern(obj["apiVersion"]), json, labels, values, as_stored)


@lru_cache(maxsize=4096)
def _shared(labels: tuple[tuple[str, str], ...]) -> Mapping[str, str]:
    return dict(labels)
