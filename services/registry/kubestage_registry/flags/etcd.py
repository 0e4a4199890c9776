"""Where objects are stored."""

from kubestage import flags

ETCD_SERVERS = flags.texts("etcd-servers", (), "The members of etcd, as URLs.")
ETCD_PREFIX = flags.text("etcd-prefix", "/registry", "What every key in etcd starts with.")
ETCD_OVERRIDES = flags.texts(
    "etcd-servers-overrides", (), "Another etcd for a built-in resource: GROUP/RESOURCE#URL;URL."
)
ETCD_CAFILE = flags.text("etcd-cafile", "", "The authority that signed etcd's certificates.")
ETCD_CERTFILE = flags.text("etcd-certfile", "", "The client certificate to show etcd.")
ETCD_KEYFILE = flags.text("etcd-keyfile", "", "That certificate's key.")
COMPACTION_INTERVAL = flags.duration(
    "etcd-compaction-interval", 300.0, "How often to drop etcd's history. 0 never does."
)
