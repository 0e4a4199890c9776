from kubestage.pb import user_pb2 as _user_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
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
    __slots__ = ("known_tag", "with_schemas", "typed", "known_schemas")
    KNOWN_TAG_FIELD_NUMBER: _ClassVar[int]
    WITH_SCHEMAS_FIELD_NUMBER: _ClassVar[int]
    TYPED_FIELD_NUMBER: _ClassVar[int]
    KNOWN_SCHEMAS_FIELD_NUMBER: _ClassVar[int]
    known_tag: str
    with_schemas: bool
    typed: bool
    known_schemas: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, known_tag: _Optional[str] = ..., with_schemas: _Optional[bool] = ..., typed: _Optional[bool] = ..., known_schemas: _Optional[_Iterable[str]] = ...) -> None: ...

class Catalog(_message.Message):
    __slots__ = ("tag", "resources", "schemas", "served", "unreadable")
    TAG_FIELD_NUMBER: _ClassVar[int]
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    SCHEMAS_FIELD_NUMBER: _ClassVar[int]
    SERVED_FIELD_NUMBER: _ClassVar[int]
    UNREADABLE_FIELD_NUMBER: _ClassVar[int]
    tag: str
    resources: bytes
    schemas: bytes
    served: _containers.RepeatedCompositeFieldContainer[ServedResource]
    unreadable: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, tag: _Optional[str] = ..., resources: _Optional[bytes] = ..., schemas: _Optional[bytes] = ..., served: _Optional[_Iterable[_Union[ServedResource, _Mapping]]] = ..., unreadable: _Optional[_Iterable[str]] = ...) -> None: ...

class ServedResource(_message.Message):
    __slots__ = ("group", "version", "plural", "singular", "kind", "list_kind", "namespaced", "verbs", "short_names", "categories", "subresources", "storage_prefix", "storage_kind", "custom", "deprecation", "schema", "schema_tag")
    GROUP_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    PLURAL_FIELD_NUMBER: _ClassVar[int]
    SINGULAR_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    LIST_KIND_FIELD_NUMBER: _ClassVar[int]
    NAMESPACED_FIELD_NUMBER: _ClassVar[int]
    VERBS_FIELD_NUMBER: _ClassVar[int]
    SHORT_NAMES_FIELD_NUMBER: _ClassVar[int]
    CATEGORIES_FIELD_NUMBER: _ClassVar[int]
    SUBRESOURCES_FIELD_NUMBER: _ClassVar[int]
    STORAGE_PREFIX_FIELD_NUMBER: _ClassVar[int]
    STORAGE_KIND_FIELD_NUMBER: _ClassVar[int]
    CUSTOM_FIELD_NUMBER: _ClassVar[int]
    DEPRECATION_FIELD_NUMBER: _ClassVar[int]
    SCHEMA_FIELD_NUMBER: _ClassVar[int]
    SCHEMA_TAG_FIELD_NUMBER: _ClassVar[int]
    group: str
    version: str
    plural: str
    singular: str
    kind: str
    list_kind: str
    namespaced: bool
    verbs: _containers.RepeatedScalarFieldContainer[str]
    short_names: _containers.RepeatedScalarFieldContainer[str]
    categories: _containers.RepeatedScalarFieldContainer[str]
    subresources: _containers.RepeatedCompositeFieldContainer[ServedSubresource]
    storage_prefix: str
    storage_kind: GroupVersionKind
    custom: bool
    deprecation: str
    schema: bytes
    schema_tag: str
    def __init__(self, group: _Optional[str] = ..., version: _Optional[str] = ..., plural: _Optional[str] = ..., singular: _Optional[str] = ..., kind: _Optional[str] = ..., list_kind: _Optional[str] = ..., namespaced: _Optional[bool] = ..., verbs: _Optional[_Iterable[str]] = ..., short_names: _Optional[_Iterable[str]] = ..., categories: _Optional[_Iterable[str]] = ..., subresources: _Optional[_Iterable[_Union[ServedSubresource, _Mapping]]] = ..., storage_prefix: _Optional[str] = ..., storage_kind: _Optional[_Union[GroupVersionKind, _Mapping]] = ..., custom: _Optional[bool] = ..., deprecation: _Optional[str] = ..., schema: _Optional[bytes] = ..., schema_tag: _Optional[str] = ...) -> None: ...

class ServedSubresource(_message.Message):
    __slots__ = ("name", "kind", "verbs")
    NAME_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    VERBS_FIELD_NUMBER: _ClassVar[int]
    name: str
    kind: GroupVersionKind
    verbs: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., kind: _Optional[_Union[GroupVersionKind, _Mapping]] = ..., verbs: _Optional[_Iterable[str]] = ...) -> None: ...

class GroupVersionKind(_message.Message):
    __slots__ = ("group", "version", "kind")
    GROUP_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    group: str
    version: str
    kind: str
    def __init__(self, group: _Optional[str] = ..., version: _Optional[str] = ..., kind: _Optional[str] = ...) -> None: ...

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
