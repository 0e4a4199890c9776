"""IP addresses in fields that have always let IPv4 numbers have leading zeros."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address

from kubestage_registry.rules.values import must

_PADDING = re.compile(r"(?<![0-9a-fA-F])0+(?=[0-9]+(?:\.|$))")


def parse_ip(text: str) -> IPv4Address | IPv6Address | None:
    """An IPv4 address that is written as IPv6 (`::ffff:1.2.3.4`) comes back as IPv4."""
    if "%" in text:
        return None
    try:
        address = ip_address(_PADDING.sub("", text) if "." in text else text)
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


ip = must(parse_ip, "must be a valid IP address, (e.g. 10.9.8.7 or 2001:db8::ffff)")


def ip_warnings(path: str, text: str) -> list[str]:
    """About an address that is accepted, but not written the standard way."""
    address = parse_ip(text)
    if address is None or str(address) == text:
        return []
    if address.version == 6 and "." not in text:
        form = f'RFC 5952 canonical format ("{address}")'
        return [f'{path}: IPv6 address "{text}" should be in {form}']
    return [
        f'{path}: non-standard IP address "{text}" will be considered invalid '
        f'in a future Kubernetes release: use "{address}"'
    ]
