from kubestage.pb import user_pb2 as _user_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Credentials(_message.Message):
    __slots__ = ("certificates", "headers", "path")
    CERTIFICATES_FIELD_NUMBER: _ClassVar[int]
    HEADERS_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    certificates: _containers.RepeatedScalarFieldContainer[bytes]
    headers: _containers.RepeatedCompositeFieldContainer[Header]
    path: str
    def __init__(self, certificates: _Optional[_Iterable[bytes]] = ..., headers: _Optional[_Iterable[_Union[Header, _Mapping]]] = ..., path: _Optional[str] = ...) -> None: ...

class Header(_message.Message):
    __slots__ = ("name", "value")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    name: str
    value: str
    def __init__(self, name: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...

class Identity(_message.Message):
    __slots__ = ("user", "authenticator", "identity_headers")
    USER_FIELD_NUMBER: _ClassVar[int]
    AUTHENTICATOR_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_HEADERS_FIELD_NUMBER: _ClassVar[int]
    user: _user_pb2.User
    authenticator: str
    identity_headers: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, user: _Optional[_Union[_user_pb2.User, _Mapping]] = ..., authenticator: _Optional[str] = ..., identity_headers: _Optional[_Iterable[str]] = ...) -> None: ...

class TokenQuestion(_message.Message):
    __slots__ = ("token", "audiences")
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    AUDIENCES_FIELD_NUMBER: _ClassVar[int]
    token: str
    audiences: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, token: _Optional[str] = ..., audiences: _Optional[_Iterable[str]] = ...) -> None: ...

class TokenAnswer(_message.Message):
    __slots__ = ("user", "audiences", "error")
    USER_FIELD_NUMBER: _ClassVar[int]
    AUDIENCES_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    user: _user_pb2.User
    audiences: _containers.RepeatedScalarFieldContainer[str]
    error: str
    def __init__(self, user: _Optional[_Union[_user_pb2.User, _Mapping]] = ..., audiences: _Optional[_Iterable[str]] = ..., error: _Optional[str] = ...) -> None: ...

class Named(_message.Message):
    __slots__ = ("name", "uid")
    NAME_FIELD_NUMBER: _ClassVar[int]
    UID_FIELD_NUMBER: _ClassVar[int]
    name: str
    uid: str
    def __init__(self, name: _Optional[str] = ..., uid: _Optional[str] = ...) -> None: ...

class TokenOrder(_message.Message):
    __slots__ = ("namespace", "service_account", "pod", "secret", "node", "audiences", "seconds", "audiences_only")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    SERVICE_ACCOUNT_FIELD_NUMBER: _ClassVar[int]
    POD_FIELD_NUMBER: _ClassVar[int]
    SECRET_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    AUDIENCES_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    AUDIENCES_ONLY_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    service_account: Named
    pod: Named
    secret: Named
    node: Named
    audiences: _containers.RepeatedScalarFieldContainer[str]
    seconds: int
    audiences_only: bool
    def __init__(self, namespace: _Optional[str] = ..., service_account: _Optional[_Union[Named, _Mapping]] = ..., pod: _Optional[_Union[Named, _Mapping]] = ..., secret: _Optional[_Union[Named, _Mapping]] = ..., node: _Optional[_Union[Named, _Mapping]] = ..., audiences: _Optional[_Iterable[str]] = ..., seconds: _Optional[int] = ..., audiences_only: _Optional[bool] = ...) -> None: ...

class IssuedToken(_message.Message):
    __slots__ = ("token", "audiences", "seconds", "expires")
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    AUDIENCES_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_FIELD_NUMBER: _ClassVar[int]
    token: str
    audiences: _containers.RepeatedScalarFieldContainer[str]
    seconds: int
    expires: int
    def __init__(self, token: _Optional[str] = ..., audiences: _Optional[_Iterable[str]] = ..., seconds: _Optional[int] = ..., expires: _Optional[int] = ...) -> None: ...

class IssuerPath(_message.Message):
    __slots__ = ("path",)
    PATH_FIELD_NUMBER: _ClassVar[int]
    path: str
    def __init__(self, path: _Optional[str] = ...) -> None: ...

class IssuerDocument(_message.Message):
    __slots__ = ("body", "content_type")
    BODY_FIELD_NUMBER: _ClassVar[int]
    CONTENT_TYPE_FIELD_NUMBER: _ClassVar[int]
    body: bytes
    content_type: str
    def __init__(self, body: _Optional[bytes] = ..., content_type: _Optional[str] = ...) -> None: ...
