"""kube-apiserver's flags that are accepted only with the value that describes this server."""

from kubestage import flags
from kubestage.flags import gates

_PROTOBUF = "application/vnd.kubernetes.protobuf"

FEATURE_GATES = gates.FEATURE_GATES
EMULATED_VERSION = flags.choice("emulated-version", "1.34", ("1.34", "kube=1.34"), "Only 1.34.")
STORAGE_BACKEND = flags.choice("storage-backend", "etcd3", ("etcd3",), "Only etcd3.")
STORAGE_MEDIA_TYPE = flags.choice("storage-media-type", _PROTOBUF, (_PROTOBUF,), "Only protobuf.")
GARBAGE_COLLECTOR = flags.Flag(
    "enable-garbage-collector",
    "true",
    "Only true: deletion always sets the collector's finalizers.",
    flags.choice("", "", ("true",), "").read,
    is_switch=True,
)
