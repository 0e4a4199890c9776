"""Rules for IP addresses in fields that have always let IPv4 numbers have leading zeros."""

from kubestage.api.addresses import parse_ip as parse_ip
from kubestage_registry.rules.values import must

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
