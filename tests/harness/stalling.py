"""Clients that ask and then read nothing, or that stop in the middle of a body."""

import socket
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import urlsplit

from h2.connection import H2Connection

_STREAMS = 100


def dial(server, protocol="http/1.1"):
    """A TLS socket whose kernel takes little on its behalf."""
    url, tls, plain = urlsplit(server.url), server.tls(), socket.socket()
    tls.set_alpn_protocols([protocol])
    plain.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16 << 10)
    plain.settimeout(60)
    plain.connect((url.hostname, url.port))
    return tls.wrap_socket(plain, server_hostname="localhost")


@contextmanager
def unread(server, paths, user="admin"):
    """Asks for each path over HTTP/2, a hundred to a connection."""
    common = [(":method", "GET"), (":scheme", "https"), (":authority", "localhost")]
    with ExitStack() as stack:
        for start in range(0, len(paths), _STREAMS):
            wire, session = stack.enter_context(dial(server, "h2")), H2Connection()
            session.initiate_connection()
            for path in paths[start : start + _STREAMS]:
                fields = [*common, (":path", path), ("authorization", f"Bearer {user}-token")]
                session.send_headers(session.get_next_available_stream_id(), fields, True)
            wire.sendall(session.data_to_send())
        yield


@contextmanager
def unfinished(server, path, count, size, user="admin"):
    """Posts over HTTP/1.1 as much as is taken of all but each body's end. Gives the sockets."""
    head = (
        f"POST {path} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {user}-token\r\n"
        f"content-type: application/json\r\ncontent-length: {size}\r\n\r\n"
    )
    request = head.encode() + b" " * (size - 1)
    with ExitStack() as stack:
        wires = [stack.enter_context(dial(server)) for _ in range(count)]
        for wire in wires:
            wire.settimeout(0.02)
            with suppress(OSError):
                for start in range(0, len(request), 64 << 10):
                    wire.sendall(request[start : start + (64 << 10)])
            wire.settimeout(60)
        yield wires
