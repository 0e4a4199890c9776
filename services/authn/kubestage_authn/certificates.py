"""Client certificates."""

import hashlib
import logging
import time
from datetime import UTC, datetime
from typing import NamedTuple

from cryptography import x509

from kubestage import configfile
from kubestage.api import pem
from kubestage.expiring import Expiring
from kubestage.meters import Spread
from kubestage_authn.callers import CREDENTIAL_ID, Caller, Refused, authenticated
from kubestage_authn.chains import UNREADABLE, Certificate, trusted_path

log = logging.getLogger(__name__)

_UID = x509.ObjectIdentifier("1.3.6.1.4.1.57683.2")
_REMEMBER_REFUSAL = 1.0
_HOURS = (0, 0.5, 1, 2, 6, 12, 24, 48, 96, 168, 720, 2160, 4320, 8640)
_LIFE_LEFT = Spread(
    "apiserver_client_certificate_expiration_seconds",
    "What is left of the life of the certificate with which each request was made.",
    buckets=[hours * 3600 for hours in _HOURS],
)


class _Outcome(NamedTuple):
    caller: Caller | None
    problem: str = ""
    expiry: float | None = None


class Authorities:
    """A CA bundle, and what it has said of the chains that it has seen."""

    def __init__(self, path: str) -> None:
        try:
            bundle = pem.certificates(configfile.read_text(path).encode())
        except UNREADABLE:
            raise configfile.ConfigError(path, "the file holds no PEM certificate") from None
        self._roots = []
        for number, parsed in enumerate(bundle, 1):
            try:
                self._roots.append(Certificate(parsed))
            except UNREADABLE as error:
                log.warning("certificate %d of %s vouches for nobody: %s", number, path, error)
        self._seen: Expiring[tuple[bytes, ...], _Outcome] = Expiring()

    def verify(self, chain: tuple[bytes, ...]) -> Caller:
        """Whom the chain's first certificate names."""
        if (outcome := self._seen.get(chain)) is None:
            outcome, seconds = self._judge(chain)
            self._seen.put(chain, outcome, seconds)
        if outcome.expiry is not None:
            _LIFE_LEFT.observe(outcome.expiry - time.time())
        if outcome.caller is None:
            raise Refused(outcome.problem)
        return outcome.caller

    def _judge(self, chain: tuple[bytes, ...]) -> tuple[_Outcome, float]:
        now = datetime.now(UTC)
        try:
            leaf, *offered = (Certificate(x509.load_der_x509_certificate(der)) for der in chain)
            if not (leaf.is_usable(now) and leaf.has_supported_key):
                raise Refused(
                    "the certificate has expired, is not valid yet or is not a client's, "
                    "or its key or a critical extension is not supported"
                )
            if not (path := trusted_path(leaf, offered, self._roots, now)):
                raise Refused("the certificate is not signed by a known authority that may sign it")
            until = min(each.parsed.not_valid_after_utc for each in path)
            outcome = _Outcome(_holder(leaf), "", leaf.parsed.not_valid_after_utc.timestamp())
            return outcome, min((until - now).total_seconds(), 3600)
        except Refused as refusal:
            return _Outcome(None, str(refusal)), _REMEMBER_REFUSAL
        except UNREADABLE:
            return _Outcome(None, "the certificate is malformed"), _REMEMBER_REFUSAL


def _holder(leaf: Certificate) -> Caller:
    uids = [str(each.value) for each in leaf.parsed.subject.get_attributes_for_oid(_UID)]
    if len(uids) > 1 or uids == [""]:
        raise Refused("the certificate's uid is empty or given twice")
    extra = {CREDENTIAL_ID: [f"X509SHA256={hashlib.sha256(leaf.der).hexdigest()}"]}
    name, groups = leaf.holder
    return Caller(authenticated(name, "".join(uids), groups, extra), "client certificate")
