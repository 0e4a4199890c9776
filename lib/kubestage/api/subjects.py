"""Whom a certificate or a signing request names, as Go's signers and servers read it.

cryptography's own `Name` will not do: it reads kinds of string that Go passes over, and keeps a
closing NUL that Go drops.
"""

import base64
import re
from typing import Annotated, NamedTuple

from cryptography import exceptions, x509
from cryptography.hazmat import asn1
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.x509.oid import ExtensionOID, NameOID

from kubestage.api import pem
from kubestage.api.urls import parse_url

_EXTENSION_REQUEST = x509.ObjectIdentifier("1.2.840.113549.1.9.14")
_BMP_STRING = b"\x1e"
# By tag: the encoding of each kind of string, and what it may hold.
_STRINGS = {
    b"\x0c": ("utf-8", "(?s).*"),
    b"\x12": ("ascii", "[0-9 ]*"),
    b"\x13": ("ascii", "[-A-Za-z0-9 '()*+,./:=?&]*"),
    b"\x14": ("latin-1", "(?s).*"),
    b"\x16": ("ascii", "(?s).*"),
    _BMP_STRING: ("utf-16-be", "[\0-\ufdcf\ufdf0-\ufffd]*"),
}
_CURVES = ("secp224r1", "secp256r1", "secp384r1", "secp521r1")
_DIGESTS = ("sha256", "sha384", "sha512")
_EMAIL, _DNS_NAME, _URI, _IP_ADDRESS = b"\x81", b"\x82", b"\x86", b"\x87"


class Subject(NamedTuple):
    common_name: str
    organizations: list[str]


@asn1.sequence
class _NamePart:
    type: x509.ObjectIdentifier
    value: asn1.TLV


@asn1.sequence
class _Attribute:
    type: x509.ObjectIdentifier
    values: asn1.SetOf[asn1.TLV]


@asn1.sequence
class _Extension:
    type: x509.ObjectIdentifier
    critical: bool | None
    value: bytes


@asn1.sequence
class _Request:
    version: int
    subject: list[asn1.SetOf[_NamePart]]
    key: asn1.TLV
    attributes: Annotated[list[_Attribute], asn1.Implicit(0)]


def certificate_subject(certificate: x509.Certificate) -> Subject:
    """Raises ValueError. In a certificate, Go refuses a value that it cannot read as a string."""
    name = asn1.decode_der(list[asn1.SetOf[_NamePart]], certificate.subject.public_bytes())
    if any(part.value.tag_bytes not in _STRINGS for group in name for part in group.as_list()):
        raise ValueError("its subject has an unsupported kind of string")
    return _subject(name)


def requested_subject(encoded: str | None) -> Subject:
    """From a CertificateSigningRequest's `spec.request`. Raises ValueError."""
    return _read_request(encoded)[1]


def is_signed_request(encoded: str | None) -> bool:
    try:
        request = _read_request(encoded)[0]
        return _go_can_verify(request) and request.is_signature_valid
    except (ValueError, exceptions.UnsupportedAlgorithm):
        return False


def _go_can_verify(request: x509.CertificateSigningRequest) -> bool:
    key, digest = request.public_key(), request.signature_hash_algorithm
    if digest is None:
        return isinstance(key, ed25519.Ed25519PublicKey)
    is_rsa = isinstance(key, rsa.RSAPublicKey) and key.key_size >= 1024
    is_ecdsa = isinstance(key, ec.EllipticCurvePublicKey) and key.curve.name in _CURVES
    return (is_rsa or is_ecdsa) and digest.name in _DIGESTS


def _read_request(encoded: str | None) -> tuple[x509.CertificateSigningRequest, Subject]:
    blocks = pem.blocks(text := base64.b64decode(encoded or ""))
    # The signer may have been built with another release of Go than kube-apiserver.
    if pem.is_ambiguous(text):
        raise ValueError("a PEM block may not begin inside a header or an END line")
    if not blocks or blocks[0].type != "CERTIFICATE REQUEST":
        raise ValueError("PEM block type must be CERTIFICATE REQUEST")
    try:
        request = x509.load_der_x509_csr(blocks[0].content)
    except x509.InvalidVersion as error:
        raise ValueError(str(error)) from None
    signed = asn1.decode_der(_Request, request.tbs_certrequest_bytes)
    _check_extensions(signed.attributes)
    return request, _subject(signed.subject)


def _subject(name: list[asn1.SetOf[_NamePart]]) -> Subject:
    parts = (part for group in name for part in group.as_list())
    texts = [(part.type, _text(part.value)) for part in parts if part.value.tag_bytes in _STRINGS]
    return Subject(
        dict(texts).get(NameOID.COMMON_NAME, ""),
        [text for kind, text in texts if kind == NameOID.ORGANIZATION_NAME],
    )


def _text(value: asn1.TLV) -> str:
    encoding, allowed = _STRINGS[value.tag_bytes]
    if not re.fullmatch(allowed, text := str(value.data, encoding)):
        raise ValueError("its subject has a character that its kind of string cannot hold")
    return text.removesuffix("\0") if value.tag_bytes == _BMP_STRING else text


def _check_extensions(attributes: list[_Attribute]) -> None:
    lists = (
        listed
        for attribute in attributes
        if attribute.type == _EXTENSION_REQUEST
        for listed in attribute.values.as_list()[:1]
    )
    extensions = [
        extension
        for listed in lists
        for extension in asn1.decode_der(list[_Extension], asn1.encode_der(listed))
    ]
    values = {extension.type: extension.value for extension in extensions}
    if len(values) < len(extensions):
        raise ValueError("it asks for one extension twice")
    if (names := values.get(ExtensionOID.SUBJECT_ALTERNATIVE_NAME)) is not None:
        for name in asn1.decode_der(list[asn1.TLV], names):
            _check_alternative_name(name.tag_bytes, bytes(name.data))


def _check_alternative_name(tag: bytes, name: bytes) -> None:
    if tag in (_EMAIL, _DNS_NAME, _URI) and not name.isascii():
        raise ValueError("an alternative name is not ASCII")
    if tag == _IP_ADDRESS and len(name) not in (4, 16):
        raise ValueError("an alternative name is not an IP address")
    if tag == _URI and (host := parse_url(name.decode()).host) and not all(host.split(".")):
        raise ValueError("an alternative name's host has an empty label")
