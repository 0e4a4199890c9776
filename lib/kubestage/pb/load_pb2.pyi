from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Nothing(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Board(_message.Message):
    __slots__ = ("replicas", "admission_replicas")
    REPLICAS_FIELD_NUMBER: _ClassVar[int]
    ADMISSION_REPLICAS_FIELD_NUMBER: _ClassVar[int]
    replicas: _containers.RepeatedCompositeFieldContainer[Vitals]
    admission_replicas: int
    def __init__(self, replicas: _Optional[_Iterable[_Union[Vitals, _Mapping]]] = ..., admission_replicas: _Optional[int] = ...) -> None: ...

class Vitals(_message.Message):
    __slots__ = ("stage", "replica", "ready", "calls_per_second", "errors_per_second", "cpu", "loop_lag_seconds", "waits", "peers", "age_seconds")
    class WaitsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Wait
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Wait, _Mapping]] = ...) -> None: ...
    class PeersEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    STAGE_FIELD_NUMBER: _ClassVar[int]
    REPLICA_FIELD_NUMBER: _ClassVar[int]
    READY_FIELD_NUMBER: _ClassVar[int]
    CALLS_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    ERRORS_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    CPU_FIELD_NUMBER: _ClassVar[int]
    LOOP_LAG_SECONDS_FIELD_NUMBER: _ClassVar[int]
    WAITS_FIELD_NUMBER: _ClassVar[int]
    PEERS_FIELD_NUMBER: _ClassVar[int]
    AGE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    stage: str
    replica: str
    ready: bool
    calls_per_second: float
    errors_per_second: float
    cpu: float
    loop_lag_seconds: float
    waits: _containers.MessageMap[str, Wait]
    peers: _containers.ScalarMap[str, int]
    age_seconds: float
    def __init__(self, stage: _Optional[str] = ..., replica: _Optional[str] = ..., ready: _Optional[bool] = ..., calls_per_second: _Optional[float] = ..., errors_per_second: _Optional[float] = ..., cpu: _Optional[float] = ..., loop_lag_seconds: _Optional[float] = ..., waits: _Optional[_Mapping[str, Wait]] = ..., peers: _Optional[_Mapping[str, int]] = ..., age_seconds: _Optional[float] = ...) -> None: ...

class Wait(_message.Message):
    __slots__ = ("calls_per_second", "errors_per_second", "waiting")
    CALLS_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    ERRORS_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    WAITING_FIELD_NUMBER: _ClassVar[int]
    calls_per_second: float
    errors_per_second: float
    waiting: float
    def __init__(self, calls_per_second: _Optional[float] = ..., errors_per_second: _Optional[float] = ..., waiting: _Optional[float] = ...) -> None: ...
