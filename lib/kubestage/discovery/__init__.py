"""The documents under `/api` and `/apis` that tell clients what is served."""

from kubestage.discovery.documents import Discovery
from kubestage.discovery.versions import (
    GroupVersion,
    extension_version,
    local_versions,
    version_rank,
)

__all__ = ["Discovery", "GroupVersion", "extension_version", "local_versions", "version_rank"]
