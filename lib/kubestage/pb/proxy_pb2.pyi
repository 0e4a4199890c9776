from kubestage.pb import connect_pb2 as _connect_pb2
from kubestage.pb import user_pb2 as _user_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Field(_message.Message):
    __slots__ = ("name", "value")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    name: bytes
    value: bytes
    def __init__(self, name: _Optional[bytes] = ..., value: _Optional[bytes] = ...) -> None: ...

class RequestHead(_message.Message):
    __slots__ = ("method", "target", "fields", "user", "client_address", "has_body", "upgrade", "api_service", "location")
    METHOD_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    CLIENT_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    HAS_BODY_FIELD_NUMBER: _ClassVar[int]
    UPGRADE_FIELD_NUMBER: _ClassVar[int]
    API_SERVICE_FIELD_NUMBER: _ClassVar[int]
    LOCATION_FIELD_NUMBER: _ClassVar[int]
    method: str
    target: str
    fields: _containers.RepeatedCompositeFieldContainer[Field]
    user: _user_pb2.User
    client_address: str
    has_body: bool
    upgrade: str
    api_service: str
    location: _connect_pb2.Location
    def __init__(self, method: _Optional[str] = ..., target: _Optional[str] = ..., fields: _Optional[_Iterable[_Union[Field, _Mapping]]] = ..., user: _Optional[_Union[_user_pb2.User, _Mapping]] = ..., client_address: _Optional[str] = ..., has_body: _Optional[bool] = ..., upgrade: _Optional[str] = ..., api_service: _Optional[str] = ..., location: _Optional[_Union[_connect_pb2.Location, _Mapping]] = ...) -> None: ...

class Outbound(_message.Message):
    __slots__ = ("head", "data", "end")
    HEAD_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    head: RequestHead
    data: bytes
    end: bool
    def __init__(self, head: _Optional[_Union[RequestHead, _Mapping]] = ..., data: _Optional[bytes] = ..., end: _Optional[bool] = ...) -> None: ...

class Inbound(_message.Message):
    __slots__ = ("code", "fields", "data")
    CODE_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    code: int
    fields: _containers.RepeatedCompositeFieldContainer[Field]
    data: bytes
    def __init__(self, code: _Optional[int] = ..., fields: _Optional[_Iterable[_Union[Field, _Mapping]]] = ..., data: _Optional[bytes] = ...) -> None: ...

class ExtensionsRequest(_message.Message):
    __slots__ = ("known_tag", "openapi")
    KNOWN_TAG_FIELD_NUMBER: _ClassVar[int]
    OPENAPI_FIELD_NUMBER: _ClassVar[int]
    known_tag: str
    openapi: bool
    def __init__(self, known_tag: _Optional[str] = ..., openapi: _Optional[bool] = ...) -> None: ...

class Extensions(_message.Message):
    __slots__ = ("tag", "extensions")
    TAG_FIELD_NUMBER: _ClassVar[int]
    EXTENSIONS_FIELD_NUMBER: _ClassVar[int]
    tag: str
    extensions: _containers.RepeatedCompositeFieldContainer[Extension]
    def __init__(self, tag: _Optional[str] = ..., extensions: _Optional[_Iterable[_Union[Extension, _Mapping]]] = ...) -> None: ...

class Extension(_message.Message):
    __slots__ = ("name", "discovery", "stale", "openapi_v2", "openapi_v3_url")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DISCOVERY_FIELD_NUMBER: _ClassVar[int]
    STALE_FIELD_NUMBER: _ClassVar[int]
    OPENAPI_V2_FIELD_NUMBER: _ClassVar[int]
    OPENAPI_V3_URL_FIELD_NUMBER: _ClassVar[int]
    name: str
    discovery: bytes
    stale: bool
    openapi_v2: bytes
    openapi_v3_url: str
    def __init__(self, name: _Optional[str] = ..., discovery: _Optional[bytes] = ..., stale: _Optional[bool] = ..., openapi_v2: _Optional[bytes] = ..., openapi_v3_url: _Optional[str] = ...) -> None: ...
