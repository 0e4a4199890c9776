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
    abandoned: bool = False  # whether its client gave up on purpose

    @property
    def succeeded(self):
        return 200 <= self.code < 300

    @property
    def in_doubt(self):
        return self.code == 0 or self.code >= 500

    @property
    def failed(self):
        """Whether the server did not serve it."""
        return not self.abandoned and (self.in_doubt or self.code == 429)


@dataclass
class WatchSession:
    since: int
    # (type, version); a BOOKMARK's version holds only a revision.
    events: list[tuple[str, Version]] = field(default_factory=list)
    # Whether it was still open after the run, and had been given time to see everything.
    final: bool = False
    broken_at: float = 0.0  # when it ended, if that was before its time was up


@dataclass
class Spell:
    """A time when the cluster bore one strain, having got over all earlier faults."""

    strain: str
    started: float
    ended: float = 0.0
    # What kept the strain from being felt, such as a heavy request that was not served.
    mishaps: list[str] = field(default_factory=list)
    # An election fails writes, and no strain is aimed at etcd.
    etcd_elected: bool = False


@dataclass(frozen=True)
class Allocations:
    """The addresses and node ports of Services, at one revision of etcd."""

    held: frozenset = frozenset()  # by the stored Services
    recorded: frozenset = frozenset()  # as being in use
    tokens: tuple[str, ...] = ()  # of the create behind each stored Service

    @property
    def ownerless(self):
        return self.recorded - self.held


@dataclass
class Audit:
    """Of some abandoned writes of Services."""

    before: Allocations
    after: Allocations
    refused_retries: list[str] = field(default_factory=list)

    @property
    def leaked(self):
        """A registry that was killed earlier may have left something for the repair loops."""
        return self.after.ownerless - self.before.ownerless


@dataclass
class History:
    operations: list[Operation] = field(default_factory=list)
    watches: list[WatchSession] = field(default_factory=list)
    log: list[Version] = field(default_factory=list)  # every change in etcd, in order
    spells: list[Spell] = field(default_factory=list)
    audits: list[Audit] = field(default_factory=list)
