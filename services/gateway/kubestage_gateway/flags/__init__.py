"""The gateway's flags."""

from kubestage.flags.shared import NATS_SERVERS, NATS_TLS

__all__ = ["NATS_SERVERS", "NATS_TLS"]
