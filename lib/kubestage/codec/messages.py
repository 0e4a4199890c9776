"""upb message classes for the built-in structs, described from the tables when first needed.

Times, quantities and the like are described as plain bytes: their few distinct values are quicker
to look up than to unpack.
"""

import threading
from collections.abc import Iterator
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Wire

from kubestage.codec.compiler import BOXED_LIST, LIST, MAP, POINTER, scalar_name, split_type
from kubestage.schema.structs import Field, fields_of

_BOXED_STRINGS = "boxed[]string"
_WIRE_TYPES = {
    "string": Wire.TYPE_STRING,
    "bool": Wire.TYPE_BOOL,
    "int32": Wire.TYPE_INT32,
    "int64": Wire.TYPE_INT64,
    "float64": Wire.TYPE_DOUBLE,
}


class Messages:
    """With `lenient`, strings are bytes and maps are lists, so that broken UTF-8 can be read."""

    def __init__(self, *, lenient: bool = False) -> None:
        self._lenient = lenient
        self._describing = threading.Lock()
        self._pool = descriptor_pool.DescriptorPool()
        self._files: dict[str, str] = {}
        self._classes: dict[str, Any] = {}

    def of(self, struct: str) -> Any:
        if struct not in self._classes:
            with self._describing:
                if struct not in self._files:
                    self._describe(struct)
                descriptor = self._pool.FindMessageTypeByName(_message_name(struct))
                self._classes[struct] = message_factory.GetMessageClass(descriptor)
        return self._classes[struct]

    def _describe(self, root: str) -> None:
        """Adds one file, with every message that `root` needs and no earlier file has."""
        file = descriptor_pb2.FileDescriptorProto(
            name=root, syntax="editions", edition=descriptor_pb2.EDITION_2023
        )
        pending, imported = [root], set()
        while pending:
            struct = pending.pop()
            if struct in self._files:
                imported.add(self._files[struct])
                continue
            self._files[struct] = root
            message = file.message_type.add(name=_message_name(struct))
            for field in _wire_fields(struct):
                pending += self._add_field(message, field.number, field.type)
        file.dependency.extend(imported - {root})
        self._pool.Add(file)

    def _add_field(
        self, message: Any, number: int, spelled: str, *, entry: bool = False
    ) -> list[str]:
        """Returns the structs that the field refers to."""
        wrapper, inner = split_type(spelled)
        wire = message.field.add(name=f"f{number}", number=number)
        wire.label = Wire.LABEL_REPEATED if wrapper in (LIST, MAP) else Wire.LABEL_OPTIONAL
        if wrapper == MAP:
            pair = message.nested_type.add(name=f"F{number}Entry")
            pair.options.map_entry = not self._lenient
            wire.type, wire.type_name = Wire.TYPE_MESSAGE, f".{message.name}.{pair.name}"
            self._add_field(pair, 1, "string", entry=True)
            return self._add_field(pair, 2, inner, entry=True)
        if wrapper == BOXED_LIST or not scalar_name(inner):
            struct = spelled if wrapper == BOXED_LIST else inner
            wire.type, wire.type_name = Wire.TYPE_MESSAGE, f".{_message_name(struct)}"
            return [struct]
        wire.type = _WIRE_TYPES.get(inner, Wire.TYPE_BYTES)
        if self._lenient and inner == "string":
            wire.type, wire.name = Wire.TYPE_BYTES, f"text{number}"
        if wrapper not in (POINTER, LIST) and inner != "bytes" and not entry:
            # Go writes zero values, and this has upb pass over them.
            wire.options.features.field_presence = descriptor_pb2.FeatureSet.IMPLICIT
        return []


def mend_text(message: Any) -> None:
    """Replaces broken UTF-8 in a lenient message, as Go does when it writes JSON."""
    for field, value in message.ListFields():
        if field.message_type:
            for inner in value if field.is_repeated else (value,):
                mend_text(inner)
        elif field.name.startswith("text") and field.is_repeated:
            value[:] = [item.decode(errors="replace").encode() for item in value]
        elif field.name.startswith("text"):
            setattr(message, field.name, value.decode(errors="replace").encode())


def _wire_fields(struct: str) -> Iterator[Field]:
    if struct == _BOXED_STRINGS:
        return iter([Field("items", 1, "[]string", False, False)])
    return (field for field in fields_of(struct) if field.number)


def _message_name(struct: str) -> str:
    return "".join(letter if letter.isalnum() else "_" for letter in struct)
