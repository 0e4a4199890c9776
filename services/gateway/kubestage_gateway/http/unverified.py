"""Asks clients for a certificate without judging it: that is the authn stage's job.

The `ssl` module can only end the handshake on a certificate that it does not trust, where a
client may have a good token too. So OpenSSL is told directly to accept any chain. The handshake
still proves that the client holds the leaf's key.

Python has no supported way to say that, so the gateway tries a handshake before it relies on it.
"""

import _ssl
import ctypes
import ssl
import sys
from contextlib import suppress
from typing import Any

_ROUND_TRIPS = 3
_Verifier = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
_ACCEPT = _Verifier(lambda store, argument: 1)


def accept_any_chain(context: ssl.SSLContext) -> bool:
    """False if this Python hides its OpenSSL, which then checks chains as usual."""
    context.verify_mode = ssl.CERT_OPTIONAL
    if sys.implementation.name != "cpython":
        return False
    try:
        library = ctypes.CDLL(getattr(_ssl, "__file__", None))
        read_mode, install = (
            library.SSL_CTX_get_verify_mode,
            library.SSL_CTX_set_cert_verify_callback,
        )
    except (OSError, AttributeError):
        return False
    # The SSL_CTX pointer is the first field after the object's header.
    pointer = ctypes.c_void_p.from_address(id(context) + object.__basicsize__)
    if read_mode(pointer) != 1:
        return False
    install.restype = None
    install(pointer, _ACCEPT, None)
    return True


def client_chain(session: Any) -> list[bytes]:
    """As DER, with the leaf first."""
    if sys.version_info >= (3, 13):
        # This method raises AttributeError for a client that sent no certificate.
        return list(session.get_unverified_chain()) if session.getpeercert(True) else []
    # The same method, from before it was made public.
    chain = filter(None, session._sslobj.get_unverified_chain() or ())
    return [ssl.PEM_cert_to_DER_cert(certificate.public_bytes()) for certificate in chain]


def lets_in(server: ssl.SSLContext, client: ssl.SSLContext) -> bool:
    """Whether a handshake between the two, in memory, leaves the server with the client's chain."""
    there, back = ssl.MemoryBIO(), ssl.MemoryBIO()
    calling, serving = client.wrap_bio(back, there), server.wrap_bio(there, back, server_side=True)
    try:
        for side in (calling, serving) * _ROUND_TRIPS:
            with suppress(ssl.SSLWantReadError):
                side.do_handshake()
        return bool(client_chain(serving))
    except (ssl.SSLError, AttributeError):
        return False
