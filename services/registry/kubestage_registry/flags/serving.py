"""What is served, and how changes reach the gateways."""

from kubestage import flags
from kubestage.flags.shared import NATS_SERVERS, NATS_TLS

__all__ = ["NATS_SERVERS", "NATS_TLS"]

RUNTIME_CONFIG = flags.pairs(
    "runtime-config", "Turns built-in APIs on or off: GROUP/VERSION=true, api/beta=true and so on."
)
MIN_REQUEST_TIMEOUT = flags.integer(
    "min-request-timeout", 1800, "A watch with no timeout ends after one to two times this, in s."
)
WATCH_CACHE = flags.boolean(
    "watch-cache", True, "With false, a watch from before the cache's history is read from etcd."
)
