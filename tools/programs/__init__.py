"""Fetches outside programs into the per-user cache, without root."""

import fcntl
import sys
from collections.abc import Iterable
from pathlib import Path

from kubestage.local import LocalError
from kubestage.local.programs import cache_dir, find, how_to_install, require
from tools.programs.sources import SOURCES, Unavailable


def fetch(name: str) -> Path:
    """The path of a program, fetched first if it is not installed."""
    if found := find(name):
        return found
    links = cache_dir() / "bin"
    links.mkdir(parents=True, exist_ok=True)
    with (cache_dir() / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (links / name).exists():
            (links / name).unlink(missing_ok=True)
            (links / name).symlink_to(_install(name))
    find.cache_clear()
    return require(name)


def fetch_all(names: Iterable[str]) -> list[str]:
    """Fetch what can be fetched, and return a message for each program that cannot."""
    failures = []
    for name in names:
        try:
            fetch(name)
        except LocalError as error:
            failures.append(str(error))
    return failures


def _install(name: str) -> Path:
    reasons = []
    for source in SOURCES[name]:
        print(f"Fetching {name} from {source.origin}", file=sys.stderr, flush=True)
        try:
            return source.install(name)
        except Unavailable as error:
            reasons.append(f"\n  {source.origin}: {error}")
    raise LocalError(f"{how_to_install(name)}. It could not be fetched:{''.join(reasons)}")
