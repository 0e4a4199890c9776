"""What gRPC clients and servers must agree on."""

from pathlib import Path
from typing import NamedTuple

from kubestage.flags import FlagError

EXCHANGE = "/kubestage.v1.Batch/Exchange"
DOMAIN = ".kubestage.internal"

STATUS_KEY = "kubestage-status-bin"
NOTES_KEY = "kubestage-notes-bin"
EXPLAIN_KEY = "kubestage-explain"

BATCH_BYTES = 4 << 20
"""A batch is closed once it passes this size."""

OPTIONS = [
    # A deletecollection answers with every object that it deleted, in one message.
    ("grpc.max_send_message_length", -1),
    ("grpc.max_receive_message_length", 1 << 30),
    ("grpc.max_metadata_size", 8 << 20),
    ("grpc.absolute_max_metadata_size", 8 << 20),
    # A peer that is paused or cut off closes nothing, so only a ping notices it.
    ("grpc.keepalive_time_ms", 2000),
    ("grpc.keepalive_timeout_ms", 4000),
    ("grpc.http2.ping_timeout_ms", 4000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 500),
    ("grpc.http2.max_ping_strikes", 0),
]

CLIENT_OPTIONS = [
    *OPTIONS,
    ("grpc.enable_retries", 0),
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),
]


class Keys(NamedTuple):
    authority: bytes
    certificate: bytes
    key: bytes


def read_keys(folder: Path) -> Keys:
    try:
        return Keys(*((folder / name).read_bytes() for name in ("ca.crt", "tls.crt", "tls.key")))
    except OSError as error:
        raise FlagError(f"--stage-cert-dir: {error.filename}: {error.strerror}") from None
