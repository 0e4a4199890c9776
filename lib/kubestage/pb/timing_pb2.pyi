from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Step(_message.Message):
    __slots__ = ("seconds", "started_at", "steps", "kind", "name", "after", "waits_for", "replica", "code", "error", "attributes")
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        WORK: _ClassVar[Step.Kind]
        OUTSIDE_CALL: _ClassVar[Step.Kind]
        STAGE_CALL: _ClassVar[Step.Kind]
        SERVED: _ClassVar[Step.Kind]
    WORK: Step.Kind
    OUTSIDE_CALL: Step.Kind
    STAGE_CALL: Step.Kind
    SERVED: Step.Kind
    class AttributesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    STARTED_AT_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    WAITS_FOR_FIELD_NUMBER: _ClassVar[int]
    REPLICA_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    ATTRIBUTES_FIELD_NUMBER: _ClassVar[int]
    seconds: float
    started_at: float
    steps: _containers.RepeatedCompositeFieldContainer[Step]
    kind: Step.Kind
    name: str
    after: float
    waits_for: str
    replica: str
    code: int
    error: str
    attributes: _containers.ScalarMap[str, str]
    def __init__(self, seconds: _Optional[float] = ..., started_at: _Optional[float] = ..., steps: _Optional[_Iterable[_Union[Step, _Mapping]]] = ..., kind: _Optional[_Union[Step.Kind, str]] = ..., name: _Optional[str] = ..., after: _Optional[float] = ..., waits_for: _Optional[str] = ..., replica: _Optional[str] = ..., code: _Optional[int] = ..., error: _Optional[str] = ..., attributes: _Optional[_Mapping[str, str]] = ...) -> None: ...
