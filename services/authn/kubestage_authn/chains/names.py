"""Name constraints. In Go they bind the alternative names below an authority, never a subject."""

from collections.abc import Iterable
from typing import Any

from cryptography import x509

from kubestage.api.urls import parse_url
from kubestage_authn.chains.certificate import Certificate
from kubestage_authn.chains.syntax import DOMAIN, KINDS, MAILBOX, is_address


def permits_names(issuer: Certificate, below: Iterable[Certificate]) -> bool:
    if (constraints := issuer.extension(x509.NameConstraints)) is None:
        return True
    names = (name for each in below for name in each.alternative_names if isinstance(name, KINDS))
    return all(_permits(constraints, name) for name in names)


def _permits(constraints: x509.NameConstraints, name: x509.GeneralName) -> bool:
    permitted, excluded = (
        [each.value for each in subtrees or () if type(each) is type(name)]
        for subtrees in (constraints.permitted_subtrees, constraints.excluded_subtrees)
    )
    return (
        _is_comparable(name, constrained=bool(permitted or excluded))
        and not any(_within(name, each, or_wildcard=True) for each in excluded)
        and (not permitted or any(_within(name, each) for each in permitted))
    )


def _is_comparable(name: x509.GeneralName, constrained: bool) -> bool:
    if isinstance(name, x509.UniformResourceIdentifier) and constrained:
        host = parse_url(name.value).hostname
        return bool(host and DOMAIN.fullmatch(host)) and not (":" in host or is_address(host))
    if isinstance(name, x509.RFC822Name):
        return bool(MAILBOX.fullmatch(name.value))
    return not isinstance(name, x509.DNSName) or bool(DOMAIN.fullmatch(name.value))


def _within(name: x509.GeneralName, constraint: Any, or_wildcard: bool = False) -> bool:
    if isinstance(name, x509.IPAddress):
        return name.value in constraint
    domain = name.value
    if isinstance(name, x509.UniformResourceIdentifier):
        domain = parse_url(name.value).hostname
    elif isinstance(name, x509.RFC822Name):
        user, _, domain = name.value.partition("@")
        if "@" in constraint:
            only_user, _, only_domain = constraint.partition("@")
            return (user, domain.lower()) == (only_user, only_domain.lower())
    return _is_under(domain, constraint, or_wildcard)


def _is_under(domain: str, constraint: str, or_wildcard: bool) -> bool:
    """With `or_wildcard`, also whether a wildcard might stand for such a name."""
    labels, wanted = (_from_the_top(each) for each in (domain, constraint.removeprefix(".")))
    if len(labels) < len(wanted) + constraint.startswith("."):
        return False
    if or_wildcard and domain.startswith("*") and len(labels) > 1:
        wanted = wanted[:-1]
    return labels[: len(wanted)] == wanted


def _from_the_top(domain: str) -> list[str]:
    return domain.lower().split(".")[::-1] if domain else []
