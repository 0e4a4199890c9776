"""Tells a registry that was started without its keys from one that has met a bad value."""

from kubestage_registry.storage.stores import Stores

DEFINITIONS = "apiextensions.k8s.io/customresourcedefinitions"

# Every cluster has several of each, and serves next to nobody without them.
_NEEDED = ("namespaces", "clusterroles", "clusterrolebindings")


class MissingKeys:
    """Once it has passed it stays so, or one bad write would take every replica out at once."""

    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._passed = False

    def problem(self) -> str | None:
        if self._passed:
            return None
        for name in (DEFINITIONS, *_NEEDED):
            collection = self._stores.of(name).collection(name)
            sealed = collection.flaws.sealed
            if sealed and (name == DEFINITIONS or len(sealed) == len(collection.entries) > 1):
                return f"cannot decrypt {len(sealed)} of {name}, such as {min(sealed)!r}"
        self._passed = all(cache.revision for cache in self._stores.all)
        return None
