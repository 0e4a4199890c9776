"""Finds a path from a client's certificate to an authority, by the rules of kube-apiserver.

cryptography's verifier cannot give its answers. It keeps to the web's profile, so it refuses
version 1 certificates and Ed25519, which clusters do use, and it evaluates no policies.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime

from kubestage_authn.chains.certificate import UNREADABLE, Certificate
from kubestage_authn.chains.names import permits_names
from kubestage_authn.chains.policies import policies_hold

__all__ = ["UNREADABLE", "Certificate", "trusted_path"]

_MOST_SIGNATURE_CHECKS = 100

Path = list[Certificate]


def trusted_path(
    leaf: Certificate, offered: Sequence[Certificate], roots: Sequence[Certificate], now: datetime
) -> Path | None:
    """From the leaf, which must be usable, to one of the roots."""
    trusted = {root.der for root in roots}
    checks = iter(range(_MOST_SIGNATURE_CHECKS))

    def completed(path: Path) -> Iterator[Path]:
        if path[-1].der in trusted:
            yield path
        for issuer in (*roots, *offered):
            if issuer.subject != path[-1].issuer or any(map(issuer.is_same_party, path)):
                continue
            if next(checks, None) is None:
                return
            if issuer.is_usable(now) and _may_extend(issuer, path, issuer.der in trusted):
                yield from completed([*path, issuer])

    return next(filter(policies_hold, completed([leaf])), None)


def _may_extend(issuer: Certificate, path: Path, is_root: bool) -> bool:
    return (
        issuer.may_issue(len(path) - 1, is_root)
        and issuer.has_signed(path[-1])
        and permits_names(issuer, path)
    )
