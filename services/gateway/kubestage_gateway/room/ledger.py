"""Who holds how many bytes, who must wait, and who is cut off. No I/O, and no clock.

A client that asks faster than it reads only waits. One that has stopped reading is cut off once
its room is wanted. A user who holds little never waits for another.
"""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

K = TypeVar("K", bound=Hashable)

STALL_SECONDS = 5.0


class Limits(NamedTuple):
    connection: int = 16 << 20
    user: int = 64 << 20
    """Twice this for a connection that holds nothing: one stuck replica must not stop the rest."""
    total: int = 256 << 20
    """At twice this, even a client that still moves is cut off."""
    allowance: int = 4 << 20
    """What each user may hold, whatever the total."""


@dataclass(eq=False, slots=True)
class Claim:
    user: str
    connection: Hashable
    size: int
    admit: Callable[[], None] | None = None
    """Set while it waits, and called when it has room."""


def _add(counts: dict[K, int], key: K, amount: int) -> None:
    if count := counts.get(key, 0) + amount:
        counts[key] = count
    else:
        counts.pop(key, None)


class Ledger:
    def __init__(self, limits: Limits) -> None:
        self.held = 0
        self.slow: dict[Claim, float] = {}
        """Those that wait for their clients, and when each last moved."""
        self.waiting: dict[str, dict[Hashable, dict[Claim, None]]] = {}
        """By user and connection, in order."""
        self._limits = limits
        self._users: dict[str, int] = {}
        self._connections: dict[Hashable, int] = {}
        self._waiting_counts: dict[str, int] = {}

    def waiting_of(self, user: str) -> int:
        return self._waiting_counts.get(user, 0)

    def _user_has_room(self, user: str, times: int) -> bool:
        held, limits = self._users.get(user, 0), self._limits
        return held < limits.allowance or (held < times * limits.user and self.held < limits.total)

    def _has_room(self, user: str, connection: Hashable) -> bool:
        held = self._connections.get(connection, 0)
        return held < self._limits.connection and self._user_has_room(user, 1 if held else 2)

    def _charge(self, claim: Claim, amount: int) -> None:
        self.held += amount
        _add(self._users, claim.user, amount)
        _add(self._connections, claim.connection, amount)

    def _is_awaited(self, claim: Claim) -> bool:
        return claim.connection in self.waiting.get(claim.user, ())

    def take(self, claim: Claim) -> bool:
        """False if there is no room, and the claim must `wait`."""
        if self._is_awaited(claim) or not self._has_room(claim.user, claim.connection):
            return False
        self._charge(claim, claim.size)
        return True

    def wait(self, claim: Claim, admit: Callable[[], None]) -> None:
        claim.admit = admit
        self.waiting.setdefault(claim.user, {}).setdefault(claim.connection, {})[claim] = None
        _add(self._waiting_counts, claim.user, 1)

    def resize(self, claim: Claim, size: int) -> None:
        """For bytes that are here already, so it never waits."""
        self._charge(claim, size - claim.size)
        claim.size = size

    def leave(self, claim: Claim) -> None:
        if claim.admit is not None:
            self._stop_waiting(claim)
            claim.size = 0
        self.resize(claim, 0)
        self.slow.pop(claim, None)

    def _stop_waiting(self, claim: Claim) -> None:
        lines = self.waiting[claim.user]
        del lines[claim.connection][claim]
        if not lines[claim.connection]:
            del lines[claim.connection]
        if not lines:
            del self.waiting[claim.user]
        _add(self._waiting_counts, claim.user, -1)
        claim.admit = None

    def admit_waiting(self) -> None:
        """Call it after room was freed."""
        for user, lines in list(self.waiting.items()):
            for connection in list(lines):
                if not self._user_has_room(user, 2):
                    break
                while connection in lines and self._has_room(user, connection):
                    claim = next(iter(lines[connection]))
                    admit = claim.admit
                    self._stop_waiting(claim)
                    self._charge(claim, claim.size)
                    if admit is not None:
                        admit()

    def _is_in_the_way(self, claim: Claim) -> bool:
        limits = self._limits
        return (
            self.held >= limits.total
            or self._users.get(claim.user, 0) >= limits.user
            or (
                self._connections.get(claim.connection, 0) >= limits.connection
                and self._is_awaited(claim)
            )
        )

    def victims(self, now: float) -> Iterator[Claim]:
        """The largest user's first. Each has left the ledger by the time that it is given."""
        limits, users = self._limits, self._users
        for claim, since in sorted(self.slow.items(), key=lambda c: (-users[c[0].user], c[1])):
            overflows = self.held > 2 * limits.total and users[claim.user] > limits.allowance
            if overflows or (now - since >= STALL_SECONDS and self._is_in_the_way(claim)):
                self.leave(claim)
                yield claim
