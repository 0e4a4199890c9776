"""IP addresses in fields that have always let their numbers have leading zeros."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address

_PADDING = re.compile(r"(?<![0-9a-fA-F])0+(?=[0-9a-fA-F])")


def parse_ip(text: str) -> IPv4Address | IPv6Address | None:
    """An IPv4 address that is written as IPv6 (`::ffff:1.2.3.4`) comes back as IPv4."""
    if "%" in text:
        return None
    try:
        address = ip_address(_PADDING.sub("", text))
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def host_to_dial(host: str) -> str:
    """Validation reads `0177.0.0.1` as 177.0.0.1. The C library would read it as loopback."""
    return str(parse_ip(host) or host)
