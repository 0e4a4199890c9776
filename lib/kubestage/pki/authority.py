"""A certificate authority, and what it issues."""

import ipaddress
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from kubestage.pki.files import replace_file

PrivateKey = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey

AUTHORITY_LIFETIME = timedelta(days=3650)
CERTIFICATE_LIFETIME = timedelta(days=365)
# A certificate is valid from a little before it is made, for machines whose clocks lag.
CLOCK_SKEW = timedelta(minutes=5)


class PkiError(ValueError):
    """A key or a certificate cannot be used; the message names the file."""


@dataclass(frozen=True)
class Identity:
    """Whom a certificate names. With `hosts` it can serve too."""

    name: str
    groups: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    client: bool = True

    def subject(self) -> x509.Name:
        groups = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in self.groups]
        return x509.Name([*groups, x509.NameAttribute(NameOID.COMMON_NAME, self.name)])


@dataclass(frozen=True)
class KeyPair:
    certificate: x509.Certificate
    key: PrivateKey

    @classmethod
    def load(cls, stem: Path) -> Self:
        """Read `stem.key`, and its certificate among those in `stem.crt`."""
        certificate_file, key_file = pair_files(stem)
        certificates, key = load_certificates(certificate_file), load_key(key_file)
        for certificate in certificates:
            if certificate.public_key() == key.public_key():
                return cls(certificate, key)
        raise PkiError(f"{key_file} is not the key of {certificate_file}")

    def write(self, stem: Path) -> tuple[Path, Path]:
        """Write `stem.crt` and `stem.key`, and return their paths."""
        certificate_file, key_file = pair_files(stem)
        durable = isinstance(self, Authority)
        replace_file(key_file, self.key_pem, private=True, durable=durable)
        replace_file(certificate_file, self.certificate_pem, durable=durable)
        return certificate_file, key_file

    @property
    def certificate_pem(self) -> bytes:
        return self.certificate.public_bytes(serialization.Encoding.PEM)

    @property
    def key_pem(self) -> bytes:
        return private_pem(self.key)

    @property
    def hosts(self) -> tuple[str, ...]:
        return certificate_hosts(self.certificate)

    @property
    def is_valid_now(self) -> bool:
        certificate = self.certificate
        return (
            certificate.not_valid_before_utc <= datetime.now(UTC) <= certificate.not_valid_after_utc
        )

    @property
    def due_for_renewal(self) -> bool:
        """Whether two thirds of its life have passed, or it was made by a clock that ran ahead."""
        start = self.certificate.not_valid_before_utc + CLOCK_SKEW
        end = self.certificate.not_valid_after_utc
        return not self.is_valid_now or datetime.now(UTC) > end - (end - start) / 3


class Authority(KeyPair):
    @classmethod
    def create(cls, name: str) -> Self:
        key = ec.generate_private_key(ec.SECP256R1())
        subject = Identity(name).subject()
        builder = _builder(subject, subject, key, AUTHORITY_LIFETIME, authority=True)
        return cls(builder.sign(key, hashes.SHA256()), key)

    def redated(self) -> Self:
        """Valid from now, and no shorter. Whatever it has signed, it has still signed."""
        subject = self.certificate.subject
        left = self.certificate.not_valid_after_utc - datetime.now(UTC)
        builder = _builder(
            subject, subject, self.key, max(left, AUTHORITY_LIFETIME), authority=True
        )
        return type(self)(builder.sign(self.key, hashes.SHA256()), self.key)

    def issue(
        self,
        identity: Identity,
        *,
        lifetime: timedelta = CERTIFICATE_LIFETIME,
        key: PrivateKey | None = None,
    ) -> KeyPair:
        key = key or ec.generate_private_key(ec.SECP256R1())
        builder = _builder(
            identity.subject(), self.certificate.subject, key, lifetime, authority=False
        ).add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key()), False
        )
        purposes = [ExtendedKeyUsageOID.CLIENT_AUTH] if identity.client else []
        if identity.hosts:
            purposes.append(ExtendedKeyUsageOID.SERVER_AUTH)
            names = x509.SubjectAlternativeName([_general_name(host) for host in identity.hosts])
            builder = builder.add_extension(names, False)
        builder = builder.add_extension(x509.ExtendedKeyUsage(purposes), False)
        return KeyPair(builder.sign(self.key, hashes.SHA256()), key)

    def signed(self, pair: KeyPair) -> bool:
        try:
            pair.certificate.verify_directly_issued_by(self.certificate)
        except (ValueError, InvalidSignature):
            return False
        return True


def pair_files(stem: Path) -> tuple[Path, Path]:
    return stem.with_name(f"{stem.name}.crt"), stem.with_name(f"{stem.name}.key")


def load_certificates(path: Path) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(path.read_bytes())
    except (OSError, ValueError) as error:
        raise PkiError(f"{path} is not a readable PEM certificate") from error


def bundle_pem(certificates: Iterable[x509.Certificate]) -> bytes:
    return b"".join(each.public_bytes(serialization.Encoding.PEM) for each in certificates)


def public_pem(key: PrivateKey) -> bytes:
    return key.public_key().public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    )


def new_signing_key() -> PrivateKey:
    """For service-account tokens. Not every reader of an issuer's keys knows ECDSA."""
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def load_key(path: Path) -> PrivateKey:
    try:
        key = serialization.load_pem_private_key(
            path.read_bytes(), None, unsafe_skip_rsa_key_validation=True
        )
    except (OSError, ValueError, TypeError) as error:
        raise PkiError(f"{path} is not a readable, unencrypted PEM private key") from error
    if not isinstance(key, PrivateKey):
        raise PkiError(f"{path} is neither an RSA nor an ECDSA key")
    return key


def private_pem(key: PrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )


def certificate_hosts(certificate: x509.Certificate) -> tuple[str, ...]:
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
    except x509.ExtensionNotFound:
        return ()
    return tuple(
        str(name.value) for name in names.value if isinstance(name, x509.DNSName | x509.IPAddress)
    )


def canonical_host(host: str) -> str:
    """A host as `certificate_hosts` will give it back."""
    return str(_general_name(host).value)


def _general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        if not host or not host.isascii():
            raise PkiError(f"{host!r} is neither an IP address nor an ASCII host name") from None
        return x509.DNSName(host)


def _builder(
    subject: x509.Name, issuer: x509.Name, key: PrivateKey, lifetime: timedelta, *, authority: bool
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    usage = x509.KeyUsage(
        digital_signature=True,
        content_commitment=False,
        key_encipherment=isinstance(key, rsa.RSAPrivateKey),
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=authority,
        crl_sign=authority,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        # A negative lifetime gives a certificate that has already expired.
        .not_valid_before(now - CLOCK_SKEW + min(lifetime, timedelta()))
        .not_valid_after(now + lifetime)
        .add_extension(x509.BasicConstraints(ca=authority, path_length=None), True)
        .add_extension(usage, True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
    )
