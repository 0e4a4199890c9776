"""PEM's blocks read back from what we would write, and a subject is read or is a ValueError."""

import base64
from contextlib import suppress

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding

from kubestage.api import pem, subjects

COVERED = ("kubestage.api",)
WORDS = ("-----BEGIN ", "\n-----END ", "-----\n", "a: b\n", "\r\n", "==", b"\x1e", b"\x13", b"\x86")


def seeds():
    names = [x509.DNSName("a.example"), x509.UniformResourceIdentifier("https://a.example/b")]
    request = (
        x509.CertificateSigningRequestBuilder()
        .subject_name(x509.Name.from_rfc4514_string("CN=a,O=b"))
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .sign(Ed25519PrivateKey.from_private_bytes(bytes(32)), None)
    )
    yield from map(request.public_bytes, (Encoding.DER, Encoding.PEM))
    yield b"text\n" + _written("A", b"a") + _written("B", b"")


def _written(label, content):
    body = base64.encodebytes(content).decode()
    return f"-----BEGIN {label}-----\n{body}-----END {label}-----\n".encode()


def check(data):
    """The input is taken as PEM, and also as what a block holds."""
    wrapped = _written("CERTIFICATE REQUEST", data)
    assert pem.blocks(wrapped) == [pem.Block("CERTIFICATE REQUEST", False, data)]
    with suppress(ValueError):
        pem.certificates(data)
    for encoded in map(base64.b64encode, (data, wrapped)):
        try:
            subjects.requested_subject(encoded)
        except ValueError:
            assert not subjects.is_signed_request(encoded)
        else:
            subjects.is_signed_request(encoded)
