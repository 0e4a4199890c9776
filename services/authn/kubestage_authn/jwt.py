"""Signed JSON web tokens, and the keys that sign and verify them."""

import base64
import hashlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import orjson
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from joserfc import jws
from joserfc.errors import JoseError
from joserfc.jwk import ECKey, RSAKey

from kubestage import configfile
from kubestage.api import pem
from kubestage.api.objects import Object
from kubestage_authn.callers import Refused

ALGORITHMS = tuple(f"{family}{bits}" for family in ("RS", "ES", "PS") for bits in (256, 384, 512))
_OF_CURVE = {"P-256": "ES256", "P-384": "ES384", "P-521": "ES512"}

Key = RSAKey | ECKey


class _Registry(jws.JWSRegistry):
    # Some issuers put their certificates in the header.
    max_header_length = 16384
    max_signature_length = 2048


@dataclass(frozen=True)
class Token:
    """Nothing in it can be trusted until `signed_by` has said so."""

    text: str
    header: Object
    claims: Object

    @classmethod
    def parse(cls, text: str) -> Self | None:
        parts = text.split(".", 3)
        if len(parts) != 3:
            return None
        try:
            header, claims = (
                orjson.loads(base64.urlsafe_b64decode(part + "==")) for part in parts[:2]
            )
        except ValueError:
            return None
        is_token = isinstance(header, dict) and isinstance(claims, dict)
        return cls(text, header, claims) if is_token else None

    def signed_by(self, keys: Iterable[Key], algorithms: Collection[str]) -> bool:
        registry = _Registry(algorithms=algorithms, strict_check_header=False)
        for key in keys:
            try:
                jws.deserialize_compact(self.text, key, registry=registry)
            except (JoseError, ValueError, TypeError, KeyError):
                continue
            return True
        return False

    @cached_property
    def audiences(self) -> list[str]:
        return strings(self.claims.get("aud"), "aud")

    def moment(self, claim: str) -> float | None:
        value = self.claims.get(claim)
        if value is not None and type(value) not in (int, float):
            raise Refused(f"the token's {claim} is not a time")
        return value


def strings(value: Any, what: str) -> list[str]:
    """A claim that may be absent, one string, or a list of them."""
    values = [] if value is None else value if isinstance(value, list) else [value]
    if not all(isinstance(each, str) for each in values):
        raise Refused(f"{what} is neither a string nor a list of strings")
    return values


def sign(claims: Object, key: Key) -> str:
    header = {"alg": key.get("alg"), "kid": key.kid}
    payload = orjson.dumps(claims, option=orjson.OPT_SORT_KEYS)
    return jws.serialize_compact(header, payload, key, algorithms=ALGORITHMS)


def read_keys(path: str) -> list[Key]:
    """Every private key, public key and certificate's key in a PEM file."""
    try:
        blocks = pem.blocks(configfile.read_text(path).encode())
        loaded = [_load(block.type, block.content) for block in blocks]
        keys = [_named(key) for key in loaded if key is not None]
    except (ValueError, TypeError, KeyError, JoseError, UnsupportedAlgorithm):
        raise configfile.ConfigError(path, "a key is not unencrypted RSA or ECDSA PEM") from None
    if not keys:
        raise configfile.ConfigError(path, "the file holds no PEM key")
    return keys


def _load(label: str, der: bytes) -> Any:
    if label.endswith("PRIVATE KEY"):
        return serialization.load_der_private_key(der, None, unsafe_skip_rsa_key_validation=True)
    if label.endswith("PUBLIC KEY"):
        return serialization.load_der_public_key(der)
    return x509.load_der_x509_certificate(der).public_key() if label == "CERTIFICATE" else None


def _named(key: Any) -> Key:
    """With the key ID that kube-apiserver gives it, so that either server knows the other's."""
    public = key.public_key() if hasattr(key, "public_key") else key
    der = public.public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    name = base64.urlsafe_b64encode(hashlib.sha256(der).digest()).rstrip(b"=").decode()
    if isinstance(public, rsa.RSAPublicKey):
        return RSAKey(key, key, {"use": "sig", "kid": name, "alg": "RS256"})
    if isinstance(public, ec.EllipticCurvePublicKey):
        algorithm = _OF_CURVE[f"P-{public.curve.key_size}"]
        return ECKey(key, key, {"use": "sig", "kid": name, "alg": algorithm})
    raise TypeError
