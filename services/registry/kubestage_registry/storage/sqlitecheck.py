"""Tells a whole SQLite store from a damaged one, and changes neither."""

import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from kubestage_registry.storage.backend import Record

FIRST_SCHEMA = (
    "CREATE TABLE log (revision INTEGER PRIMARY KEY, key TEXT NOT NULL, value BLOB)",
    "CREATE INDEX log_by_key ON log (key, revision)",
    "CREATE TABLE expiry (revision INTEGER PRIMARY KEY, at REAL NOT NULL)",
    "CREATE INDEX expiry_by_time ON expiry (at)",
    "CREATE TABLE compaction (revision INTEGER NOT NULL)",
)
"""`log` has since gained the column `checksum`, which is null in what an earlier release writes."""

_SMALLEST_PAGE = 512
_LOG_WITH_CHECKSUMS = FIRST_SCHEMA[0].removesuffix(")") + ", checksum INTEGER)"


class Damaged(sqlite3.DatabaseError):
    """Says what is wrong with the store."""


class Shortened(Damaged):
    """It is whole as far as it goes."""


def checksum(key: str, value: bytes | None, revision: int) -> int:
    """SQLite checks the shape of its pages, and not what they hold."""
    head = b"%d %d %b " % (revision, value is None, key.encode())
    return zlib.crc32(value or b"", zlib.crc32(head))


def checked(row: Sequence[Any]) -> Record:
    """From a key, a value, a revision and a checksum."""
    key, value, revision, expected = row
    is_typed = isinstance(key, str) and isinstance(value, bytes | None)
    if not is_typed or expected not in (None, checksum(key, value, revision)):
        raise Damaged(f"revision {revision}, of the key {key!r}, is not what was written")
    return Record(key, value, revision)


def has_checksums(db: sqlite3.Connection) -> bool:
    return _LOG_WITH_CHECKSUMS in _schema(db)


def wal_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")


def examine(path: Path, acknowledged: int) -> None:
    """Raises Damaged. The caller sees to it that nobody writes meanwhile."""
    if not path.exists():
        raise Damaged("it is missing")
    if not (size := path.stat().st_size):
        raise Damaged("it is empty")
    # SQLite would take a file of one byte for a new one, and remove its WAL.
    if size < _SMALLEST_PAGE:
        raise Damaged("it is shorter than a page")
    try:
        with _reading(path) as db:
            _examine_pages(db, size)
            _examine_revisions(db, acknowledged)
    except Damaged:
        raise
    except (sqlite3.Error, UnicodeError) as error:
        raise Damaged(str(error)) from None


@contextmanager
def _reading(path: Path) -> Iterator[sqlite3.Connection]:
    """An ordinary connection moves the WAL into the file on closing, or removes a damaged one."""
    with ExitStack() as stack:
        options = "immutable=1"
        if wal_of(path).exists():
            # The WAL's index is then built in memory, provided that its file exists.
            options = "mode=ro&readonly_shm=1"
            if not (index := path.with_name(f"{path.name}-shm")).exists():
                index.touch(0o600)
                stack.callback(index.unlink)
        db = stack.enter_context(closing(sqlite3.connect(f"{path.as_uri()}?{options}", uri=True)))
        db.execute("BEGIN")
        yield db


def _schema(db: sqlite3.Connection) -> set[str]:
    return {sql for (sql,) in db.execute("SELECT sql FROM sqlite_master")}


def _examine_pages(db: sqlite3.Connection, size: int) -> None:
    schema = _schema(db) | ({FIRST_SCHEMA[0]} if has_checksums(db) else set())
    if not schema.issuperset(FIRST_SCHEMA):
        raise Damaged("it does not have kubestage's tables")
    # SQLite reads what is missing of a page as zeros.
    if size % db.execute("PRAGMA page_size").fetchone()[0]:
        raise Damaged("it ends in the middle of a page")
    if (finding := db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        raise Damaged(finding.splitlines()[-1])


def _examine_revisions(db: sqlite3.Connection, acknowledged: int) -> None:
    column = "checksum" if has_checksums(db) else "NULL"
    latest = unbroken_after = 1
    for row in db.execute(f"SELECT key, value, revision, {column} FROM log ORDER BY revision"):
        if (revision := checked(row).revision) != latest + 1:
            unbroken_after = revision - 1
        latest = revision
    if latest < acknowledged:
        lost = f"it ends at revision {latest}, and writes up to {acknowledged} were acknowledged"
        raise Shortened(f"{lost}; its -wal file may be lost or damaged")
    match db.execute("SELECT revision FROM compaction").fetchall():
        case [(int(compacted),)] if unbroken_after <= max(compacted, 1) <= latest:
            return
    raise Damaged("it lacks revisions that were never compacted")
