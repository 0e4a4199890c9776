"""What one watch owes its client. It decides; a `Watcher` talks to the registry and the client.

    replaying --go_live--> live        Either may get an ending, from `finish` or `abort`. No more
        |                              is then pushed, and `take` gives what was, and the last
        +--replay_failed--> ended      bookmark and the error if there are any.

A watch joins its audience before its replay begins, so that no change falls between the two. What
is pushed meanwhile is held until the replay's end tells which of it the client has had already.
"""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from kubestage import codec
from kubestage.api.errors import ApiError, expired
from kubestage.api.selectors import Selector, parse_fields, parse_labels
from kubestage.bookmarks import bookmark
from kubestage.codec.framing import watch_event
from kubestage.contracts.registry import UNKNOWN_HISTORY
from kubestage.pb.watch_pb2 import Frames, WatchPlan

BACKLOG_BYTES = 32 << 20
# Watchers share their frames, but what is joined for sending is each one's own.
JOINED_BYTES = 32 << 10


def for_client(error: ApiError) -> ApiError:
    """A watch on a history that no registry knows must begin again with a list."""
    return expired(error.message) if error.reason == UNKNOWN_HISTORY else error


class Ending(NamedTuple):
    reached: int | None
    """For the last bookmark. None if an event may have been skipped, which one would hide."""
    error: ApiError | None


class WatcherState:
    def __init__(self, plan: WatchPlan) -> None:
        self.plan = plan
        self.fields = parse_fields(plan.field_selector)
        self.needs_columns = plan.form.shape == "Table"
        self.due: list[bytes] = []
        """Frames to send next."""
        self.ending: Ending | None = None
        self._labels = parse_labels(plan.label_selector)
        self._replayed = 0
        """Changes up to here came with the replay. It is 0 until its last message."""
        self._held: list[tuple[int, bytes]] | None = []
        """None once the watch is live."""
        self.backlog_bytes = 0

    @property
    def shared_by(self) -> Hashable:
        plan = self.plan
        form = plan.form.SerializeToString()
        return plan.collection, form, plan.label_selector, plan.field_selector

    def selects(self, labels: Mapping[str, str], fields: Mapping[str, str]) -> bool:
        return self.fields.matches(fields) and self._labels.matches(labels)

    def needs_more_than(self, fields: Mapping[str, str]) -> bool:
        """Whether these fields alone leave it open if an object is selected."""
        known = tuple(each for each in self.fields.requirements if each.key in fields)
        asks_more = bool(self._labels) or len(known) < len(self.fields.requirements)
        return asks_more and Selector(known).matches(fields)

    def takes_columns(self, revision: int) -> bool:
        """Only a table watch's first event has the columns."""
        self.needs_columns = not 0 < self._replayed < revision
        return True

    def replay(self, frames: Frames) -> bytes:
        """What to send of one message of the replay."""
        if frames.data:
            self.needs_columns &= bool(frames.revision)
        self._replayed = frames.revision
        return frames.data

    def replay_failed(self, error: ApiError) -> None:
        self._held, self.ending = None, Ending(None, for_client(error))

    def go_live(self) -> None:
        self.due = [frame for revision, frame in self._held or () if revision > self._replayed]
        self._held, self.backlog_bytes = None, sum(map(len, self.due))

    def push(self, revision: int, frame: bytes) -> None:
        if self.ending is not None or revision <= self._replayed:
            return
        if self._held is None:
            self.due.append(frame)
        else:
            self._held.append((revision, frame))
        self.backlog_bytes += len(frame)
        if self.backlog_bytes > BACKLOG_BYTES:
            # It cannot keep up. It will come back from the last event that it did get.
            (self._held or self.due).clear()
            self.backlog_bytes = 0
            self.abort()

    def sent(self) -> None:
        """The client took all that was due."""
        self.due, self.backlog_bytes = [], 0

    def finish(self, reached: int, error: ApiError | None = None) -> None:
        """Ends a watch that was pushed every change up to `reached`."""
        self.ending = self.ending or Ending(reached, error)

    def abort(self, error: ApiError | None = None) -> None:
        """Ends a watch that may have missed an event. An earlier ending keeps its error."""
        self.ending = Ending(None, self.ending.error if self.ending else error)

    def take(self, bookmark_at: int | None = None) -> bytes:
        """What to send now. The bookmark and the ending come only with the last that is due."""
        frames, media_type = self.due, self.plan.form.media_type
        size = 0
        for count, frame in enumerate(frames):
            if count and size + len(frame) > JOINED_BYTES:
                data = b"".join(frames[:count])
                del frames[:count]
                self.backlog_bytes -= size
                return data
            size += len(frame)
        self.sent()
        reached, error = self.ending or (bookmark_at, None)
        if reached is not None and self.plan.bookmarks:
            frames.append(bookmark(self.plan, max(reached, self._replayed)))
        if error is not None:
            status = codec.encode(error.status(), media_type)
            frames.append(watch_event("ERROR", status, media_type))
        return b"".join(frames)
