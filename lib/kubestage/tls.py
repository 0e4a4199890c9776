"""TLS contexts for all but grpcio and the gateway. A client trusts what Go's clients trust."""

import ssl
import tempfile
from pathlib import Path


def client_context(
    authorities: bytes | None,
    identity: bytes | tuple[Path, Path] = b"",
    *,
    verify: bool = True,
) -> ssl.SSLContext:
    """`authorities` is PEM, or None for the system's. `identity` is a certificate and its key, as
    PEM or as two files. Raises ValueError for either, saying which."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # A chain may end at an intermediate authority, and a host's name must be an alternative name.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.hostname_checks_common_name = False
    if not verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if authorities is not None:
        try:
            # What is not ASCII lies outside the blocks, in a comment or a byte order mark.
            context.load_verify_locations(cadata=authorities.decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError):
            raise ValueError("the CA bundle holds no PEM certificate") from None
    elif verify:
        context.load_default_certs()
    if isinstance(identity, tuple):
        _show(context, *identity)
    elif identity:
        _show_pem(context, identity)
    return context


def server_context(identity: bytes) -> ssl.SSLContext:
    """`identity` is a certificate and its key, as PEM."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    _show_pem(context, identity)
    return context


def _show_pem(context: ssl.SSLContext, identity: bytes) -> None:
    # The ssl module reads keys only from files. This one is private, and gone at once.
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(identity)
        _show(context, Path(file.name))


def _show(context: ssl.SSLContext, certificate: Path, key: Path | None = None) -> None:
    try:
        context.load_cert_chain(certificate, key, password="")
    except ssl.SSLError:
        raise ValueError("the client certificate and key are not a PEM pair") from None
