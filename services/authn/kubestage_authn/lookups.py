"""The objects that tokens depend on.

Pods, nodes and Secrets are read when a token names them, and not mirrored: that would send this
stage every pod's change and every Secret's value.
"""

import base64
from collections.abc import Callable

from kubestage.api.objects import GroupVersionResource, Object
from kubestage.client import RegistryClient
from kubestage.expiring import Expiring

# So that a revoked token ends within a second.
_REMEMBER = 0.75


def core(plural: str) -> GroupVersionResource:
    return GroupVersionResource("", "v1", plural)


def secret_text(secret: Object, key: str) -> str:
    return base64.b64decode((secret.get("data") or {}).get(key) or "").decode(errors="replace")


class Lookups:
    def __init__(self, registry: RegistryClient) -> None:
        self._registry = registry
        self._recent: Expiring[tuple[str, str, str], Object] = Expiring(1024)

    async def find(
        self, plural: str, namespace: str, name: str, fits: Callable[[Object], bool]
    ) -> Object | None:
        """The object, if it exists and fits. A remembered copy never causes a refusal."""
        key = (plural, namespace, name)
        if (found := self._recent.get(key)) is not None and fits(found):
            return found
        if (found := await self._registry.get(core(plural), name, namespace)) is None:
            return None
        self._recent.put(key, found, _REMEMBER)
        return found if fits(found) else None
