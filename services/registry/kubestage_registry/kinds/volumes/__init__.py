"""PersistentVolumes, their claims, and the volumes that pods declare."""

from typing import TYPE_CHECKING

from kubestage_registry.kinds.volumes import claims, persistent

if TYPE_CHECKING:
    from kubestage_registry.api import Api


def install(api: "Api") -> None:
    api.define("", "persistentvolumes", persistent.STRATEGY)
    api.define("", "persistentvolumeclaims", claims.STRATEGY)
