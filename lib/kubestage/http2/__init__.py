"""HTTP/2 on an asyncio transport, for a server or a client.

The libraries at hand do not serve: zttp ends a connection at its 4,096th request and has a fixed
64 KiB window, and h2 takes longer over a request than all six stages together.
"""

from kubestage.http2.compression import Fields
from kubestage.http2.frames import Code
from kubestage.http2.heads import RequestHead, request_head
from kubestage.http2.machine import Machine
from kubestage.http2.session import Limits, Session
from kubestage.http2.stream import Receiver, Stream

__all__ = [
    "Code",
    "Fields",
    "Limits",
    "Machine",
    "Receiver",
    "RequestHead",
    "Session",
    "Stream",
    "request_head",
]
