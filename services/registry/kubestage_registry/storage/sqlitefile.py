"""Opens a SQLite store: makes a new one, or examines one and brings its tables up to date."""

import os
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

from kubestage.contracts.rewind import IN_MEMORY
from kubestage.pki.files import replace_file
from kubestage_registry.storage.sqlitecheck import (
    FIRST_SCHEMA,
    Damaged,
    Shortened,
    checksum,
    examine,
    has_checksums,
    wal_of,
)
from kubestage_registry.storage.sqlitemark import Mark

# The exclusive lock keeps other programs out. It ends with the process.
_SETTINGS = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;
PRAGMA journal_size_limit = 8388608;
"""


def open_store(name: str) -> tuple[sqlite3.Connection, Mark | None]:
    """Raises OSError or sqlite3.Error."""
    if name == IN_MEMORY:
        return _new_in_memory(), None
    path = Path(name).resolve()
    with ExitStack() as undo:
        mark = undo.enter_context(closing(Mark(path)))
        if mark.is_set or path.exists() or wal_of(path).exists():
            _examine(path, mark)
        else:
            _create(path)
        db = undo.enter_context(closing(sqlite3.connect(path, timeout=0, isolation_level=None)))
        db.executescript(_SETTINGS)
        _add_checksums(db)
        mark.set()
        undo.pop_all()
    return db, mark


def _new_in_memory() -> sqlite3.Connection:
    db = sqlite3.connect(IN_MEMORY, isolation_level=None)
    db.executescript(";".join((*FIRST_SCHEMA, "INSERT INTO compaction VALUES (0)")))
    _add_checksums(db)
    return db


def _create(path: Path) -> None:
    """In one step, so that a file without tables is never ours."""
    with closing(_new_in_memory()) as db:
        # It holds Secrets, and SQLite gives its other files the same mode.
        replace_file(path, db.serialize(), private=True, durable=True)


def _examine(path: Path, mark: Mark) -> None:
    if path.exists():
        # A server of an earlier release holds SQLite's lock, and no mark.
        with path.open("r+b") as file:
            try:
                os.lockf(file.fileno(), os.F_TEST, 0)
            except PermissionError:
                raise BlockingIOError from None
    try:
        examine(path, mark.acknowledged)
    except Damaged as error:
        files = [path, wal_of(path), *([mark.path] if mark.is_set else [])]
        present = " and ".join(each.name for each in files if each.exists())
        advice = f"Nothing was changed. Move {present} away, to restore a backup or to start empty"
        if isinstance(error, Shortened):
            advice += f"; or only {mark.path.name}, to go on without the last writes"
        raise Damaged(f"it is damaged or not a store ({error}). {advice}") from None


def _add_checksums(db: sqlite3.Connection) -> None:
    db.create_function("checksum_of", 3, checksum)
    db.execute("BEGIN EXCLUSIVE")
    with db:
        if not has_checksums(db):
            db.execute("ALTER TABLE log ADD COLUMN checksum INTEGER")
        db.execute(
            "UPDATE log SET checksum = checksum_of(key, value, revision) WHERE checksum IS NULL"
        )
