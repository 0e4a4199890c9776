"""The storage.k8s.io group."""

from kubestage_registry.api import Api
from kubestage_registry.kinds.storage import classes, csi

_GROUP = "storage.k8s.io"


def install(api: Api) -> None:
    api.define(_GROUP, "storageclasses", classes.STORAGE_CLASS)
    api.define(_GROUP, "volumeattributesclasses", classes.VOLUME_ATTRIBUTES_CLASS)
    api.define(_GROUP, "csidrivers", csi.csi_driver(api.context.gates))
    api.define(_GROUP, "csinodes", csi.csi_node(api.context.gates))
    api.define(_GROUP, "csistoragecapacities", csi.CSI_STORAGE_CAPACITY)
    api.define(_GROUP, "volumeattachments", csi.VOLUME_ATTACHMENT)
