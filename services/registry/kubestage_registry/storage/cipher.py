"""Encryption at rest, as storage sees it."""

from typing import Protocol

ENCRYPTED = b"k8s:enc:"


def key_name(stored: bytes) -> str:
    """The provider and key that a stored value names, such as `aesgcm:key1`."""
    if not stored.startswith(ENCRYPTED):
        return "identity"
    _, _, kind, _, name, *_ = [*stored[:200].decode(errors="replace").split(":"), "", ""]
    return f"{kind}:{name}"


class Cipher(Protocol):
    """`collection` is a resource's folder (`secrets`, `example.com/widgets`); `key` is whole."""

    def protects(self, collection: str) -> bool:
        """Whether the resource is configured for encryption, and so is kept off NATS."""

    async def seal(self, collection: str, key: str, data: bytes) -> bytes: ...

    async def open(
        self, collection: str, key: str, stored: bytes, wait: bool = True
    ) -> tuple[bytes, bool]:
        """The data, and whether it is stale: sealed otherwise than it would be now.

        Raises ApiError if it cannot be opened, or without `wait` if a plugin must be asked.
        """
