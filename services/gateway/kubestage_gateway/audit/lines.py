"""Appends lines so that one that was cut short, by a full disk or a crash, spoils no other."""

import fcntl
import math
import os
import sys
from contextlib import suppress
from pathlib import Path


def _open(path: Path, access: int) -> int:
    return os.open(path, access | os.O_APPEND | os.O_CREAT, 0o600)


def _is_alone(descriptor: int) -> bool:
    """Takes the file for this writer, unless another is in the middle of a write."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


class LineFile:
    """Opened for each write, so that several gateways, or logrotate, may share it."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def append(self, lines: bytes, largest: float = math.inf) -> bool:
        """Adds all of them or none. False if the file has others, and would pass that size."""
        descriptor = _open(self._path, os.O_RDWR)
        try:
            size = _end_last_line(descriptor)
            if fits := not size or size + len(lines) <= largest:
                _write_whole(descriptor, lines)
            return fits
        finally:
            os.close(descriptor)


def _end_last_line(descriptor: int) -> int:
    """Half a line that a crash left is evidence too, so it is kept. Returns the file's size."""
    size, is_cut = _ending(descriptor)
    if is_cut and _is_alone(descriptor) and _ending(descriptor)[1]:
        size += os.write(descriptor, b"\n")
    return size


def _ending(descriptor: int) -> tuple[int, bool]:
    size = os.lseek(descriptor, 0, os.SEEK_END)
    return size, bool(size) and os.pread(descriptor, 1, size - 1) not in (b"\n", b"")


def _write_whole(descriptor: int, lines: bytes) -> None:
    # Writers do not wait for each other. Some network file systems have no locks.
    with suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_SH)
    written = 0
    try:
        while written < len(lines):
            written += os.write(descriptor, lines[written:])
    except OSError:
        end = os.lseek(descriptor, 0, os.SEEK_CUR)
        if written and _is_alone(descriptor) and os.fstat(descriptor).st_size == end:
            os.ftruncate(descriptor, end - written)
        raise


class LineStream:
    """What cannot be read back or cut: standard output for None, a pipe, a write-only file."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._is_cut = False

    def append(self, lines: bytes, largest: float = math.inf) -> bool:
        if self._path is None:
            self._write(sys.stdout.fileno(), lines)
            return True
        descriptor = _open(self._path, os.O_WRONLY)
        try:
            size = os.fstat(descriptor).st_size if self._path.is_file() else 0
            if fits := not size or size + len(lines) <= largest:
                self._write(descriptor, lines)
            return fits
        finally:
            os.close(descriptor)

    def _write(self, descriptor: int, lines: bytes) -> None:
        rest = b"\n" + lines if self._is_cut else lines
        while rest:
            written = os.write(descriptor, rest)
            self._is_cut, rest = not rest.endswith(b"\n", 0, written), rest[written:]


def open_lines(name: str) -> LineFile | LineStream:
    """`-` is standard output. Raises OSError."""
    if name == "-":
        return LineStream(None)
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    os.close(_open(path, os.O_WRONLY))
    return LineFile(path) if path.is_file() and os.access(path, os.R_OK) else LineStream(path)
