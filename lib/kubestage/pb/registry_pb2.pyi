from kubestage.pb import user_pb2 as _user_pb2
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Request(_message.Message):
    __slots__ = ("verb", "group", "version", "resource", "subresource", "namespace", "name", "query", "content_type", "accept", "user_agent", "body", "user", "audit_objects")
    VERB_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    SUBRESOURCE_FIELD_NUMBER: _ClassVar[int]
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    QUERY_FIELD_NUMBER: _ClassVar[int]
    CONTENT_TYPE_FIELD_NUMBER: _ClassVar[int]
    ACCEPT_FIELD_NUMBER: _ClassVar[int]
    USER_AGENT_FIELD_NUMBER: _ClassVar[int]
    BODY_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    AUDIT_OBJECTS_FIELD_NUMBER: _ClassVar[int]
    verb: str
    group: str
    version: str
    resource: str
    subresource: str
    namespace: str
    name: str
    query: str
    content_type: str
    accept: str
    user_agent: str
    body: bytes
    user: _user_pb2.User
    audit_objects: bool
    def __init__(self, verb: _Optional[str] = ..., group: _Optional[str] = ..., version: _Optional[str] = ..., resource: _Optional[str] = ..., subresource: _Optional[str] = ..., namespace: _Optional[str] = ..., name: _Optional[str] = ..., query: _Optional[str] = ..., content_type: _Optional[str] = ..., accept: _Optional[str] = ..., user_agent: _Optional[str] = ..., body: _Optional[bytes] = ..., user: _Optional[_Union[_user_pb2.User, _Mapping]] = ..., audit_objects: _Optional[bool] = ...) -> None: ...

class Reply(_message.Message):
    __slots__ = ("code", "content_type", "body", "request_object", "response_object", "name")
    CODE_FIELD_NUMBER: _ClassVar[int]
    CONTENT_TYPE_FIELD_NUMBER: _ClassVar[int]
    BODY_FIELD_NUMBER: _ClassVar[int]
    REQUEST_OBJECT_FIELD_NUMBER: _ClassVar[int]
    RESPONSE_OBJECT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    code: int
    content_type: str
    body: bytes
    request_object: bytes
    response_object: bytes
    name: str
    def __init__(self, code: _Optional[int] = ..., content_type: _Optional[str] = ..., body: _Optional[bytes] = ..., request_object: _Optional[bytes] = ..., response_object: _Optional[bytes] = ..., name: _Optional[str] = ...) -> None: ...

class CatalogRequest(_message.Message):
    __slots__ = ("known_tag", "with_schemas")
    KNOWN_TAG_FIELD_NUMBER: _ClassVar[int]
    WITH_SCHEMAS_FIELD_NUMBER: _ClassVar[int]
    known_tag: str
    with_schemas: bool
    def __init__(self, known_tag: _Optional[str] = ..., with_schemas: _Optional[bool] = ...) -> None: ...

class Catalog(_message.Message):
    __slots__ = ("tag", "resources", "schemas")
    TAG_FIELD_NUMBER: _ClassVar[int]
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    SCHEMAS_FIELD_NUMBER: _ClassVar[int]
    tag: str
    resources: bytes
    schemas: bytes
    def __init__(self, tag: _Optional[str] = ..., resources: _Optional[bytes] = ..., schemas: _Optional[bytes] = ...) -> None: ...

class Conversion(_message.Message):
    __slots__ = ("group", "resource", "object", "api_version")
    GROUP_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    OBJECT_FIELD_NUMBER: _ClassVar[int]
    API_VERSION_FIELD_NUMBER: _ClassVar[int]
    group: str
    resource: str
    object: bytes
    api_version: str
    def __init__(self, group: _Optional[str] = ..., resource: _Optional[str] = ..., object: _Optional[bytes] = ..., api_version: _Optional[str] = ...) -> None: ...

class Converted(_message.Message):
    __slots__ = ("object",)
    OBJECT_FIELD_NUMBER: _ClassVar[int]
    object: bytes
    def __init__(self, object: _Optional[bytes] = ...) -> None: ...
