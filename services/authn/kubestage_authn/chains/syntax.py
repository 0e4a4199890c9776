"""The forms that Go demands of alternative names, and of the constraints on them."""

import re
from contextlib import suppress
from ipaddress import ip_address

from cryptography import x509

from kubestage.api.urls import parse_url

KINDS = (x509.DNSName, x509.RFC822Name, x509.UniformResourceIdentifier, x509.IPAddress)
"""The kinds of name that Go evaluates."""

_LABEL = r"[!-\-/-~]+"
_ATOM = r"[-\w!#$%&'*+/=?^`{|}~]+"
DOMAIN = re.compile(rf"({_LABEL}(\.{_LABEL})*)?")
MAILBOX = re.compile(rf"({_ATOM}(?:\.{_ATOM})*)@({DOMAIN.pattern})", re.ASCII)


def is_address(text: str) -> bool:
    with suppress(ValueError):
        return ip_address(text) is not None
    return False


def is_alternative_name(name: x509.GeneralName) -> bool:
    """Raises ValueError for a URI that is none."""
    if not isinstance(name, KINDS) or isinstance(name, x509.IPAddress):
        # A network is an address and a mask, which only a constraint may hold.
        return not hasattr(name.value, "netmask")
    if isinstance(name, x509.UniformResourceIdentifier):
        return name.value.isascii() and bool(DOMAIN.fullmatch(parse_url(name.value).host))
    return name.value.isascii()


def is_constraint(name: x509.GeneralName) -> bool:
    if not isinstance(name, KINDS) or isinstance(name, x509.IPAddress):
        return True
    if isinstance(name, x509.RFC822Name) and "@" in name.value:
        return bool(MAILBOX.fullmatch(name.value))
    if isinstance(name, x509.UniformResourceIdentifier) and is_address(name.value):
        return False
    return name.value != "." and bool(DOMAIN.fullmatch(name.value.removeprefix(".")))
