"""Chooses the provider that seals or opens each stored value."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from kubestage.api.errors import internal
from kubestage_registry.storage.cipher import ENCRYPTED, key_name
from kubestage_registry.storage.folders import resource_in

__all__ = ["ENCRYPTED", "IDENTITY", "Identity", "Keyring", "Provider", "Rules", "Unreadable"]


class Unreadable(Exception):
    """A provider cannot open a value that has its prefix. Says why, without quoting the value."""


class Provider(Protocol):
    """`key` is the value's key in etcd, to which some providers bind it."""

    prefix: bytes

    async def seal(self, key: bytes, data: bytes) -> bytes: ...

    async def open(self, key: bytes, sealed: bytes, wait: bool = True) -> tuple[bytes, bool]:
        """The data, and whether this provider has a newer key by now.

        Without `wait`, one that must send for its key does so, and raises a 503 meanwhile.
        """


class Identity:
    prefix = b""

    async def seal(self, key: bytes, data: bytes) -> bytes:
        return data

    async def open(self, key: bytes, sealed: bytes, wait: bool = True) -> tuple[bytes, bool]:
        return sealed, False


IDENTITY = Identity()

Rules = Mapping[tuple[str, str], Sequence[Provider]]
"""Providers by group and resource, either of which may be `*`. The first one seals."""


def _rule_names(collection: str) -> tuple[tuple[str, str], ...]:
    """Narrowest first. Records that are no resource stay plain."""
    name = resource_in(collection)
    return (name, (name[0], "*"), ("*", "*")) if name else ()


class Keyring:
    """The `Cipher`. Until it is given rules, it encrypts nothing."""

    def __init__(self) -> None:
        self.use({})

    def use(self, rules: Rules) -> None:
        self._rules = rules
        self._chosen: dict[str, Sequence[Provider]] = {}

    def _providers(self, collection: str) -> Sequence[Provider]:
        if not self._rules:
            return (IDENTITY,)
        if collection not in self._chosen:
            matches = map(self._rules.get, _rule_names(collection))
            self._chosen[collection] = next(filter(None, matches), (IDENTITY,))
        return self._chosen[collection]

    def describe(self) -> list[str]:
        return [
            f"{resource}.{group}: {', '.join(key_name(each.prefix) for each in providers)}"
            for (group, resource), providers in self._rules.items()
        ]

    def protects(self, collection: str) -> bool:
        return any(provider.prefix for provider in self._providers(collection))

    async def seal(self, collection: str, key: str, data: bytes) -> bytes:
        provider = self._providers(collection)[0]
        return provider.prefix + await provider.seal(key.encode(), data)

    async def open(
        self, collection: str, key: str, stored: bytes, wait: bool = True
    ) -> tuple[bytes, bool]:
        encrypted, why = stored.startswith(ENCRYPTED), ""
        for index, provider in enumerate(self._providers(collection)):
            if encrypted == bool(provider.prefix) and stored.startswith(provider.prefix):
                sealed = stored[len(provider.prefix) :]
                try:
                    data, outdated = await provider.open(key.encode(), sealed, wait)
                except Unreadable as error:
                    # Two keys may share a name.
                    why = f"{_sealer(stored)} {error}"
                else:
                    return data, outdated or index > 0
        if not encrypted:
            why = "it is not encrypted, and identity is not among its providers"
        why = why or f"{_sealer(stored)} is not in --encryption-provider-config"
        raise internal(f"cannot decrypt {key}: {why}")


def _sealer(stored: bytes) -> str:
    kind, _, name = key_name(stored).partition(":")
    return f"the {kind} key {name!r}"
