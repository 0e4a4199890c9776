"""Keeps what was read from a file as new as the file."""

import asyncio
import logging
from collections.abc import Callable
from typing import Generic, TypeVar

from kubestage import configfile
from kubestage.flags import FlagError
from kubestage.runtime import Context

T = TypeVar("T")

log = logging.getLogger(__name__)

_INTERVAL = 1.0


class Reloading(Generic[T]):
    """`load` raises FlagError. At start that stops the stage; later, the last good value stays."""

    def __init__(self, context: Context, path: str, load: Callable[[str], T]) -> None:
        self._path = path
        self._load = load
        self._content = configfile.read_bytes(path)
        self.value = load(path)
        context.background(f"reloading {path}", self._follow)

    async def _follow(self) -> None:
        while True:
            await asyncio.sleep(_INTERVAL)
            previous, self._content = self._content, b""
            try:
                self._content = configfile.read_bytes(self._path)
                if self._content != previous:
                    self.value = self._load(self._path)
                    log.info("reloaded %s", self._path)
            except FlagError as error:
                if self._content != previous:
                    log.error("keeping the previous configuration: %s", error)
