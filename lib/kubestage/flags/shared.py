"""Flags that several stages take. A stage takes one by importing it into its own `flags`."""

from kubestage import flags

NATS_SERVERS = flags.texts(
    "nats-servers", (), "NATS URLs. With none, gateways stream watch events from the registry."
)
NATS_TLS = flags.boolean(
    "nats-tls", False, "Use mutual TLS to NATS, with this stage's own certificate and authority."
)
