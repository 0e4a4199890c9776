from kubestage.pb import registry_pb2 as _registry_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Form(_message.Message):
    __slots__ = ("group", "version", "resource", "media_type", "shape", "shape_version", "include_object")
    GROUP_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    MEDIA_TYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_VERSION_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_OBJECT_FIELD_NUMBER: _ClassVar[int]
    group: str
    version: str
    resource: str
    media_type: str
    shape: str
    shape_version: str
    include_object: str
    def __init__(self, group: _Optional[str] = ..., version: _Optional[str] = ..., resource: _Optional[str] = ..., media_type: _Optional[str] = ..., shape: _Optional[str] = ..., shape_version: _Optional[str] = ..., include_object: _Optional[str] = ...) -> None: ...

class WatchPlan(_message.Message):
    __slots__ = ("collection", "form", "content_type", "label_selector", "field_selector", "since", "initial_events", "initial_bookmark", "bookmarks", "timeout_seconds", "blank_object", "store", "revision", "identity")
    COLLECTION_FIELD_NUMBER: _ClassVar[int]
    FORM_FIELD_NUMBER: _ClassVar[int]
    CONTENT_TYPE_FIELD_NUMBER: _ClassVar[int]
    LABEL_SELECTOR_FIELD_NUMBER: _ClassVar[int]
    FIELD_SELECTOR_FIELD_NUMBER: _ClassVar[int]
    SINCE_FIELD_NUMBER: _ClassVar[int]
    INITIAL_EVENTS_FIELD_NUMBER: _ClassVar[int]
    INITIAL_BOOKMARK_FIELD_NUMBER: _ClassVar[int]
    BOOKMARKS_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    BLANK_OBJECT_FIELD_NUMBER: _ClassVar[int]
    STORE_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    collection: str
    form: Form
    content_type: str
    label_selector: str
    field_selector: str
    since: int
    initial_events: bool
    initial_bookmark: bool
    bookmarks: bool
    timeout_seconds: float
    blank_object: bytes
    store: str
    revision: int
    identity: str
    def __init__(self, collection: _Optional[str] = ..., form: _Optional[_Union[Form, _Mapping]] = ..., content_type: _Optional[str] = ..., label_selector: _Optional[str] = ..., field_selector: _Optional[str] = ..., since: _Optional[int] = ..., initial_events: _Optional[bool] = ..., initial_bookmark: _Optional[bool] = ..., bookmarks: _Optional[bool] = ..., timeout_seconds: _Optional[float] = ..., blank_object: _Optional[bytes] = ..., store: _Optional[str] = ..., revision: _Optional[int] = ..., identity: _Optional[str] = ...) -> None: ...

class ReplayRequest(_message.Message):
    __slots__ = ("plan", "reach", "identity")
    PLAN_FIELD_NUMBER: _ClassVar[int]
    REACH_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    plan: WatchPlan
    reach: int
    identity: str
    def __init__(self, plan: _Optional[_Union[WatchPlan, _Mapping]] = ..., reach: _Optional[int] = ..., identity: _Optional[str] = ...) -> None: ...

class Frames(_message.Message):
    __slots__ = ("data", "revision")
    DATA_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    revision: int
    def __init__(self, data: _Optional[bytes] = ..., revision: _Optional[int] = ...) -> None: ...

class TailRequest(_message.Message):
    __slots__ = ("collection", "since", "identity")
    COLLECTION_FIELD_NUMBER: _ClassVar[int]
    SINCE_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    collection: str
    since: int
    identity: str
    def __init__(self, collection: _Optional[str] = ..., since: _Optional[int] = ..., identity: _Optional[str] = ...) -> None: ...

class Changes(_message.Message):
    __slots__ = ("previous", "revision", "changes", "identity")
    PREVIOUS_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    previous: int
    revision: int
    changes: _containers.RepeatedCompositeFieldContainer[Change]
    identity: str
    def __init__(self, previous: _Optional[int] = ..., revision: _Optional[int] = ..., changes: _Optional[_Iterable[_Union[Change, _Mapping]]] = ..., identity: _Optional[str] = ...) -> None: ...

