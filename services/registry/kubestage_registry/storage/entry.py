"""One revision of one object, and what has been worked out about it."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from functools import lru_cache
from sys import intern
from typing import NamedTuple

import orjson

from kubestage import codec
from kubestage.api.errors import internal
from kubestage.api.objects import Object
from kubestage.codec.envelope import MAGIC, stamped
from kubestage_registry.family import Family, with_revision
from kubestage_registry.storage.flaws import Flaws, Unreadable

_MOST_SHARED_LABELS = 16
_MOST_SHARED_BYTES = 1024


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
    __slots__ = (
        "_stamped",
        "data",
        "draft",
        "forms",
        "home",
        "key",
        "known",
        "outlined",
        "revision",
        "sealed",
    )

    def __init__(self, key: str, data: bytes, revision: int) -> None:
        self.key = key
        """Within its collection: `namespace/name`, or `name`."""
        self.data = data
        self.revision = revision
        self.sealed = False
        """It could not be decrypted, and `data` is as etcd holds it."""
        self.home: Flaws | None = None
        """Its collection's, for as long as it is what its key holds."""
        self.draft: Object | None = None
        """What `data` decodes to, left by the request that wrote it to save decoding it again."""
        self.forms: dict[Hashable, bytes] | None = None
        """Other encodings, made when first wanted."""
        self.known: Facts | None = None
        """What `facts` last gave."""
        self.outlined: Facts | None = None
        """What `outline` last gave. It is kept only until the whole is known."""
        self._stamped = False

    def facts(self, family: Family) -> Facts:
        """Raises Unreadable."""
        facts = self.known
        if facts is None or facts.family is not family:
            facts = self.known = self._read(family)
            self.forms = self.outlined = None
        return facts

    def outline(self, family: Family) -> Facts:
        """As `facts`, but the JSON may hold only the paths of the kind's outline."""
        if (facts := self.outlined) is not None and facts.family is family:
            return facts
        if family.outline_paths and not self.sealed and (obj := family.outline(self.data)):
            with suppress(_Misplaced):
                _require_place(obj, family, self.key)
                facts = _facts_of(obj, family, orjson.dumps(obj), False)
                if self.known is None or self.known.family is not family:
                    self.outlined = facts
                return facts
        return self.facts(family)

    def at_hand(self, family: Family) -> Facts | None:
        """Labels and fields, if they take no decoding."""
        facts = self.known or self.outlined
        return facts if facts is not None and facts.family is family else None

    def selectable(self, family: Family) -> Facts:
        """Labels and fields, by the least work. Raises Unreadable."""
        return self.at_hand(family) or (self.facts if self.draft else self.outline)(family)

    def as_protobuf(self, facts: Facts) -> bytes | None:
        """`data` itself, once it has been given the revision, if that is all that it lacks."""
        if facts.as_stored and not self._stamped:
            kind, revision = facts.family.stored.resource.kind, str(self.revision or "")
            if (data := stamped(self.data, facts.api_version, kind, revision)) is not None:
                self.data, self._stamped = data, True
        return self.data if self._stamped else None

    def _read(self, family: Family) -> Facts:
        why = "it has not been decrypted"
        if not self.sealed:
            try:
                return self._describe(family)
            except Exception as error:
                # Anything may have been stored, and another error's text could quote it.
                misplaced = isinstance(error, _Misplaced)
                why = str(error) if misplaced else "it is not an object of this kind"
            if self.home is not None:
                self.home.note(self.key, why)
        raise Unreadable(internal(f"cannot read {family.collection}/{self.key}: {why}"))

    def _describe(self, family: Family) -> Facts:
        obj, self.draft = self.draft, None
        if obj is None:
            obj = family.decode(self.data)
            _require_place(obj, family, self.key)
        obj["metadata"] = with_revision(obj["metadata"], self.revision)
        before = self.data.startswith(MAGIC) and codec.encode(obj, codec.JSON)
        family.complete(obj)
        json = codec.encode(obj, codec.JSON)
        return _facts_of(obj, family, json, json == before)


def _facts_of(obj: Object, family: Family, json: bytes, as_stored: bool) -> Facts:
    metadata = obj["metadata"]
    own = [intern(read(obj)) for read in family.stored.strategy.fields.values()]
    values = (metadata.get("name", ""), intern(metadata.get("namespace", "")), *own)
    labels = metadata.get("labels") or {}
    if len(labels) <= _MOST_SHARED_LABELS and _size(labels) <= _MOST_SHARED_BYTES:
        labels = _shared(tuple(labels.items()))
    # orjson's result keeps its whole buffer, which is up to twice what it needs.
    json = bytes(memoryview(json))
    return Facts(family, intern(obj["apiVersion"]), json, labels, values, as_stored)


class _Misplaced(Exception):
    """A value is an object, but not the one that its key names."""


def _require_place(obj: Object, family: Family, key: str) -> None:
    """Those who decide by an object go by its own name and namespace."""
    resource, metadata = family.stored.resource, obj["metadata"]
    if obj["kind"] != resource.kind and not resource.custom:
        raise _Misplaced("it is an object of another kind")
    name, namespace = metadata.get("name", ""), metadata.get("namespace", "")
    own = f"{namespace}/{name}" if namespace else name
    if key != own or bool(namespace) != resource.namespaced or key.count("/") != bool(namespace):
        raise _Misplaced("its name and namespace are not those of its key")


def _size(labels: Mapping[str, str]) -> int:
    return sum(map(len, labels)) + sum(map(len, labels.values()))


@lru_cache(maxsize=4096)
def _shared(labels: tuple[tuple[str, str], ...]) -> Mapping[str, str]:
    return dict(labels)
