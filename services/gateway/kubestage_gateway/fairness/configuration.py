"""Keeps the levels and the order of the FlowSchemas as the API's objects say."""

import asyncio
import math
import time
from typing import NamedTuple

from kubestage.api.objects import GroupVersionResource, Object, dig
from kubestage.api.users import MASTERS
from kubestage.pb.user_pb2 import User
from kubestage.runtime import Context
from kubestage_gateway.fairness.matching import distinguisher, matches
from kubestage_gateway.fairness.queues import Level, lend_seats
from kubestage_gateway.requestinfo import RequestInfo

_GROUP = "flowcontrol.apiserver.k8s.io"
_LENDING_SECONDS = 1.0
_REMEMBERED_FLOWS = 10_000
_LONGEST_REMEMBERED = 1024
# These two hold until the API's own have loaded, and whenever somebody has deleted them.
_MANDATORY_LEVELS: dict[str, Object] = {
    "exempt": {"spec": {"type": "Exempt"}},
    "catch-all": {"spec": {"type": "Limited", "limited": {"nominalConcurrencyShares": 5}}},
}


class Flow(NamedTuple):
    schema: str
    distinguisher: str
    level: Level
    headers: list[tuple[bytes, bytes]]


class Configuration:
    def __init__(self, context: Context, seats: int) -> None:
        self.levels: dict[str, Level] = {}
        self._seats = seats
        self._schemas: dict[str, Object] = {}
        self._level_objects: dict[str, Object] = {}
        self._ordered: list[Object] = []
        self._flows: dict[tuple[object, ...], Flow] = {}
        self._changed = True
        self._follow(context, "flowschemas", self._schemas)
        self._follow(context, "prioritylevelconfigurations", self._level_objects)

    def pairs(self) -> list[tuple[str, str]]:
        """The name of each schema in use, and of its level."""
        return [(each["metadata"]["name"], _level_name(each)) for each in self._ordered]

    def _follow(self, context: Context, resource: str, held: dict[str, Object]) -> None:
        def changed(old: Object | None, new: Object | None) -> None:
            held.pop(dig(old, "metadata", "name"), None)
            if new is not None:
                held[new["metadata"]["name"]] = new
            self._changed = True

        mirror = context.mirror(GroupVersionResource(_GROUP, "v1", resource), lambda obj: obj)
        mirror.on_change(changed)

    def _rebuild(self) -> None:
        self._changed = False
        self._flows.clear()
        objects = _MANDATORY_LEVELS | self._level_objects
        terms = {name: _terms(obj["spec"]) for name, obj in objects.items()}
        shares = sum(each.get("nominalConcurrencyShares", 0) for each in terms.values()) or 1
        for name in self.levels.keys() - objects.keys():
            # Its waiting requests go on being served from the seats that it had.
            del self.levels[name]
        for name, obj in objects.items():
            level = self.levels.setdefault(name, Level(name))
            level.uid = (dig(obj, "metadata", "uid") or "").encode()
            level.exempt = obj["spec"]["type"] == "Exempt"
            _configure(level, terms[name], self._seats, shares)
        usable = (s for s in self._schemas.values() if _level_name(s) in self.levels)
        self._ordered = sorted(
            usable, key=lambda s: (s["spec"]["matchingPrecedence"], s["metadata"]["name"])
        )
        self.lend()

    def classify(self, user: User, info: RequestInfo) -> Flow:
        if self._changed:
            self._rebuild()
        what = (
            (info.group, info.resource, info.subresource, info.namespace)
            if info.is_resource
            else info.path
        )
        key = (user.name, info.verb, what, *user.groups)
        if (flow := self._flows.get(key)) is None:
            if len(self._flows) >= _REMEMBERED_FLOWS:
                self._flows.clear()
            flow = self._match(user, info)
            # Even an anonymous client chooses the path, and the size of this key.
            if len(repr(key)) <= _LONGEST_REMEMBERED:
                self._flows[key] = flow
        return flow

    def _match(self, user: User, info: RequestInfo) -> Flow:
        for schema in self._ordered:
            if matches(spec := schema["spec"], user, info):
                level, metadata = self.levels[_level_name(schema)], schema["metadata"]
                headers = [
                    (b"x-kubernetes-pf-flowschema-uid", metadata["uid"].encode()),
                    (b"x-kubernetes-pf-prioritylevel-uid", level.uid),
                ]
                return Flow(metadata["name"], distinguisher(spec, user, info), level, headers)
        name = "exempt" if MASTERS in user.groups else "catch-all"
        return Flow(name, user.name, self.levels[name], [])

    def lend(self) -> None:
        lend_seats(levels := list(self.levels.values()))
        for level in levels:
            level.dispatch(time.time())

    async def keep_lending(self) -> None:
        while True:
            await asyncio.sleep(_LENDING_SECONDS)
            if self._changed:
                self._rebuild()
            self.lend()
            for level in self.levels.values():
                level.peak_demand = level.seats_in_use + level.seats_waiting


def _level_name(schema: Object) -> str:
    return str(dig(schema, "spec", "priorityLevelConfiguration", "name"))


def _terms(spec: Object) -> Object:
    return spec.get("limited") or spec.get("exempt") or {}


def _configure(level: Level, terms: Object, seats: int, shares: int) -> None:
    level.nominal = math.ceil(seats * terms.get("nominalConcurrencyShares", 0) / shares)

    def percent(of_nominal: int) -> int:
        return int(level.nominal * of_nominal / 100 + 0.5)

    level.lowest = level.nominal - percent(terms.get("lendablePercent", 0))
    borrowing = terms.get("borrowingLimitPercent")
    level.highest = level.nominal + (seats if borrowing is None else percent(borrowing))
    queuing = dig(terms, "limitResponse", "queuing") or {}
    level.queue_count, level.hand_size, level.queue_limit = (
        queuing.get(key, 0) for key in ("queues", "handSize", "queueLengthLimit")
    )
