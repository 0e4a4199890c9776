"""What the built-in kinds look like. `python -m tools.generate_schemas` writes the data."""

import platform
import sys
from collections.abc import Mapping

from kubestage.api.objects import GroupVersionKind, Object, api_version
from kubestage.schema.files import load
from kubestage.schema.served import all_resources, builtin_resources
from kubestage.schema.structs import struct_of

__all__ = [
    "VERSION",
    "all_resources",
    "builtin_resources",
    "definition_name",
    "definitions",
    "group_priority",
    "openapi_descriptor",
]

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_CUSTOM_PRIORITY = [1000, 100]

VERSION: Object = load("version") | {
    "gitCommit": "",
    "gitTreeState": "clean",
    "buildDate": "1970-01-01T00:00:00Z",
    "goVersion": f"python{platform.python_version()}",
    "compiler": sys.implementation.name,
    "platform": f"{sys.platform}/{_ARCHITECTURES.get(platform.machine(), platform.machine())}",
}


def definitions() -> Mapping[str, Object]:
    """OpenAPI v3 `components.schemas` for every built-in type. Shared: do not change them."""
    return load("definitions")


def definition_name(gvk: GroupVersionKind) -> str:
    """Raises KeyError for a kind that is not built in."""
    name = struct_of(gvk)
    if name is None:
        raise KeyError(gvk)
    return name


def group_priority(group: str, version: str) -> tuple[int, int]:
    """A local APIService's groupPriorityMinimum and versionPriority; a CRD's if not built in."""
    of_group, of_version = load("priorities").get(api_version(group, version), _CUSTOM_PRIORITY)
    return of_group, of_version


def openapi_descriptor(major_version: int) -> bytes:
    """The serialized FileDescriptorProto of OpenAPI v2 or v3 documents. It imports `any.proto`."""
    from google.protobuf.descriptor_pb2 import FileDescriptorProto
    from google.protobuf.json_format import ParseDict

    content = load(f"openapi_v{major_version}_proto")
    return ParseDict(content, FileDescriptorProto()).SerializeToString()