class Change(_message.Message):
    __slots__ = ("revision", "key", "before", "after", "object", "api_version", "unreadable", "protobuf", "protobuf_api_version")
    REVISION_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    OBJECT_FIELD_NUMBER: _ClassVar[int]
    API_VERSION_FIELD_NUMBER: _ClassVar[int]
    UNREADABLE_FIELD_NUMBER: _ClassVar[int]
    PROTOBUF_FIELD_NUMBER: _ClassVar[int]
    PROTOBUF_API_VERSION_FIELD_NUMBER: _ClassVar[int]
    revision: int
    key: str
    before: bytes
    after: bytes
    object: bytes
    api_version: str
    unreadable: bool
    protobuf: bytes
    protobuf_api_version: str
    def __init__(self, revision: _Optional[int] = ..., key: _Optional[str] = ..., before: _Optional[bytes] = ..., after: _Optional[bytes] = ..., object: _Optional[bytes] = ..., api_version: _Optional[str] = ..., unreadable: _Optional[bool] = ..., protobuf: _Optional[bytes] = ..., protobuf_api_version: _Optional[str] = ...) -> None: ...

class Heartbeat(_message.Message):
    __slots__ = ("revision", "last_change", "floor", "identity", "superseded")
    class LastChangeEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    REVISION_FIELD_NUMBER: _ClassVar[int]
    LAST_CHANGE_FIELD_NUMBER: _ClassVar[int]
    FLOOR_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    SUPERSEDED_FIELD_NUMBER: _ClassVar[int]
    revision: int
    last_change: _containers.ScalarMap[str, int]
    floor: int
    identity: str
    superseded: bool
    def __init__(self, revision: _Optional[int] = ..., last_change: _Optional[_Mapping[str, int]] = ..., floor: _Optional[int] = ..., identity: _Optional[str] = ..., superseded: _Optional[bool] = ...) -> None: ...

class WriteTrace(_message.Message):
    __slots__ = ("revision", "traceparent", "identity")
    REVISION_FIELD_NUMBER: _ClassVar[int]
    TRACEPARENT_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    revision: int
    traceparent: str
    identity: str
    def __init__(self, revision: _Optional[int] = ..., traceparent: _Optional[str] = ..., identity: _Optional[str] = ...) -> None: ...

class Followed(_message.Message):
    __slots__ = ("uid", "traceparent", "revision", "root_uid", "root_revision", "root_user", "seconds_left", "sender")
    UID_FIELD_NUMBER: _ClassVar[int]
    TRACEPARENT_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    ROOT_UID_FIELD_NUMBER: _ClassVar[int]
    ROOT_REVISION_FIELD_NUMBER: _ClassVar[int]
    ROOT_USER_FIELD_NUMBER: _ClassVar[int]
    SECONDS_LEFT_FIELD_NUMBER: _ClassVar[int]
    SENDER_FIELD_NUMBER: _ClassVar[int]
    uid: str
    traceparent: str
    revision: int
    root_uid: str
    root_revision: int
    root_user: str
    seconds_left: float
    sender: str
    def __init__(self, uid: _Optional[str] = ..., traceparent: _Optional[str] = ..., revision: _Optional[int] = ..., root_uid: _Optional[str] = ..., root_revision: _Optional[int] = ..., root_user: _Optional[str] = ..., seconds_left: _Optional[float] = ..., sender: _Optional[str] = ...) -> None: ...

class RenderRequest(_message.Message):
    __slots__ = ("form", "wanted", "identity")
    FORM_FIELD_NUMBER: _ClassVar[int]
    WANTED_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    form: Form
    wanted: _containers.RepeatedCompositeFieldContainer[Wanted]
    identity: str
    def __init__(self, form: _Optional[_Union[Form, _Mapping]] = ..., wanted: _Optional[_Iterable[_Union[Wanted, _Mapping]]] = ..., identity: _Optional[str] = ...) -> None: ...

class Wanted(_message.Message):
    __slots__ = ("revision", "key", "before", "with_columns")
    REVISION_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    WITH_COLUMNS_FIELD_NUMBER: _ClassVar[int]
    revision: int
    key: str
    before: bool
    with_columns: bool
    def __init__(self, revision: _Optional[int] = ..., key: _Optional[str] = ..., before: _Optional[bool] = ..., with_columns: _Optional[bool] = ...) -> None: ...

class Rendered(_message.Message):
    __slots__ = ("objects",)
    OBJECTS_FIELD_NUMBER: _ClassVar[int]
    objects: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, objects: _Optional[_Iterable[bytes]] = ...) -> None: ...
