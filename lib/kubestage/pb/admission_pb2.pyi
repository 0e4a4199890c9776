from kubestage.pb import user_pb2 as _user_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Review(_message.Message):
    __slots__ = ("operation", "group", "version", "resource", "subresource", "namespace", "name", "api_version", "kind", "object", "old_object", "options", "dry_run", "user", "assumed")
    OPERATION_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    SUBRESOURCE_FIELD_NUMBER: _ClassVar[int]
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    API_VERSION_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    OBJECT_FIELD_NUMBER: _ClassVar[int]
    OLD_OBJECT_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    DRY_RUN_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    ASSUMED_FIELD_NUMBER: _ClassVar[int]
    operation: str
    group: str
    version: str
    resource: str
    subresource: str
    namespace: str
    name: str
    api_version: str
    kind: str
    object: bytes
    old_object: bytes
    options: bytes
    dry_run: bool
    user: _user_pb2.User
    assumed: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, operation: _Optional[str] = ..., group: _Optional[str] = ..., version: _Optional[str] = ..., resource: _Optional[str] = ..., subresource: _Optional[str] = ..., namespace: _Optional[str] = ..., name: _Optional[str] = ..., api_version: _Optional[str] = ..., kind: _Optional[str] = ..., object: _Optional[bytes] = ..., old_object: _Optional[bytes] = ..., options: _Optional[bytes] = ..., dry_run: _Optional[bool] = ..., user: _Optional[_Union[_user_pb2.User, _Mapping]] = ..., assumed: _Optional[_Iterable[bytes]] = ...) -> None: ...

class Mutation(_message.Message):
    __slots__ = ("object", "needs_no_validation")
    OBJECT_FIELD_NUMBER: _ClassVar[int]
    NEEDS_NO_VALIDATION_FIELD_NUMBER: _ClassVar[int]
    object: bytes
    needs_no_validation: bool
    def __init__(self, object: _Optional[bytes] = ..., needs_no_validation: _Optional[bool] = ...) -> None: ...

class Approval(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
