from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Packet(_message.Message):
    __slots__ = ("type", "dial", "dialled", "data", "close", "closed")
    class Type(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        DIAL: _ClassVar[Packet.Type]
        DIALLED: _ClassVar[Packet.Type]
        CLOSE: _ClassVar[Packet.Type]
        CLOSED: _ClassVar[Packet.Type]
        DATA: _ClassVar[Packet.Type]
        DIAL_ABANDONED: _ClassVar[Packet.Type]
    DIAL: Packet.Type
    DIALLED: Packet.Type
    CLOSE: Packet.Type
    CLOSED: Packet.Type
    DATA: Packet.Type
    DIAL_ABANDONED: Packet.Type
    TYPE_FIELD_NUMBER: _ClassVar[int]
    DIAL_FIELD_NUMBER: _ClassVar[int]
    DIALLED_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    CLOSE_FIELD_NUMBER: _ClassVar[int]
    CLOSED_FIELD_NUMBER: _ClassVar[int]
    type: Packet.Type
    dial: Dial
    dialled: Dialled
    data: Data
    close: Close
    closed: Closed
    def __init__(self, type: _Optional[_Union[Packet.Type, str]] = ..., dial: _Optional[_Union[Dial, _Mapping]] = ..., dialled: _Optional[_Union[Dialled, _Mapping]] = ..., data: _Optional[_Union[Data, _Mapping]] = ..., close: _Optional[_Union[Close, _Mapping]] = ..., closed: _Optional[_Union[Closed, _Mapping]] = ...) -> None: ...

class Dial(_message.Message):
    __slots__ = ("protocol", "address", "ticket")
    PROTOCOL_FIELD_NUMBER: _ClassVar[int]
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    TICKET_FIELD_NUMBER: _ClassVar[int]
    protocol: str
    address: str
    ticket: int
    def __init__(self, protocol: _Optional[str] = ..., address: _Optional[str] = ..., ticket: _Optional[int] = ...) -> None: ...

class Dialled(_message.Message):
    __slots__ = ("error", "connection", "ticket")
    ERROR_FIELD_NUMBER: _ClassVar[int]
    CONNECTION_FIELD_NUMBER: _ClassVar[int]
    TICKET_FIELD_NUMBER: _ClassVar[int]
    error: str
    connection: int
    ticket: int
    def __init__(self, error: _Optional[str] = ..., connection: _Optional[int] = ..., ticket: _Optional[int] = ...) -> None: ...

class Data(_message.Message):
    __slots__ = ("connection", "error", "data")
    CONNECTION_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    connection: int
    error: str
    data: bytes
    def __init__(self, connection: _Optional[int] = ..., error: _Optional[str] = ..., data: _Optional[bytes] = ...) -> None: ...

class Close(_message.Message):
    __slots__ = ("connection",)
    CONNECTION_FIELD_NUMBER: _ClassVar[int]
    connection: int
    def __init__(self, connection: _Optional[int] = ...) -> None: ...

class Closed(_message.Message):
    __slots__ = ("error", "connection")
    ERROR_FIELD_NUMBER: _ClassVar[int]
    CONNECTION_FIELD_NUMBER: _ClassVar[int]
    error: str
    connection: int
    def __init__(self, error: _Optional[str] = ..., connection: _Optional[int] = ...) -> None: ...
