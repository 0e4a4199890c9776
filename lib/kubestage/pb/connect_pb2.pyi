from kubestage.pb import registry_pb2 as _registry_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Connection(_message.Message):
    __slots__ = ("request", "path")
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    request: _registry_pb2.Request
    path: str
    def __init__(self, request: _Optional[_Union[_registry_pb2.Request, _Mapping]] = ..., path: _Optional[str] = ...) -> None: ...

class Location(_message.Message):
    __slots__ = ("scheme", "host", "port", "target", "kubelet", "node_addresses", "skip_verification", "subresource", "prefix")
    SCHEME_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    PORT_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    KUBELET_FIELD_NUMBER: _ClassVar[int]
    NODE_ADDRESSES_FIELD_NUMBER: _ClassVar[int]
    SKIP_VERIFICATION_FIELD_NUMBER: _ClassVar[int]
    SUBRESOURCE_FIELD_NUMBER: _ClassVar[int]
    PREFIX_FIELD_NUMBER: _ClassVar[int]
    scheme: str
    host: str
    port: int
    target: str
    kubelet: bool
    node_addresses: _containers.RepeatedCompositeFieldContainer[NodeAddress]
    skip_verification: bool
    subresource: str
    prefix: str
    def __init__(self, scheme: _Optional[str] = ..., host: _Optional[str] = ..., port: _Optional[int] = ..., target: _Optional[str] = ..., kubelet: _Optional[bool] = ..., node_addresses: _Optional[_Iterable[_Union[NodeAddress, _Mapping]]] = ..., skip_verification: _Optional[bool] = ..., subresource: _Optional[str] = ..., prefix: _Optional[str] = ...) -> None: ...

class NodeAddress(_message.Message):
    __slots__ = ("type", "address")
    TYPE_FIELD_NUMBER: _ClassVar[int]
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    type: str
    address: str
    def __init__(self, type: _Optional[str] = ..., address: _Optional[str] = ...) -> None: ...
