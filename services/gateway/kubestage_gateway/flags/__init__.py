"""The gateway's flags."""

from kubestage.flags.shared import CLIENT_CA, NATS_SERVERS, NATS_TLS

__all__ = ["CLIENT_CA", "NATS_SERVERS", "NATS_TLS"]
