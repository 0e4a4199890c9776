"""API objects are plain dicts, in the form that their JSON has."""

import time
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

import orjson

Object = dict[str, Any]


class GroupResource(NamedTuple):
    group: str
    resource: str

    def __str__(self) -> str:
        return f"{self.resource}.{self.group}" if self.group else self.resource


class GroupVersionKind(NamedTuple):
    group: str
    version: str
    kind: str

    @classmethod
    def of(cls, api_version: str, kind: str) -> "GroupVersionKind":
        group, _, version = api_version.rpartition("/")
        return cls(group, version, kind)

    @property
    def api_version(self) -> str:
        return api_version(self.group, self.version)

    def __str__(self) -> str:
        return f"{self.group}/{self.version}, Kind={self.kind}"


class GroupVersionResource(NamedTuple):
    group: str
    version: str
    resource: str

    @property
    def api_version(self) -> str:
        return api_version(self.group, self.version)

    @property
    def group_resource(self) -> GroupResource:
        return GroupResource(self.group, self.resource)


def api_version(group: str, version: str) -> str:
    return f"{group}/{version}" if group else version


def dig(obj: Any, *path: str) -> Any:
    """The value at a path of keys, or None where the path ends early."""
    for key in path:
        if not isinstance(obj, dict):
            return None
        obj = obj.get(key)
    return obj


def clone(obj: Object) -> Object:
    """A deep copy, many times faster than `copy.deepcopy`."""
    copied: Object = orjson.loads(orjson.dumps(obj))
    return copied


def timestamp(moment: datetime | None = None) -> str:
    """A time (by default, now) as objects hold it: UTC, in whole seconds."""
    if moment is None:
        return _second(int(time.time()))
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@lru_cache(maxsize=1)
def _second(since_epoch: int) -> str:
    return timestamp(datetime.fromtimestamp(since_epoch, UTC))
