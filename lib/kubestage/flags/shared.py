"""Flags that several stages take. A stage takes one by listing it in its own `FLAGS`."""

from kubestage import flags

NATS_SERVERS = flags.texts(
    "nats-servers", (), "NATS URLs. With none, gateways stream watch events from the registry."
)
NATS_TLS = flags.boolean(
    "nats-tls", False, "Use mutual TLS to NATS, with this stage's own certificate and authority."
)

CLIENT_CA = flags.text(
    "client-ca-file", "", "The authorities whose client certificates name a user."
)
PROXY_CA = flags.text(
    "requestheader-client-ca-file", "", "The authorities that sign front proxies' certificates."
)
PROXY_NAMES = flags.texts(
    "requestheader-allowed-names", (), "The common names that a front proxy may have; or any."
)
PROXY_USER = flags.texts("requestheader-username-headers", (), "Headers that name the user.")
PROXY_UID = flags.texts("requestheader-uid-headers", (), "Headers that give the user's uid.")
PROXY_GROUPS = flags.texts("requestheader-group-headers", (), "Headers that name groups.")
PROXY_EXTRA = flags.texts(
    "requestheader-extra-headers-prefix", (), "Prefixes of headers that give extra values."
)

EGRESS_FILE = flags.text(
    "egress-selector-config-file",
    "",
    "The proxies through which to reach the cluster and webhooks.",
)
