"""What gRPC clients and servers must agree on."""

from base64 import b64decode, b64encode
from collections.abc import Mapping
from enum import IntEnum

from kubestage.http2 import Fields

EXCHANGE = "/kubestage.v1.Batch/Exchange"
DOMAIN = ".kubestage.internal"

STATUS_KEY = b"kubestage-status-bin"
NOTES_KEY = b"kubestage-notes-bin"
EXPLAIN_KEY = b"kubestage-explain"


class Status(IntEnum):
    OK = 0
    UNKNOWN = 2
    INVALID_ARGUMENT = 3
    DEADLINE_EXCEEDED = 4
    NOT_FOUND = 5
    PERMISSION_DENIED = 7
    UNIMPLEMENTED = 12
    UNAVAILABLE = 14
    UNAUTHENTICATED = 16


def binary(key: bytes, value: bytes) -> Fields:
    """Metadata that holds any bytes, or none if there are none."""
    return [(key, b64encode(value))] if value else []


def read_binary(metadata: Mapping[bytes, bytes], key: bytes) -> bytes:
    return b64decode(metadata.get(key, b"") + b"==")
