"""Certificate policies (RFC 5280, section 6.1).

No particular policy is asked for, so all that matters is whether any holds along the whole path.
That takes only the newest level of the standard's tree.
"""

import math
from collections.abc import Sequence

from cryptography import x509
from cryptography.x509.oid import CertificatePoliciesOID

from kubestage_authn.chains.certificate import Certificate

_ANY = CertificatePoliciesOID.ANY_POLICY

Policies = set[x509.ObjectIdentifier]


def policies_hold(path: Sequence[Certificate]) -> bool:
    """`path` goes from the leaf to the root, whose own policies and constraints do not count."""
    if len(path) == 1:
        return True
    leaf, *intermediates, _ = path
    expected, all_name_policies = {_ANY}, True
    # How many more certificates may come before a policy is required, or the other two forbidden.
    until_required = mappings_left = any_left = math.inf
    for each in reversed(intermediates):
        self_issued = each.issuer == each.subject
        expected = _met(expected, each, any_counts=any_left > 0 or self_issued)
        all_name_policies &= bool(each.policies)
        pairs = [(mapping.issuers, mapping.subjects) for mapping in each.mappings]
        if all_name_policies and mappings_left > 0 and any(_ANY in pair for pair in pairs):
            return False
        mapped = {new for old, new in pairs if mappings_left > 0 and expected & {old, _ANY}}
        expected = expected - {old for old, _ in pairs} | mapped
        step, limits = not self_issued, each.extension(x509.PolicyConstraints)
        until_required -= step
        mappings_left -= step
        any_left -= step
        if limits is not None:
            until_required = _lower(until_required, limits.require_explicit_policy)
            mappings_left = _lower(mappings_left, limits.inhibit_policy_mapping)
        if inhibition := each.extension(x509.InhibitAnyPolicy):
            any_left = min(any_left, inhibition.skip_certs)
    own = leaf.extension(x509.PolicyConstraints)
    required = until_required <= 1 or (own is not None and own.require_explicit_policy == 0)
    return not required or bool(_met(expected, leaf, any_counts=any_left > 0))


def _met(expected: Policies, certificate: Certificate, any_counts: bool) -> Policies:
    named = set(certificate.policies) - {_ANY}
    met = named if _ANY in expected else named & expected
    return met | expected if any_counts and _ANY in certificate.policies else met


def _lower(count: float, limit: int | None) -> float:
    return count if limit is None else min(count, limit)
