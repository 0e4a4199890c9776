"""What callers and servers must agree on. proto/README.md describes it."""

EXCHANGE = "/kubestage.v1.Batch/Exchange"
DOMAIN = ".kubestage.internal"

CONTRACT = ("kubestage-contract", "2")
"""A caller's metadata, by which it asks for an `Outcome` in place of JSON."""
EXPLAIN_KEY = "kubestage-explain"
OUTCOME_KEY = "kubestage-outcome-bin"
TIMING_KEY = "kubestage-timing-bin"
STATUS_KEY = "kubestage-status-bin"
NOTES_KEY = "kubestage-notes-bin"

LARGE = 64 << 10
"""A message of more bytes gives way to smaller ones."""

WINDOW = 256 << 10
"""How far a stream's sender may run ahead of its reader, between stages."""

OPTIONS = (
    ("grpc.max_receive_message_length", 1 << 30),
    # A refusal's Status travels in the trailers, and can list thousands of causes.
    ("grpc.max_metadata_size", 8 << 20),
    ("grpc.absolute_max_metadata_size", 8 << 20),
    # Probing would widen the window, and with it what an unread stream can hold.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", WINDOW),
    ("grpc.enable_channelz", 0),
)
"""For both ends of every connection."""
