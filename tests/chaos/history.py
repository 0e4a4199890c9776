"""What a chaos run records: the clients' view, and etcd's own.

Each key is a list of tokens. Every write brings a token that no other write has, and an append
is not idempotent, so a write that is lost or applied twice shows.
"""

from dataclasses import dataclass, field

WRITES = ("create", "append", "replace", "delete")


@dataclass(frozen=True)
class Version:
    """A key's state from a revision on. `tokens` is None while the key is absent."""

    key: str
    revision: int
    tokens: tuple[str, ...] | None


@dataclass
class Operation:
    verb: str  # one of WRITES, "get", "list", or "forbidden" for what must never succeed
    key: str
    started: float
    token: str = ""
    precondition: int = 0  # the revision that a replace or a delete requires
    ended: float = 0.0
    code: int = 0  # 0 when no answer came
    revision: int = 0
    seen: tuple[Version, ...] = ()
    message: str = ""

    @property
    def succeeded(self):
        return 200 <= self.code < 300

    @property
    def in_doubt(self):
        return self.code == 0 or self.code >= 500


@dataclass
class WatchSession:
    since: int
    # (type, version); a BOOKMARK's version holds only a revision.
    events: list[tuple[str, Version]] = field(default_factory=list)
    # Whether it was still open after the run, and had been given time to see everything.
    final: bool = False


@dataclass
class History:
    operations: list[Operation] = field(default_factory=list)
    watches: list[WatchSession] = field(default_factory=list)
    log: list[Version] = field(default_factory=list)  # every change in etcd, in order
