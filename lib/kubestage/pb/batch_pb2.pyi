from kubestage.pb import outcome_pb2 as _outcome_pb2
from kubestage.pb import timing_pb2 as _timing_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ReplicaState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    UNCHANGED: _ClassVar[ReplicaState]
    STARTING: _ClassVar[ReplicaState]
    SERVING: _ClassVar[ReplicaState]
    IMPAIRED: _ClassVar[ReplicaState]
    DRAINING: _ClassVar[ReplicaState]
UNCHANGED: ReplicaState
STARTING: ReplicaState
SERVING: ReplicaState
IMPAIRED: ReplicaState
DRAINING: ReplicaState

class Calls(_message.Message):
    __slots__ = ("calls", "cancelled", "wanted")
    CALLS_FIELD_NUMBER: _ClassVar[int]
    CANCELLED_FIELD_NUMBER: _ClassVar[int]
    WANTED_FIELD_NUMBER: _ClassVar[int]
    calls: _containers.RepeatedCompositeFieldContainer[Call]
    cancelled: _containers.RepeatedScalarFieldContainer[int]
    wanted: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, calls: _Optional[_Iterable[_Union[Call, _Mapping]]] = ..., cancelled: _Optional[_Iterable[int]] = ..., wanted: _Optional[_Iterable[int]] = ...) -> None: ...

class Call(_message.Message):
    __slots__ = ("id", "method", "request", "timeout_seconds", "traceparent", "tracestate", "explain")
    ID_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    TRACEPARENT_FIELD_NUMBER: _ClassVar[int]
    TRACESTATE_FIELD_NUMBER: _ClassVar[int]
    EXPLAIN_FIELD_NUMBER: _ClassVar[int]
    id: int
    method: str
    request: bytes
    timeout_seconds: float
    traceparent: str
    tracestate: str
    explain: bool
    def __init__(self, id: _Optional[int] = ..., method: _Optional[str] = ..., request: _Optional[bytes] = ..., timeout_seconds: _Optional[float] = ..., traceparent: _Optional[str] = ..., tracestate: _Optional[str] = ..., explain: _Optional[bool] = ...) -> None: ...

class Results(_message.Message):
    __slots__ = ("results", "state", "carries_streams", "sent_at")
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    CARRIES_STREAMS_FIELD_NUMBER: _ClassVar[int]
    SENT_AT_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[Result]
    state: ReplicaState
    carries_streams: bool
    sent_at: float
    def __init__(self, results: _Optional[_Iterable[_Union[Result, _Mapping]]] = ..., state: _Optional[_Union[ReplicaState, str]] = ..., carries_streams: _Optional[bool] = ..., sent_at: _Optional[float] = ...) -> None: ...

class Result(_message.Message):
    __slots__ = ("id", "reply", "status", "notes", "outcome", "replies", "more", "timing")
    ID_FIELD_NUMBER: _ClassVar[int]
    REPLY_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    REPLIES_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    TIMING_FIELD_NUMBER: _ClassVar[int]
    id: int
    reply: bytes
    status: bytes
    notes: bytes
    outcome: _outcome_pb2.Outcome
    replies: _containers.RepeatedScalarFieldContainer[bytes]
    more: bool
    timing: _timing_pb2.Step
    def __init__(self, id: _Optional[int] = ..., reply: _Optional[bytes] = ..., status: _Optional[bytes] = ..., notes: _Optional[bytes] = ..., outcome: _Optional[_Union[_outcome_pb2.Outcome, _Mapping]] = ..., replies: _Optional[_Iterable[bytes]] = ..., more: _Optional[bool] = ..., timing: _Optional[_Union[_timing_pb2.Step, _Mapping]] = ...) -> None: ...
