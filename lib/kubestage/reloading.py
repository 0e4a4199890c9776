"""Keeps what was read from files as new as the files."""

import asyncio
import hashlib
import logging
import socket
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Generic, Protocol, Self, TypeVar

from prometheus_client import Counter, Gauge

from kubestage import configfile
from kubestage.flags import FlagError

T = TypeVar("T")

log = logging.getLogger(__name__)

_INTERVAL = 1.0


class Changes:
    """Notices that files differ from when they were last loaded. Make it before the first load."""

    def __init__(self, kept: str, paths: Iterable[str | Path]) -> None:
        """`kept` names, for the log, what stays in use while the files are wrong."""
        self.on_outcome: Callable[[str], None] = lambda _: None
        """Told `success` or `failure`, once for each."""
        self._kept = kept
        self._paths = [str(path) for path in paths if path]
        self._loaded = self._contents()
        self._complaint = ""

    def _contents(self) -> list[bytes | None]:
        # Times and sizes would miss a volume whose link is swapped within a clock's tick.
        return [_content(path) for path in self._paths]

    @contextmanager
    def loading(self) -> Iterator[bool]:
        """Says whether to load again. A FlagError is logged once, and the change stays due."""
        contents = self._contents()
        changed = contents != self._loaded
        try:
            yield changed
        except FlagError as error:
            if str(error) != self._complaint:
                log.error("keeping %s: %s", self._kept, error)
                self.on_outcome("failure")
            self._complaint = str(error)
        else:
            self._loaded, self._complaint = contents, ""
            if changed:
                log.info("reloaded %s", ", ".join(self._paths))
                self.on_outcome("success")


def _content(path: str) -> bytes | None:
    try:
        return configfile.read_bytes(path)
    except FlagError:
        # Loading will say why, in the words of the flag that named the file.
        return None


class Loaded(Generic[T]):
    """`load` raises FlagError. At start that stops the stage; later, the last good value stays."""

    def __init__(self, kept: str, paths: Iterable[str | Path], load: Callable[[], T]) -> None:
        self._changes = Changes(kept, paths)
        self._load = load
        self._looked_at = time.monotonic()
        self.value = load()

    def refresh(self) -> T:
        """The value, as the files are now."""
        self._looked_at = time.monotonic()
        with self._changes.loading() as changed:
            if changed:
                self.value = self._load()
        return self.value

    def recent(self) -> T:
        """The value, as the files were within the last second."""
        return self.refresh() if time.monotonic() > self._looked_at + _INTERVAL else self.value

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(_INTERVAL)
            self.refresh()


class _Stage(Protocol):
    def background(self, name: str, work: Callable[[], Awaitable[None]]) -> None: ...


class Reloading(Loaded[T]):
    """One configuration file, followed for as long as a stage runs."""

    def __init__(self, context: _Stage, path: str, load: Callable[[str], T]) -> None:
        super().__init__("the previous configuration", [path], lambda: load(path))
        context.background(f"reloading {path}", self.follow)

    def counted_as(self, what: str) -> Self:
        """`what` is authentication or authorization, as in kube-apiserver's metrics."""
        count, latest = _reload_metrics(what)
        identity = "sha256:" + hashlib.sha256(socket.gethostname().encode()).hexdigest()

        def note(status: str) -> None:
            count.labels(status, identity).inc()
            latest.labels(status, identity).set_to_current_time()

        self._changes.on_outcome = note
        return self


@cache
def _reload_metrics(what: str) -> tuple[Counter, Gauge]:
    stem, labels = (
        f"apiserver_{what}_config_controller_automatic_reload",
        ("status", "apiserver_id_hash"),
    )
    return (
        Counter(f"{stem}s", "Times that the file was read again.", labels),
        Gauge(f"{stem}_last_timestamp_seconds", "When it last was.", labels),
    )
