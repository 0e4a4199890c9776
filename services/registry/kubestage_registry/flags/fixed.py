"""Which kube-apiserver this is, and how it stores and deletes."""

from kubestage import flags
from kubestage.flags import gates

_PROTOBUF = "application/vnd.kubernetes.protobuf"

FEATURE_GATES = gates.FEATURE_GATES
EMULATED_VERSION = flags.choice("emulated-version", "1.34", ("1.34", "kube=1.34"), "Only 1.34.")
STORAGE_BACKEND = flags.choice("storage-backend", "etcd3", ("etcd3",), "Only etcd3.")
STORAGE_MEDIA_TYPE = flags.choice(
    "storage-media-type",
    _PROTOBUF,
    (_PROTOBUF, "application/json"),
    "How built-in kinds are written: as protobuf, or as application/json. Both are always read.",
)
GARBAGE_COLLECTOR = flags.boolean(
    "enable-garbage-collector", True, "Give a deleted object the garbage collector's finalizers."
)
