"""Why a connection failed, in the words of Go's clients, which programs match on."""

import os
import socket
import ssl

_EXPIRED, _OTHER_NAME, _UNTRUSTED = (9, 10), (62, 64), (2, 7, 18, 19, 20, 21)
"""OpenSSL's codes for what is wrong with a certificate."""


class ProxyRefused(OSError):
    """An egress proxy did not reach the server."""


def connection_problem(error: BaseException, host: str, port: int | None) -> str:
    """`error` is the system's or the ssl module's, or has one as its cause."""
    while isinstance(error.__cause__, OSError):
        error = error.__cause__
    if isinstance(error, ProxyRefused):
        return str(error)
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"tls: failed to verify certificate: x509: {_flaw(error, host)}"
    if isinstance(error, ssl.SSLError):
        return f"tls: {(error.reason or 'the handshake failed').lower().replace('_', ' ')}"
    if isinstance(error, socket.gaierror):
        return f"dial tcp: lookup {host}: no such host"
    if isinstance(error, OSError) and error.errno:
        why = os.strerror(error.errno).lower()
        if isinstance(error, ConnectionResetError | BrokenPipeError):
            return f"read: {why}"
        return f"dial tcp {host}:{port or 443}: connect: {why}"
    return "EOF"


def _flaw(error: ssl.SSLCertVerificationError, host: str) -> str:
    if error.verify_code in _EXPIRED:
        return "certificate has expired or is not yet valid"
    if error.verify_code in _OTHER_NAME:
        return f"certificate is valid for other names, not {host}"
    if error.verify_code in _UNTRUSTED:
        return "certificate signed by unknown authority"
    return error.verify_message
