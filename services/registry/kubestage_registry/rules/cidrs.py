"""Ranges of IP addresses, and the stricter rules that some fields have for single ones."""

from ipaddress import IPv4Network, IPv6Network, ip_network

from kubestage_registry.rules.addresses import ip, ip_warnings, parse_ip
from kubestage_registry.rules.structure import first_of
from kubestage_registry.rules.values import must

_IPV4_MAPPED_BITS = 96


def parse_cidr(text: str) -> IPv4Network | IPv6Network | None:
    """As lenient as `parse_ip`. Bits after the prefix are dropped."""
    written, _, length = text.partition("/")
    address = parse_ip(written)
    if address is None or not (length.isascii() and length.isdecimal() and len(length) < 9):
        return None
    bits = int(length) - (_IPV4_MAPPED_BITS if address.version == 4 and ":" in written else 0)
    if bits < 0:
        # Wider than all of IPv4, and so a range of IPv6 after all.
        return IPv6Network((f"::ffff:{address}", int(length)), strict=False)
    return ip_network((address, bits), strict=False) if bits <= address.max_prefixlen else None


def is_canonical_ip(text: str) -> bool:
    return str(parse_ip(text) or "?") == text != "?"


def _is_ordinary(text: str) -> bool:
    address = parse_ip(text)
    if address is None or address.is_unspecified or address.is_loopback or address.is_link_local:
        return False
    if address.version == 4:
        return address.packed[:3] != b"\xe0\0\0"
    return not (address.is_multicast and address.packed[1] & 0xF == 2)


cidr = must(parse_cidr, "must be a valid CIDR value, (e.g. 10.9.8.0/24 or 2001:db8::/64)")
canonical_cidr = first_of(
    cidr,
    must(
        lambda text: str(parse_cidr(text)) == text,
        "must be in canonical form, with no bits set beyond the prefix length",
    ),
)
endpoint_ip = first_of(ip, must(_is_ordinary, "may not be unspecified, loopback or link-local"))


def cidr_warnings(path: str, text: str) -> list[str]:
    """About a range that is accepted, but not written the standard way."""
    network = parse_cidr(text)
    written, _, length = text.partition("/")
    if network is None or str(network) == text:
        return []
    address, warnings = parse_ip(written), []
    if address != network[0]:
        warnings.append(
            f'{path}: CIDR value "{text}" is ambiguous in this context '
            f'(should be "{network}" or "{address}"?)'
        )
    if ("." in written and ip_warnings(path, written)) or length != str(int(length)):
        warnings.append(
            f'{path}: non-standard CIDR value "{text}" will be considered invalid '
            f'in a future Kubernetes release: use "{network}"'
        )
    form = f'RFC 5952 canonical format ("{network}")'
    return warnings or [f'{path}: IPv6 CIDR value "{text}" should be in {form}']
