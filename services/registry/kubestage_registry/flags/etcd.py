"""Where objects are stored."""

import posixpath

from kubestage import flags

ETCD_SERVERS = flags.texts("etcd-servers", (), "The members of etcd, as URLs.")
ETCD_PREFIX = flags.text("etcd-prefix", "/registry", "What every key in etcd starts with.")
ETCD_OVERRIDES = flags.texts(
    "etcd-servers-overrides", (), "Another etcd for a built-in resource: GROUP/RESOURCE#URL;URL."
)
ETCD_CAFILE = flags.text("etcd-cafile", "", "The authority that signed etcd's certificates.")
ETCD_CERTFILE = flags.text("etcd-certfile", "", "The client certificate to show etcd.")
ETCD_KEYFILE = flags.text("etcd-keyfile", "", "That certificate's key.")
SQLITE_FILE = flags.text(
    "sqlite-file", "", "A file to keep objects in, in place of etcd. Only one registry can use it."
)
COMPACTION_INTERVAL = flags.duration(
    "etcd-compaction-interval", 300.0, "How often to drop etcd's history. 0 never does."
)
SIZE_INTERVAL = flags.duration(
    "etcd-db-metric-poll-interval",
    30.0,
    "How often to ask for the size of etcd's file. 0 never does.",
)


def key_prefix(settings: flags.Settings) -> str:
    return posixpath.normpath("/" + settings[ETCD_PREFIX].strip("/"))
