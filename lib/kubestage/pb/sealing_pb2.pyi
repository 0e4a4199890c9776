from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class SurveyRequest(_message.Message):
    __slots__ = ("start", "rewrite")
    START_FIELD_NUMBER: _ClassVar[int]
    REWRITE_FIELD_NUMBER: _ClassVar[int]
    start: str
    rewrite: bool
    def __init__(self, start: _Optional[str] = ..., rewrite: _Optional[bool] = ...) -> None: ...

class SurveyPage(_message.Message):
    __slots__ = ("counts", "rewritten", "total", "next")
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    REWRITTEN_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    NEXT_FIELD_NUMBER: _ClassVar[int]
    counts: _containers.RepeatedCompositeFieldContainer[KeyCount]
    rewritten: int
    total: int
    next: str
    def __init__(self, counts: _Optional[_Iterable[_Union[KeyCount, _Mapping]]] = ..., rewritten: _Optional[int] = ..., total: _Optional[int] = ..., next: _Optional[str] = ...) -> None: ...

class KeyCount(_message.Message):
    __slots__ = ("resource", "key", "state", "objects")
    class State(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        UNSPECIFIED: _ClassVar[KeyCount.State]
        CURRENT: _ClassVar[KeyCount.State]
        OLD: _ClassVar[KeyCount.State]
        UNREADABLE: _ClassVar[KeyCount.State]
    UNSPECIFIED: KeyCount.State
    CURRENT: KeyCount.State
    OLD: KeyCount.State
    UNREADABLE: KeyCount.State
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    OBJECTS_FIELD_NUMBER: _ClassVar[int]
    resource: str
    key: str
    state: KeyCount.State
    objects: int
    def __init__(self, resource: _Optional[str] = ..., key: _Optional[str] = ..., state: _Optional[_Union[KeyCount.State, str]] = ..., objects: _Optional[int] = ...) -> None: ...

class KeysRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class KeysInUse(_message.Message):
    __slots__ = ("rules",)
    RULES_FIELD_NUMBER: _ClassVar[int]
    rules: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, rules: _Optional[_Iterable[str]] = ...) -> None: ...
