"""One custom resource's part of the documents, kept for as long as the resource is unchanged."""

from collections.abc import Sequence

import orjson

from kubestage import offloop
from kubestage.api.objects import Object
from kubestage.api.resources import Resource
from kubestage.openapi import definitions
from kubestage.openapi.operations import resource_operations
from kubestage.openapi.paths import v2_paths


class CustomPart:
    def __init__(
        self, resource: Resource, schema: Object | None, selectable: Sequence[Object]
    ) -> None:
        self.resource = resource
        self._schema = schema or {}
        self._selectable = selectable

    def is_like(self, other: "CustomPart") -> bool:
        return (self._schema, self._selectable) == (other._schema, other._selectable)

    def definitions(self) -> Object:
        offloop.charge(offloop.HEAVY)
        gvk = self.resource.gvk
        return definitions.custom_definitions(
            [self.resource], {gvk: self._schema}, {gvk: self._selectable}
        )

    def _v2(self) -> dict[str, Object]:
        named = {name: definitions.as_v2(each) for name, each in self.definitions().items()}
        return {"paths": v2_paths(resource_operations(self.resource)), "definitions": named}

    @offloop.kept
    def v2_json(self) -> dict[str, dict[str, orjson.Fragment]]:
        """Its `paths` and its `definitions`, each member ready to be written."""
        return {
            section: {name: _written(value) for name, value in members.items()}
            for section, members in self._v2().items()
        }

    @offloop.kept
    def v2_protobuf(self) -> bytes:
        """A document of its own. Protobuf's readers merge messages that follow each other."""
        from kubestage.openapi.protobuf import to_protobuf

        return to_protobuf(self._v2(), 2)


def _written(value: Object) -> orjson.Fragment:
    # orjson's result keeps its whole buffer, which is up to twice what it needs.
    return orjson.Fragment(bytes(memoryview(orjson.dumps(value))))
