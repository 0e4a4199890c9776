"""Client certificates.

The chain is checked here because cryptography's verifier keeps to the web's profile. It refuses
the version 1 certificates that `openssl x509 -req` makes, and Ed25519, which clusters do use.
"""

import hashlib
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple, TypeVar

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from kubestage import configfile
from kubestage.expiring import Expiring
from kubestage_authn.callers import CREDENTIAL_ID, Caller, Refused, authenticated

E = TypeVar("E", bound=x509.ExtensionType)

_UID = x509.ObjectIdentifier("1.3.6.1.4.1.57683.2")
_FOR_CLIENTS = {ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.ANY_EXTENDED_KEY_USAGE}
_LONGEST_CHAIN = 10
_MOST_SIGNATURE_CHECKS = 100
_REMEMBER_REFUSAL = 1.0
_UNREADABLE = (ValueError, x509.InvalidVersion, x509.DuplicateExtension, UnsupportedAlgorithm)


class _Outcome(NamedTuple):
    caller: Caller | None
    problem: str = ""


class Authorities:
    """A CA bundle, and what it has said of the chains that it has seen."""

    def __init__(self, path: str) -> None:
        try:
            self._roots = x509.load_pem_x509_certificates(configfile.read_text(path).encode())
        except _UNREADABLE:
            raise configfile.ConfigError(path, "the file holds no PEM certificate") from None
        self._seen: Expiring[tuple[bytes, ...], _Outcome] = Expiring()

    def verify(self, chain: tuple[bytes, ...]) -> Caller:
        """Whom the chain's first certificate names."""
        if (outcome := self._seen.get(chain)) is None:
            outcome, seconds = self._judge(chain)
            self._seen.put(chain, outcome, seconds)
        if outcome.caller is None:
            raise Refused(outcome.problem)
        return outcome.caller

    def _judge(self, chain: tuple[bytes, ...]) -> tuple[_Outcome, float]:
        now = datetime.now(UTC)
        try:
            leaf, *offered = map(x509.load_der_x509_certificate, chain[:_LONGEST_CHAIN])
            if not _usable(leaf, now):
                raise Refused("the certificate has expired, is not valid yet or is not a client's")
            checks = iter(range(_MOST_SIGNATURE_CHECKS))
            if not (path := self._complete([leaf], offered, now, checks)):
                raise Refused("the certificate is not signed by a known authority")
            until = min(each.not_valid_after_utc for each in path)
            return _Outcome(_holder(leaf, chain[0])), min((until - now).total_seconds(), 3600)
        except Refused as refusal:
            return _Outcome(None, str(refusal)), _REMEMBER_REFUSAL
        except (*_UNREADABLE, x509.UnsupportedGeneralNameType):
            return _Outcome(None, "the certificate is malformed"), _REMEMBER_REFUSAL

    def _complete(
        self,
        path: list[x509.Certificate],
        offered: Sequence[x509.Certificate],
        now: datetime,
        checks: Iterator[int],
    ) -> list[x509.Certificate] | None:
        if path[-1] in self._roots:
            return path
        for issuer in (*self._roots, *offered):
            if issuer in path or issuer.subject != path[-1].issuer:
                continue
            if next(checks, None) is None:
                return None
            sound = _usable(issuer, now) and _may_sign(issuer, path, issuer in self._roots)
            if sound and (whole := self._complete([*path, issuer], offered, now, checks)):
                return whole
        return None


def _extension(certificate: x509.Certificate, kind: type[E]) -> E | None:
    try:
        return certificate.extensions.get_extension_for_class(kind).value
    except x509.ExtensionNotFound:
        return None


def _usable(certificate: x509.Certificate, now: datetime) -> bool:
    purposes = _extension(certificate, x509.ExtendedKeyUsage)
    return (
        certificate.not_valid_before_utc <= now <= certificate.not_valid_after_utc
        and (purposes is None or not _FOR_CLIENTS.isdisjoint(purposes))
        and not any(
            each.critical and isinstance(each.value, x509.UnrecognizedExtension)
            for each in certificate.extensions
        )
    )


def _may_sign(issuer: x509.Certificate, path: list[x509.Certificate], is_root: bool) -> bool:
    limits, usage = _extension(issuer, x509.BasicConstraints), _extension(issuer, x509.KeyUsage)
    if limits is None:
        if not (is_root and issuer.version is x509.Version.v1):
            return False
    elif not limits.ca or (limits.path_length is not None and len(path) - 1 > limits.path_length):
        return False
    if usage is not None and not usage.key_cert_sign:
        return False
    # Name constraints bind only alternative names. They are not evaluated, so none may be there.
    if _extension(issuer, x509.NameConstraints) is not None and any(
        _extension(each, x509.SubjectAlternativeName) for each in path
    ):
        return False
    if isinstance(path[-1].signature_hash_algorithm, hashes.SHA1 | hashes.MD5):
        return False
    try:
        path[-1].verify_directly_issued_by(issuer)
    except (ValueError, TypeError, InvalidSignature):
        return False
    return True


def _holder(leaf: x509.Certificate, der: bytes) -> Caller:
    def values(oid: x509.ObjectIdentifier) -> list[str]:
        return [str(each.value) for each in leaf.subject.get_attributes_for_oid(oid)]

    uids = values(_UID)
    if len(uids) > 1 or uids == [""]:
        raise Refused("the certificate's uid is empty or given twice")
    name = "".join(values(NameOID.COMMON_NAME)[-1:])
    extra = {CREDENTIAL_ID: [f"X509SHA256={hashlib.sha256(der).hexdigest()}"]}
    user = authenticated(name, "".join(uids), values(NameOID.ORGANIZATION_NAME), extra)
    return Caller(user, "client certificate")
