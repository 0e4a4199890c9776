"""What the registry publishes so that extension servers can authenticate as the API does."""

from kubestage.flags.shared import (
    CLIENT_CA,
    PROXY_CA,
    PROXY_EXTRA,
    PROXY_GROUPS,
    PROXY_NAMES,
    PROXY_UID,
    PROXY_USER,
)

__all__ = [
    "CLIENT_CA",
    "PROXY_CA",
    "PROXY_EXTRA",
    "PROXY_GROUPS",
    "PROXY_NAMES",
    "PROXY_UID",
    "PROXY_USER",
]
