"""A log of revisions in SQLite. Every method blocks, and belongs on one thread."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from kubestage_registry.storage.backend import (
    Compacted,
    Events,
    Guards,
    Moved,
    Overtaken,
    Page,
    Record,
)
from kubestage_registry.storage.sqlitecheck import checked, checksum
from kubestage_registry.storage.sqlitefile import open_store

_RANGE = """
SELECT key, value, revision, checksum FROM log AS entry
WHERE key >= :start AND key < :end AND value IS NOT NULL
  AND revision = (SELECT max(revision) FROM log WHERE key = entry.key AND revision <= :revision)
ORDER BY key LIMIT :limit
"""
_ROWS = "SELECT key, value, revision, checksum FROM log"
_LATEST = f"{_ROWS} WHERE key = ? ORDER BY revision DESC LIMIT 1"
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
        self._db, self._mark = open_store(path)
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
        return Page(list(map(checked, rows[: limit or None])), revision, 0 < limit < len(rows))

    def size(self) -> int:
        query = "SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()"
        return int(self._db.execute(query).fetchone()[0])

    def events_after(self, revision: int) -> Events:
        if revision + 1 < self._compacted:
            raise Compacted
        query = f"{_ROWS} WHERE revision > ? ORDER BY revision LIMIT ?"
        records = list(map(checked, self._db.execute(query, (revision, _EVENTS_AT_ONCE))))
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
        if self._mark is not None:
            self._mark.note(self.revision)
        return outcomes, added

    def _current(self, key: str) -> Record | None:
        row = self._db.execute(_LATEST, (key,)).fetchone()
        return checked(row) if row and row[1] is not None else None

    def _is_at(self, key: str, revision: int) -> bool:
        current = self._current(key)
        return (current.revision if current else 0) == revision

    def _insert(self, record: Record, write: Write) -> None:
        insert = "INSERT INTO log (key, value, revision, checksum) VALUES (?, ?, ?, ?)"
        self._db.execute(insert, (*record, checksum(*record)))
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
        if self._mark is not None:
            self._mark.leave()
