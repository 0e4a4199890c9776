from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Following(_message.Message):
    __slots__ = ("subjects", "takes_unreadable")
    SUBJECTS_FIELD_NUMBER: _ClassVar[int]
    TAKES_UNREADABLE_FIELD_NUMBER: _ClassVar[int]
    subjects: _containers.RepeatedCompositeFieldContainer[Subject]
    takes_unreadable: bool
    def __init__(self, subjects: _Optional[_Iterable[_Union[Subject, _Mapping]]] = ..., takes_unreadable: _Optional[bool] = ...) -> None: ...

class Subject(_message.Message):
    __slots__ = ("group", "version", "resource", "namespace", "label_selector", "field_selector", "since", "identity", "only")
    GROUP_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    LABEL_SELECTOR_FIELD_NUMBER: _ClassVar[int]
    FIELD_SELECTOR_FIELD_NUMBER: _ClassVar[int]
    SINCE_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    ONLY_FIELD_NUMBER: _ClassVar[int]
    group: str
    version: str
    resource: str
    namespace: str
    label_selector: str
    field_selector: str
    since: int
    identity: str
    only: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, group: _Optional[str] = ..., version: _Optional[str] = ..., resource: _Optional[str] = ..., namespace: _Optional[str] = ..., label_selector: _Optional[str] = ..., field_selector: _Optional[str] = ..., since: _Optional[int] = ..., identity: _Optional[str] = ..., only: _Optional[_Iterable[str]] = ...) -> None: ...

class Update(_message.Message):
    __slots__ = ("parts", "revisions", "identities")
    PARTS_FIELD_NUMBER: _ClassVar[int]
    REVISIONS_FIELD_NUMBER: _ClassVar[int]
    IDENTITIES_FIELD_NUMBER: _ClassVar[int]
    parts: _containers.RepeatedCompositeFieldContainer[Part]
    revisions: _containers.RepeatedScalarFieldContainer[int]
    identities: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, parts: _Optional[_Iterable[_Union[Part, _Mapping]]] = ..., revisions: _Optional[_Iterable[int]] = ..., identities: _Optional[_Iterable[str]] = ...) -> None: ...

class Part(_message.Message):
    __slots__ = ("subject", "reset", "items")
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    RESET_FIELD_NUMBER: _ClassVar[int]
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    subject: int
    reset: bool
    items: _containers.RepeatedCompositeFieldContainer[Item]
    def __init__(self, subject: _Optional[int] = ..., reset: _Optional[bool] = ..., items: _Optional[_Iterable[_Union[Item, _Mapping]]] = ...) -> None: ...

class Item(_message.Message):
    __slots__ = ("namespace", "name", "object", "unreadable")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OBJECT_FIELD_NUMBER: _ClassVar[int]
    UNREADABLE_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    name: str
    object: bytes
    unreadable: bool
    def __init__(self, namespace: _Optional[str] = ..., name: _Optional[str] = ..., object: _Optional[bytes] = ..., unreadable: _Optional[bool] = ...) -> None: ...

class Revision(_message.Message):
    __slots__ = ("revision", "other_history")
    REVISION_FIELD_NUMBER: _ClassVar[int]
    OTHER_HISTORY_FIELD_NUMBER: _ClassVar[int]
    revision: int
    other_history: bool
    def __init__(self, revision: _Optional[int] = ..., other_history: _Optional[bool] = ...) -> None: ...
