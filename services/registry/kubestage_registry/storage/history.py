"""Tells a store from every other, and from copies of itself.

A copy holds whatever its original did, so no lasting value can do that. Instead a registry gives
the store a new, random identity whenever it begins to follow it, and all replicas learn of that
at the same revision. A revision means something only together with an identity.
"""

import hashlib
import secrets
from collections import deque
from collections.abc import Sequence

from kubestage_registry.storage.backend import OWN_KEYS, Backend, Overtaken, Record

IDENTITY_KEY = OWN_KEYS + "identity"
"""Under the etcd prefix, so that it arrives in order with the objects."""

_FORMER_IDENTITIES = 256
_RECENT_EVENTS = 32


async def renew_identity(backend: Backend, key: str) -> int:
    """Returns the revision at which the new one begins."""
    expected = 0
    while True:
        try:
            return await backend.commit(key, secrets.token_hex(16).encode(), expected)
        except Overtaken as race:
            expected = race.current.revision if race.current else 0


class History:
    """What a cache has seen for itself since its snapshot. No I/O."""

    def __init__(self) -> None:
        self.identity = secrets.token_hex(16)
        """Until the store's is learnt, one that nobody else has."""
        self.recent: deque[Record] = deque(maxlen=_RECENT_EVENTS)
        self._ended_at: dict[str, int] = {}

    def rename(self, record: Record) -> None:
        if record.value is None:
            return
        self._ended_at[self.identity] = record.revision
        if len(self._ended_at) > _FORMER_IDENTITIES:
            del self._ended_at[next(iter(self._ended_at))]
        # Hashed, so that it is fit for a subject, and a value copied to another key is another.
        named = b"%b %d %b" % (record.key.encode(), record.revision, record.value)
        self.identity = hashlib.blake2b(named, digest_size=16).hexdigest()

    def holds(self, identity: str, revision: int) -> bool:
        """Whether what somebody saw up to that revision, under that identity, happened here."""
        return identity == self.identity or revision < self._ended_at.get(identity, 0)


def repeats(replayed: Sequence[Record], known: Sequence[Record]) -> bool:
    """Whether a store, asked again from the revision of the first known event, says the same."""
    return bool(known) and list(replayed[-len(known) :]) == list(known)
