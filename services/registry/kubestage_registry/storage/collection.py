"""The objects of one resource, and their recent changes. No I/O."""

import logging
import time
from collections import deque
from collections.abc import Callable
from itertools import chain, takewhile
from typing import NamedTuple

from sortedcontainers import SortedDict

from kubestage.api.errors import ApiError, expired
from kubestage_registry.family import Family
from kubestage_registry.storage.backend import prefix_end
from kubestage_registry.storage.entry import Entry
from kubestage_registry.storage.flaws import Flaws

log = logging.getLogger(__name__)

# Changes are kept for longer than the minute between bookmarks, so that a watcher can resume.
_KEEP_SECONDS = 75.0
_KEEP_AT_LEAST = 100
_KEEP_OLD_BYTES = 1 << 20
_KEEP_AT_MOST_BYTES = 48 << 20
_OVERHEAD_BYTES = 1000


class Change(NamedTuple):
    """With neither an old nor a new entry, it says that the resource was redefined."""

    revision: int
    key: str
    old: Entry | None
    new: Entry | None
    time: float
    size: int = _OVERHEAD_BYTES


class Collection:
    def __init__(self, name: str, floor: int, flaws: Flaws | None = None) -> None:
        self.name = name
        self.entries: SortedDict[str, Entry] = SortedDict()
        self.floor = floor
        """Every change after this revision is known."""
        self.last_change = floor
        """Nothing has changed after this revision."""
        self.listeners: list[Callable[[Change], None]] = []
        self.flaws = flaws or Flaws(f"{name}/", lambda: None)
        self.openings = 0
        """How many entries have been decrypted after they arrived."""
        self._history: deque[Change] = deque()
        self._history_bytes = 0

    def put(self, key: str, new: Entry | None, revision: int) -> None:
        old = self.entries.get(key)
        if new is not None:
            self.entries[key] = new
        elif old is not None:
            del self.entries[key]
        else:
            return
        if old is not None:
            old.home = None
            if self.flaws.found or self.flaws.sealed:
                self.flaws.clear(key)
        if new is not None:
            new.home = self.flaws
            if new.sealed:
                self.flaws.note_sealed(key, new.data)
        size = _OVERHEAD_BYTES + (len(old.data) if old else 0)
        self._tell(self._record(Change(revision, key, old, new, time.monotonic(), size)))

    def tell_opened(self, entry: Entry) -> None:
        """Listeners hear of it as if it were new. Nothing was written, so it is not history."""
        if entry.home is not None:
            self.flaws.clear(entry.key)
            self.openings += 1
            self._tell(Change(entry.revision, entry.key, None, entry, time.monotonic()))

    def _tell(self, change: Change) -> None:
        for listener in self.listeners:
            try:
                listener(change)
            except Exception:
                # Stopping here would leave the change half told, and then record it twice.
                log.exception("cannot follow %s %s", self.name, change.key)

    def mark_redefined(self, revision: int) -> None:
        self._record(Change(revision, "", None, None, time.monotonic()))

    def replace(self, entries: dict[str, Entry], revision: int) -> None:
        """Starts again from a snapshot, with no history."""
        for key in [key for key in self.entries if key not in entries]:
            self.put(key, None, revision)
        for key, entry in entries.items():
            old = self.entries.get(key)
            # A store that was restored uses its revisions again.
            if old is None or (old.revision, old.data) != (entry.revision, entry.data):
                self.put(key, entry, revision)
        self.last_change = revision
        self.forget_history()

    def _record(self, change: Change) -> Change:
        self._history.append(change)
        self._history_bytes += change.size
        self.last_change = change.revision
        if self._history_bytes > _KEEP_AT_MOST_BYTES:
            self.trim()
        return change

    def trim(self) -> None:
        history, horizon = self._history, time.monotonic() - _KEEP_SECONDS
        while self._history_bytes > _KEEP_AT_MOST_BYTES or (
            (len(history) > _KEEP_AT_LEAST or self._history_bytes > _KEEP_OLD_BYTES)
            and history[0].time < horizon
        ):
            dropped = history.popleft()
            self._history_bytes -= dropped.size
            self.floor = dropped.revision

    def forget(self, family: Family) -> None:
        """Drops what was worked out under a definition that is no more, and so keeps it alive."""
        past = (entry for change in self._history for entry in (change.old, change.new))
        for entry in chain(self.entries.values(), past):
            if entry is not None and entry.at_hand(family):
                entry.known = entry.outlined = entry.forms = None

    def forget_history(self) -> None:
        self._history.clear()
        self._history_bytes = 0
        self.floor = self.last_change

    def too_old(self, revision: int) -> ApiError:
        return expired(f"too old resource version: {revision} ({self.floor})")

    def changes_since(self, revision: int) -> list[Change]:
        if revision < self.floor:
            raise self.too_old(revision)
        newer = takewhile(lambda change: change.revision > revision, reversed(self._history))
        return list(newer)[::-1]

    def count(self, prefix: str) -> int:
        if not prefix:
            return len(self.entries)
        return self.entries.bisect_left(prefix_end(prefix)) - self.entries.bisect_left(prefix)

    def snapshot(self, prefix: str = "", start: str = "", revision: int = 0) -> list[Entry]:
        """The entries from `start` on whose keys have the prefix, now or at an earlier revision."""
        low, high = max(prefix, start), prefix_end(prefix) if prefix else None
        keys = list(self.entries.irange(low, high, inclusive=(True, False)))
        later = self.changes_since(revision) if revision else ()
        if not later:
            return list(map(self.entries.__getitem__, keys))
        then: dict[str, Entry | None] = {key: self.entries[key] for key in keys}
        for change in reversed(later):
            if change.key.startswith(prefix) and change.key >= low:
                then[change.key] = change.old
        return [entry for key in sorted(then) if (entry := then[key]) is not None]
