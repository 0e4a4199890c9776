"""One certificate of a chain: whether Go would read it, and what it may be used for."""

from datetime import datetime
from typing import TypeVar

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat import asn1
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, ExtensionOID, PublicKeyAlgorithmOID

from kubestage.api.subjects import certificate_subject
from kubestage_authn.chains import syntax

E = TypeVar("E", bound=x509.ExtensionType)

UNREADABLE = (
    ValueError,
    TypeError,
    UnsupportedAlgorithm,
    x509.DuplicateExtension,
    x509.InvalidVersion,
    x509.UnsupportedGeneralNameType,
)

_FOR_CLIENTS = {ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.ANY_EXTENDED_KEY_USAGE}
_MAY_BE_CRITICAL = {
    ExtensionOID.BASIC_CONSTRAINTS,
    ExtensionOID.CERTIFICATE_POLICIES,
    ExtensionOID.CRL_DISTRIBUTION_POINTS,
    ExtensionOID.EXTENDED_KEY_USAGE,
    ExtensionOID.INHIBIT_ANY_POLICY,
    ExtensionOID.KEY_USAGE,
    ExtensionOID.POLICY_CONSTRAINTS,
    ExtensionOID.POLICY_MAPPINGS,
}
_NEVER_CRITICAL = {
    ExtensionOID.AUTHORITY_INFORMATION_ACCESS,
    ExtensionOID.AUTHORITY_KEY_IDENTIFIER,
    ExtensionOID.SUBJECT_KEY_IDENTIFIER,
}
_CURVES = (ec.SECP224R1, ec.SECP256R1, ec.SECP384R1, ec.SECP521R1)
_DIGESTS = (hashes.SHA256, hashes.SHA384, hashes.SHA512)
_SMALLEST_RSA, _LARGEST_RSA = 1024, 8192


@asn1.sequence
class PolicyMapping:
    issuers: x509.ObjectIdentifier
    subjects: x509.ObjectIdentifier


class Certificate:
    def __init__(self, parsed: x509.Certificate) -> None:
        """Raises one of UNREADABLE."""
        self.parsed = parsed
        self.der = parsed.public_bytes(Encoding.DER)
        self.subject, self.issuer = parsed.subject.public_bytes(), parsed.issuer.public_bytes()
        self.holder = certificate_subject(parsed)
        self._is_v1 = parsed.version is x509.Version.v1
        self._extensions = {} if self._is_v1 else {each.oid: each for each in parsed.extensions}
        self.alternative_names = list(self.extension(x509.SubjectAlternativeName) or ())
        self.policies = [
            e.policy_identifier for e in self.extension(x509.CertificatePolicies) or ()
        ]
        self.mappings: list[PolicyMapping] = []
        if mapped := self._extensions.get(ExtensionOID.POLICY_MAPPINGS):
            self.mappings = asn1.decode_der(list[PolicyMapping], mapped.value.public_bytes())
        self._key = _public_key(parsed)
        if not self._is_well_formed():
            raise ValueError("kube-apiserver would not read this certificate")

    def extension(self, kind: type[E]) -> E | None:
        found = self._extensions.get(kind.oid)
        return found.value if found is not None else None

    def is_same_party(self, other: "Certificate") -> bool:
        """A path holds each party once, however often it has been certified."""
        return all(
            getattr(self, part) == getattr(other, part)
            for part in ("subject", "_key", "alternative_names")
        )

    def is_usable(self, now: datetime) -> bool:
        purposes = self.extension(x509.ExtendedKeyUsage)
        return (
            self.parsed.not_valid_before_utc <= now <= self.parsed.not_valid_after_utc
            and (purposes is None or not _FOR_CLIENTS.isdisjoint(purposes))
            and all(_is_evaluated(e.value) for e in self._extensions.values() if e.critical)
        )

    @property
    def has_supported_key(self) -> bool:
        if isinstance(self._key, rsa.RSAPublicKey):
            return self._key.key_size >= _SMALLEST_RSA
        return self._key is not None

    def may_issue(self, intermediates: int, is_root: bool) -> bool:
        """With this many authorities between it and the leaf."""
        limits, usage = self.extension(x509.BasicConstraints), self.extension(x509.KeyUsage)
        if usage is not None and not usage.key_cert_sign:
            return False
        if limits is None:
            return is_root and self._is_v1
        return limits.ca and (limits.path_length is None or intermediates <= limits.path_length)

    def has_signed(self, other: "Certificate") -> bool:
        try:
            if not (self.has_supported_key and _has_supported_signature(other.parsed)):
                return False
            other.parsed.verify_directly_issued_by(self.parsed)
        except (*UNREADABLE, InvalidSignature):
            return False
        return True

    def _is_well_formed(self) -> bool:
        points = self.extension(x509.CRLDistributionPoints) or ()
        return (
            self.parsed.serial_number >= 0
            and not any(e.critical and e.oid in _NEVER_CRITICAL for e in self._extensions.values())
            and len(set(self.policies)) == len(self.policies)
            and not any(point.relative_name for point in points)
            and all(map(syntax.is_alternative_name, self.alternative_names))
            and all(map(syntax.is_constraint, _subtrees(self.extension(x509.NameConstraints))))
        )


def _subtrees(constraints: x509.NameConstraints | None) -> list[x509.GeneralName]:
    if constraints is None:
        return []
    return [*(constraints.permitted_subtrees or ()), *(constraints.excluded_subtrees or ())]


def _is_evaluated(extension: x509.ExtensionType) -> bool:
    if isinstance(extension, x509.NameConstraints):
        return all(isinstance(name, syntax.KINDS) for name in _subtrees(extension))
    if isinstance(extension, x509.SubjectAlternativeName):
        return any(isinstance(name, syntax.KINDS) for name in extension)
    return extension.oid in _MAY_BE_CRITICAL


def _public_key(
    parsed: x509.Certificate,
) -> rsa.RSAPublicKey | ec.EllipticCurvePublicKey | ed25519.Ed25519PublicKey | None:
    """None for a kind that Go cannot use. Raises ValueError for one that it cannot read."""
    key = parsed.public_key()
    if parsed.public_key_algorithm_oid == PublicKeyAlgorithmOID.RSASSA_PSS or not isinstance(
        key, rsa.RSAPublicKey | ec.EllipticCurvePublicKey | ed25519.Ed25519PublicKey
    ):
        return None
    # Not a compressed point, nor a curve that is given by its parameters.
    usual_form = key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    if (
        usual_form not in parsed.tbs_certificate_bytes
        or (isinstance(key, ec.EllipticCurvePublicKey) and not isinstance(key.curve, _CURVES))
        or (isinstance(key, rsa.RSAPublicKey) and key.key_size > _LARGEST_RSA)
    ):
        raise ValueError("the key's size or form is not supported")
    return key


def _has_supported_signature(parsed: x509.Certificate) -> bool:
    digest, parameters = parsed.signature_hash_algorithm, parsed.signature_algorithm_parameters
    if digest is None:
        return True
    if isinstance(parameters, padding.PSS):
        # cryptography has no public way to read either.
        mask, salt = parameters.mgf._algorithm, parameters._salt_length
        if (mask.name, salt) != (digest.name, digest.digest_size):
            return False
    return isinstance(digest, _DIGESTS)
