"""Notices missed and repeated messages. It decides; its caller talks to NATS and the registry."""

from collections.abc import Sequence
from dataclasses import dataclass

from kubestage.pb.watch_pb2 import Change, Changes


@dataclass
class Cursor:
    revision: int
    """Every change up to here has been delivered."""
    missed: int = 0
    """A change at or before this revision is known to exist."""
    _announced: int = 0

    @property
    def has_gap(self) -> bool:
        return self.missed > self.revision

    def receive(self, message: Changes) -> Sequence[Change]:
        """The changes to deliver now."""
        # etcd's revisions span all resources, so a jump alone is no gap.
        if message.previous > self.revision:
            self.missed = max(self.missed, message.revision)
            return ()
        fresh = [change for change in message.changes if change.revision > self.revision]
        self.revision = max(self.revision, message.revision)
        return fresh

    def heartbeat(self, revision: int, last_change: int) -> None:
        # A heartbeat can overtake the change that it tells of, so only the next one proves a gap.
        self.missed = max(self.missed, self._announced)
        self._announced = last_change
        if last_change <= self.revision:
            self.revision = max(self.revision, revision)
