"""IP addresses, CIDRs and URLs."""

import re
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from kubestage.api import urls
from kubestage.cel.library.overloads import declare, declare_parser, scan
from kubestage.cel.values import Opaque

_PREFIX_LENGTH = re.compile(r"0|[1-9][0-9]{0,2}")
_BROADCAST = IPv4Address("255.255.255.255")


@dataclass(frozen=True)
class Address(Opaque):
    type_name = "net.IP"
    value: IPv4Address | IPv6Address

    def is_link_local_multicast(self) -> bool:
        raw = self.value.packed
        return raw[:3] == b"\xe0\0\0" if len(raw) == 4 else raw[0] == 0xFF and raw[1] & 0x0F == 2

    def is_global_unicast(self) -> bool:
        ip = self.value
        special = ip.is_unspecified or ip.is_loopback or ip.is_multicast or ip.is_link_local
        return not special and ip != _BROADCAST


@dataclass(frozen=True)
class Cidr(Opaque):
    type_name = "net.CIDR"
    address: Address
    length: int

    @property
    def network(self) -> IPv4Network | IPv6Network:
        return ip_network((self.address.value, self.length), strict=False)

    def contains_ip(self, other: Address | str) -> bool:
        return (_address(other) if isinstance(other, str) else other).value in self.network

    def contains_cidr(self, other: "Cidr | str") -> bool:
        inner = _cidr(other) if isinstance(other, str) else other
        return inner.length >= self.length and self.contains_ip(inner.address)

    def masked(self) -> "Cidr":
        return Cidr(Address(self.network.network_address), self.length)


@dataclass(frozen=True)
class Url(Opaque):
    type_name = "kubernetes.URL"
    parts: urls.Url


def _address(text: str) -> Address:
    parsed = ip_address(text)
    if isinstance(parsed, IPv6Address) and (parsed.scope_id or parsed.ipv4_mapped):
        raise ValueError(f'IP address "{text}" has a zone or is IPv4-mapped, which is not allowed')
    return Address(parsed)


def _cidr(text: str) -> Cidr:
    first, _, length = text.partition("/")
    address = _address(first)
    if not _PREFIX_LENGTH.fullmatch(length) or int(length) > address.value.max_prefixlen:
        raise ValueError(f'network address "{text}" has no valid prefix length')
    return Cidr(address, int(length))


def parse_url(text: str) -> Url:
    """An absolute URL or an absolute path."""
    try:
        urls.parse_request_url(text)
        return Url(urls.parse_url(text))
    except ValueError:
        raise ValueError(f'URL parse error during conversion from string: "{text}"') from None


def _is_url(text: str) -> bool:
    try:
        return urls.parse_request_url(text) is not None
    except ValueError:
        return False


_I, _C, _U = Address.type_name, Cidr.type_name, Url.type_name

declare_parser("ip", "isIP", _I, _address)
declare("ip.isCanonical(string) -> bool", lambda text: str(_address(text).value) == text, scan)
declare(f"string({_I}) -> string", lambda ip: str(ip.value))
declare(f"{_I} . family() -> int", lambda ip: ip.value.version)
declare(f"{_I} . isUnspecified() -> bool", lambda ip: ip.value.is_unspecified)
declare(f"{_I} . isLoopback() -> bool", lambda ip: ip.value.is_loopback)
declare(f"{_I} . isLinkLocalUnicast() -> bool", lambda ip: ip.value.is_link_local)
declare(f"{_I} . isLinkLocalMulticast() -> bool", Address.is_link_local_multicast)
declare(f"{_I} . isGlobalUnicast() -> bool", Address.is_global_unicast)

declare_parser("cidr", "isCIDR", _C, _cidr)
declare(f"string({_C}) -> string", lambda cidr: f"{cidr.address.value}/{cidr.length}")
declare(f"{_C} . ip() -> {_I}", lambda cidr: cidr.address)
declare(f"{_C} . prefixLength() -> int", lambda cidr: cidr.length)
declare(f"{_C} . masked() -> {_C}", Cidr.masked)
for _ip, _range in ((_I, _C), ("string", "string")):
    declare(f"{_C} . containsIP({_ip}) -> bool", Cidr.contains_ip)
    declare(f"{_C} . containsCIDR({_range}) -> bool", Cidr.contains_cidr)

declare(f"url(string) -> {_U}", parse_url, scan)
declare("isURL(string) -> bool", _is_url, scan)
declare(f"{_U} . getScheme() -> string", lambda url: url.parts.scheme)
declare(f"{_U} . getHost() -> string", lambda url: url.parts.host)
declare(f"{_U} . getHostname() -> string", lambda url: url.parts.hostname)
declare(f"{_U} . getPort() -> string", lambda url: url.parts.port)
declare(f"{_U} . getEscapedPath() -> string", lambda url: url.parts.escaped_path)
declare(
    f"{_U} . getQuery() -> map<string,list<string>>", lambda url: urls.parse_query(url.parts.query)
)
