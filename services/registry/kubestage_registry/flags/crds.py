"""How conversion webhooks are reached."""

from kubestage import flags

AGGREGATOR_ROUTING = flags.boolean(
    "enable-aggregator-routing", False, "Reach a Service at its endpoints, not at its cluster IP."
)
