"""The tokens with which new nodes join, kept as Secrets in kube-system."""

import hmac
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from kubestage.api.objects import Object
from kubestage_authn.callers import Caller, authenticated
from kubestage_authn.lookups import Lookups, secret_text

_TOKEN = re.compile(r"([a-z0-9]{6})\.([a-z0-9]{16})")
_EXTRA_GROUP = re.compile(r"system:bootstrappers:[a-z0-9:-]{0,255}[a-z0-9]")


def _extra_groups(secret: Object) -> list[str]:
    listed = secret_text(secret, "auth-extra-groups")
    return listed.split(",") if listed else []


def _expired(expiration: str) -> bool:
    try:
        return bool(expiration) and datetime.fromisoformat(expiration) < datetime.now(UTC)
    except (ValueError, TypeError):
        return True


@dataclass(frozen=True)
class BootstrapTokens:
    lookups: Lookups

    async def __call__(self, token: str, audiences: Sequence[str]) -> Caller | None:
        if (parts := _TOKEN.fullmatch(token)) is None:
            return None
        name, password = parts.groups()

        def fits(secret: Object) -> bool:
            return (
                secret.get("type") == "bootstrap.kubernetes.io/token"
                and not secret["metadata"].get("deletionTimestamp")
                and hmac.compare_digest(
                    secret_text(secret, "token-secret").encode(), password.encode()
                )
                and secret_text(secret, "token-id") == name
                and secret_text(secret, "usage-bootstrap-authentication") == "true"
                and not _expired(secret_text(secret, "expiration"))
                and all(map(_EXTRA_GROUP.fullmatch, _extra_groups(secret)))
            )

        secret = await self.lookups.find("secrets", "kube-system", f"bootstrap-token-{name}", fits)
        if secret is None:
            return None
        groups = sorted({"system:bootstrappers", *_extra_groups(secret)})
        return Caller(authenticated(f"system:bootstrap:{name}", "", groups), "bootstrap token")
