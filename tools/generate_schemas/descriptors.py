"""Finds the protobuf descriptors that an executable embeds."""

import re
import zlib
from collections.abc import Iterator

from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError

from kubestage.api.objects import Object

_GZIP_HEADER = re.compile(rb"\x1f\x8b\x08\x00\x00\x00\x00\x00")
_LARGEST = 1 << 20


def api_messages(executable: bytes) -> dict[str, DescriptorProto]:
    """Messages by the name of their Go struct, as `import/path.Name`."""
    return {
        f"{file.options.go_package}.{message.name}": message
        for file in _gzipped_files(executable)
        for message in file.message_type
    }


def plain_file(executable: bytes, name: str) -> Object:
    """A proto3 file that is embedded uncompressed, as JSON, less its options."""
    start = executable.index(b"\n" + bytes([len(name)]) + name.encode() + b"\x12")
    ending = b"b\x06proto3"
    file = FileDescriptorProto.FromString(
        executable[start : executable.index(ending, start) + len(ending)]
    )
    file.ClearField("options")
    return MessageToDict(file)


def _gzipped_files(executable: bytes) -> Iterator[FileDescriptorProto]:
    for found in _GZIP_HEADER.finditer(executable):
        try:
            packed = executable[found.start() : found.start() + _LARGEST]
            yield FileDescriptorProto.FromString(zlib.decompressobj(31).decompress(packed))
        except (zlib.error, DecodeError):
            continue
