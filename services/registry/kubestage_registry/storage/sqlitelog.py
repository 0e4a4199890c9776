"""A log of revisions in SQLite. Every method blocks, and belongs on one thread."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from kubestage.contracts.rewind import IN_MEMORY
from kubestage_registry.storage.backend import (
    Compacted,
    Events,
    Guards,
    Moved,
    Overtaken,
    Page,
    Record,
)

# The exclusive lock is what refuses a second server. It ends with the process.
_SETUP = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;
PRAGMA journal_size_limit = 8388608;
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS log (revision INTEGER PRIMARY KEY, key TEXT NOT NULL, value BLOB);
CREATE INDEX IF NOT EXISTS log_by_key ON log (key, revision);
CREATE TABLE IF NOT EXISTS expiry (revision INTEGER PRIMARY KEY, at REAL NOT NULL);
CREATE INDEX IF NOT EXISTS expiry_by_time ON expiry (at);
CREATE TABLE IF NOT EXISTS compaction (revision INTEGER NOT NULL);
INSERT INTO compaction SELECT 0 WHERE NOT EXISTS (SELECT * FROM compaction);
COMMIT;
"""
_RANGE = """
SELECT key, value, revision FROM log AS entry
WHERE key >= :start AND key < :end AND value IS NOT NULL
  AND revision = (SELECT max(revision) FROM log WHERE key = entry.key AND revision <= :revision)
ORDER BY key LIMIT :limit
"""
_LATEST = "SELECT key, value, revision FROM log WHERE key = ? ORDER BY revision DESC LIMIT 1"
_COMPACT = """
DELETE FROM log WHERE revision < :revision AND (value IS NULL OR EXISTS (
  SELECT * FROM log AS later
  WHERE later.key = log.key AND later.revision > log.revision AND later.revision <= :revision))
"""
_EVENTS_AT_ONCE = 500


class Write(NamedTuple):
    key: str
    value: bytes | None
    expected: int
    ttl: int = 0
    guards: Guards = ()


class Log:
    """Numbers its revisions as etcd does: an empty store is at 1, and each write adds one."""

    def __init__(self, path: str) -> None:
        if path != IN_MEMORY and not Path(path).exists():
            # It holds Secrets, and SQLite gives its other files the same mode.
            Path(path).touch(0o600)
        self._db = sqlite3.connect(path, timeout=0, isolation_level=None)
        try:
            self._db.executescript(_SETUP)
        except sqlite3.Error:
            self._db.close()
            raise
        self.revision: int = self._one("SELECT coalesce(max(revision), 1) FROM log")
        self._compacted: int = self._one("SELECT revision FROM compaction")

    def _one(self, query: str) -> int:
        return int(self._db.execute(query).fetchone()[0])

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._db.execute("BEGIN")
        with self._db:
            yield

    def range(self, start: str, end: str, revision: int, limit: int) -> Page:
        revision = revision or self.revision
        if revision < self._compacted:
            raise Compacted
        wanted = {"start": start, "end": end, "revision": revision}
        rows = self._db.execute(_RANGE, wanted | {"limit": limit + 1 if limit else -1}).fetchall()
        return Page(list(map(Record._make, rows[: limit or None])), revision, 0 < limit < len(rows))

    def events_after(self, revision: int) -> Events:
        if revision + 1 < self._compacted:
            raise Compacted
        query = "SELECT key, value, revision FROM log WHERE revision > ? ORDER BY revision LIMIT ?"
        records = list(map(Record._make, self._db.execute(query, (revision, _EVENTS_AT_ONCE))))
        return Events(records, records[-1].revision if records else self.revision)

    def append(self, writes: Sequence[Write]) -> tuple[list[int | Exception], list[Record]]:
        """Each write's outcome, and what was added. All are on disk together, or none is."""
        outcomes: list[int | Exception] = []
        added: list[Record] = []
        with self._transaction():
            for write in writes:
                current = self._current(write.key)
                if (current.revision if current else 0) != write.expected:
                    outcomes.append(Overtaken(current))
                    continue
                if not all(self._is_at(*guard) for guard in write.guards):
                    outcomes.append(Moved())
                    continue
                if current or write.value is not None:
                    added.append(Record(write.key, write.value, self.revision + len(added) + 1))
                    self._insert(added[-1], write)
                outcomes.append(self.revision + len(added))
        self.revision += len(added)
        return outcomes, added

    def _current(self, key: str) -> Record | None:
        row = self._db.execute(_LATEST, (key,)).fetchone()
        return Record._make(row) if row and row[1] is not None else None

    def _is_at(self, key: str, revision: int) -> bool:
        return (current := self._current(key)) is not None and current.revision == revision

    def _insert(self, record: Record, write: Write) -> None:
        self._db.execute("INSERT INTO log (key, value, revision) VALUES (?, ?, ?)", record)
        self._db.execute("DELETE FROM expiry WHERE revision = ?", (write.expected,))
        if write.ttl and write.value is not None:
            expiry = record.revision, time.time() + write.ttl
            self._db.execute("INSERT INTO expiry VALUES (?, ?)", expiry)

    def expired(self) -> list[Write]:
        query = "SELECT key, revision FROM expiry JOIN log USING (revision) WHERE at <= ?"
        return [Write(key, None, at) for key, at in self._db.execute(query, (time.time(),))]

    def compact(self, revision: int) -> None:
        if self._compacted < revision <= self.revision:
            with self._transaction():
                self._db.execute(_COMPACT, {"revision": revision})
                self._db.execute("UPDATE compaction SET revision = ?", (revision,))
            self._compacted = revision

    def close(self) -> None:
        self._db.close()
