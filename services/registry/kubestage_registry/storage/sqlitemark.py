"""A small file beside a SQLite store, which remembers what the store must hold.

SQLite takes a missing file for a new one, and a WAL that is lost or damaged for a shorter one.
"""

import fcntl
import os
from contextlib import suppress
from pathlib import Path

from kubestage_registry.storage.sqlitecheck import wal_of

_WIDTH = 20


class Mark:
    """Its holder is the store's only server."""

    def __init__(self, store: Path) -> None:
        """Raises OSError, which is a BlockingIOError if the store has a server."""
        self._store = store
        self.path = store.with_name(f"{store.name}-mark")
        self._descriptor = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            os.close(self._descriptor)
            raise
        content = os.read(self._descriptor, _WIDTH).strip()
        self.is_set = bool(content)
        """Whether there has been a store."""
        self.acknowledged = int(content) if content.isdigit() else 0
        """A revision that the store had reached, if its last server did not close it."""

    def set(self) -> None:
        if not self.is_set:
            self._write(0)
            os.fsync(self._descriptor)
            self.is_set = True

    def note(self, revision: int) -> None:
        """With no sync: a mark that lags only asks less of the store."""
        with suppress(OSError):
            self._write(revision)

    def _write(self, revision: int) -> None:
        os.pwrite(self._descriptor, b"%*d\n" % (_WIDTH - 1, revision), 0)

    def leave(self) -> None:
        """After the store is closed. With no WAL it speaks for itself, as a backup does."""
        if not wal_of(self._store).exists():
            self.note(0)
        self.close()

    def close(self) -> None:
        if not self.is_set:
            self.path.unlink(missing_ok=True)
        os.close(self._descriptor)
