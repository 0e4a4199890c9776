"""Stops a flood of events. Each replica counts for itself."""

import time
from collections import OrderedDict
from typing import Annotated, Literal

from msgspec import Meta

from kubestage.api.errors import ApiError
from kubestage.api.objects import dig
from kubestage.configfile import Section
from kubestage_admission.cluster import Cluster
from kubestage_admission.plugin import Plugin, validates
from kubestage_admission.request import CREATE, UPDATE, AdmissionRequest

_SOURCE_AND_OBJECT = (
    *(("source", key) for key in ("component", "host")),
    *(("involvedObject", key) for key in ("kind", "namespace", "name", "uid", "apiVersion")),
)


class _Limit(Section):
    type: Literal["Server", "Namespace", "User", "SourceAndObject"]
    qps: Annotated[int, Meta(gt=0)]
    burst: Annotated[int, Meta(gt=0)]
    cache_size: Annotated[int, Meta(ge=0)] = 0


class _Settings(Section):
    limits: Annotated[list[_Limit], Meta(min_length=1)]
    api_version: str = ""
    kind: Literal["Configuration"] = "Configuration"


class _Buckets:
    def __init__(self, limit: _Limit) -> None:
        self.limit = limit
        self._levels: OrderedDict[int, tuple[float, float]] = OrderedDict()

    def take(self, name: str) -> bool:
        # An event's source may be as long as the event.
        now, limit, key = time.monotonic(), self.limit, hash(name)
        tokens, since = self._levels.pop(key, (limit.burst, now))
        tokens = min(limit.burst, tokens + (now - since) * limit.qps)
        self._levels[key] = (tokens - 1 if tokens >= 1 else tokens, now)
        if len(self._levels) > (limit.cache_size or 4096):
            self._levels.popitem(last=False)
        return tokens >= 1


class EventRateLimit(Plugin):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        settings = cluster.configuration.required(self.name, _Settings)
        self._buckets = [_Buckets(limit) for limit in settings.limits]

    @validates("events", CREATE, UPDATE)
    async def check(self, request: AdmissionRequest) -> None:
        if request.dry_run:
            return
        keys = {
            "Server": "",
            "Namespace": request.namespace,
            "User": request.user.name,
            "SourceAndObject": "".join(dig(request.object, *at) or "" for at in _SOURCE_AND_OBJECT),
        }
        if full := [
            each.limit.type for each in self._buckets if not each.take(keys[each.limit.type])
        ]:
            message = f"limit reached on type {full[0]} for key {keys[full[0]]}"
            raise ApiError(429, "TooManyRequests", f"Too many requests: {message}")
