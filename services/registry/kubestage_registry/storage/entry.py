"""One revision of one object, and what has been worked out about it."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from kubestage import codec
from kubestage.api.errors import ApiError, internal
from kubestage.api.objects import Object
from kubestage_registry.family import Family


class Facts(NamedTuple):
    """What lists and watches need. The object itself is not kept: a dict is ten times as big."""

    family: Family
    api_version: str
    json: bytes
    labels: Mapping[str, str]
    fields: Mapping[str, str]


class Entry:
    __slots__ = ("_facts", "data", "draft", "forms", "key", "revision", "sealed")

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
        self._facts: Facts | None = None

    def decode(self, family: Family) -> Object:
        """A new object, in the version that it was stored in."""
        obj, self.draft = self.draft, None
        try:
            if self.sealed:
                raise ValueError("none of the configured encryption providers can open it")
            return family.complete(obj or family.decode(self.data), self.revision)
        except (ApiError, ValueError, KeyError) as error:
            why = error if self.sealed else "it is not an object of this kind"
            raise internal(f"cannot read {family.collection}/{self.key}: {why}") from None

    @property
    def is_described(self) -> bool:
        """Whether `facts` has succeeded."""
        return self._facts is not None

    def facts(self, family: Family) -> Facts:
        facts = self._facts
        if facts is None or facts.family is not family:
            facts = self._facts = _describe(self.decode(family), family)
            self.forms = None
        return facts


def _describe(obj: Object, family: Family) -> Facts:
    metadata = obj["metadata"]
    fields = {name: read(obj) for name, read in family.stored.strategy.fields.items()}
    fields["metadata.name"] = metadata.get("name", "")
    fields["metadata.namespace"] = metadata.get("namespace", "")
    # orjson's result keeps its whole buffer, which is up to twice what it needs.
    json = bytes(memoryview(codec.encode(obj, codec.JSON)))
    return Facts(family, obj["apiVersion"], json, metadata.get("labels") or {}, fields)
