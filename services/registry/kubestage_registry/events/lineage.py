"""Which objects belong to which rollout's trace. No I/O, and no clock."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from kubestage.pb.watch_pb2 import Followed

SECONDS = 300.0
MOST_SPANS = 500
"""For each rollout, from each replica."""
_MOST_ROLLOUTS = 1000
_MOST_OBJECTS = 20_000


@dataclass(eq=False)
class Rollout:
    uid: str
    revision: int
    user: str
    ends: float
    spans_left: int = MOST_SPANS
    members: set[str] = field(default_factory=set)


class Place(NamedTuple):
    """Where in a trace an object's writes go."""

    rollout: Rollout
    uid: str
    traceparent: str
    revision: int


class Lineage:
    def __init__(self) -> None:
        self._rollouts: dict[tuple[str, int], Rollout] = {}
        self._places: dict[str, Place] = {}

    def __len__(self) -> int:
        return len(self._places)

    def find(self, uid: str, owners: Iterable[str], now: float) -> Place | None:
        """The object's own place, unless an owner of it is in a later rollout."""
        found = filter(None, map(self._places.get, (uid, *owners)))
        live = (place for place in found if place.rollout.ends > now)
        return max(live, key=lambda place: place.rollout.revision, default=None)

    def learn(self, news: Followed, now: float) -> None:
        if (known := self._places.get(news.uid)) is not None:
            if news.revision < known.revision:
                return
            known.rollout.members.discard(news.uid)
            del self._places[news.uid]
            if known.rollout.uid == news.uid:
                self._end(known.rollout)
        if news.traceparent:
            key, ends = (news.root_uid, news.root_revision), now + min(news.seconds_left, SECONDS)
            rollout = self._rollouts.setdefault(key, Rollout(*key, news.root_user, ends))
            rollout.members.add(news.uid)
            self._places[news.uid] = Place(rollout, news.uid, news.traceparent, news.revision)
        while (oldest := next(iter(self._rollouts.values()), None)) and (
            oldest.ends <= now
            or len(self._rollouts) > _MOST_ROLLOUTS
            or len(self._places) > _MOST_OBJECTS
        ):
            self._end(oldest)

    def _end(self, rollout: Rollout) -> None:
        del self._rollouts[rollout.uid, rollout.revision]
        for uid in rollout.members:
            del self._places[uid]
