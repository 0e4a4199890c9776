"""IP addresses, CIDRs and URLs."""

import math
import re
from dataclasses import dataclass
from functools import partial
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_network

from kubestage.api import urls
from kubestage.api.quoting import quoted
from kubestage.cel.errors import no_overload
from kubestage.cel.library.netip import parse_address
from kubestage.cel.library.overloads import declare, declare_parser, implement, scan, tenths
from kubestage.cel.values import Opaque

_PREFIX_LENGTH = re.compile(r"0|[1-9][0-9]{0,17}")
_UNREAD = "parse error during conversion from string"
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
        try:
            return (_address(other) if isinstance(other, str) else other).value in self.network
        except ValueError:
            raise no_overload() from None

    def contains_cidr(self, other: "Cidr | str") -> bool:
        inner = _cidr(other) if isinstance(other, str) else other
        return inner.length >= self.length and self.contains_ip(inner.address)

    def masked(self) -> "Cidr":
        return Cidr(Address(self.network.network_address), self.length)


@dataclass(frozen=True)
class Url(Opaque):
    type_name = "kubernetes.URL"
    parts: urls.Url


def _unmapped(parsed: IPv4Address | IPv6Address, text: str) -> Address:
    if isinstance(parsed, IPv6Address) and parsed.ipv4_mapped:
        raise ValueError(f"IPv4-mapped IPv6 address {quoted(text)} is not allowed")
    return Address(parsed)


def _address(text: str) -> Address:
    try:
        parsed = parse_address(text)
    except ValueError as error:
        raise ValueError(f"IP Address {quoted(text)} {_UNREAD}: {error}") from None
    if "%" in text:
        raise ValueError(f"IP address {quoted(text)} with zone value is not allowed")
    return _unmapped(parsed, text)


def _prefix(text: str) -> tuple[IPv4Address | IPv6Address, int]:
    first, slash, length = text.rpartition("/")
    if not slash:
        raise ValueError("no '/'")
    address = parse_address(first)
    if "%" in first:
        raise ValueError("IPv6 zones cannot be present in a prefix")
    if not _PREFIX_LENGTH.fullmatch(length):
        raise ValueError(f"bad bits after slash: {quoted(length)}")
    if int(length) > address.max_prefixlen:
        raise ValueError("prefix length out of range")
    return address, int(length)


def _cidr(text: str) -> Cidr:
    unread = f"network address {_UNREAD}"
    try:
        try:
            address, length = _prefix(text)
        except ValueError as error:
            raise ValueError(f"{unread}: netip.ParsePrefix({quoted(text)}): {error}") from None
        return Cidr(_unmapped(address, text), length)
    except ValueError as error:
        raise ValueError(f"{unread}: {error}") from None


def parse_url(text: str) -> Url:
    """An absolute URL or an absolute path."""
    try:
        urls.parse_request_url(text)
        return Url(urls.parse_url(text))
    except ValueError as error:
        raise ValueError(f"URL {_UNREAD}: parse {quoted(text)}: {error}") from None


def _containing_cost(cidr: Cidr, other: object, masks: bool = False) -> int:
    size = math.ceil(cidr.length / 8)
    parsing = scan(other) if isinstance(other, str) else 0
    return tenths(2 * size) + parsing + (tenths(size) + 1 if masks else 0)


def _is_url(text: str) -> bool:
    try:
        return urls.parse_request_url(text) is not None
    except ValueError:
        return False


_I, _C, _U = Address.type_name, Cidr.type_name, Url.type_name

declare_parser("ip", "isIP", _I, _address)
declare(
    "ip.isCanonical(string) -> bool",
    lambda text: str(_address(text).value) == text,
    lambda text: tenths(2 * len(text)),
)
implement(f"string({_I}) -> string", lambda ip: str(ip.value))
declare(f"{_I} . family() -> int", lambda ip: ip.value.version)
declare(f"{_I} . isUnspecified() -> bool", lambda ip: ip.value.is_unspecified)
declare(f"{_I} . isLoopback() -> bool", lambda ip: ip.value.is_loopback)
declare(f"{_I} . isLinkLocalUnicast() -> bool", lambda ip: ip.value.is_link_local)
declare(f"{_I} . isLinkLocalMulticast() -> bool", Address.is_link_local_multicast)
declare(f"{_I} . isGlobalUnicast() -> bool", Address.is_global_unicast)

declare_parser("cidr", "isCIDR", _C, _cidr)
implement(f"string({_C}) -> string", lambda cidr: f"{cidr.address.value}/{cidr.length}")
declare(f"{_C} . ip() -> {_I}", lambda cidr: cidr.address)
declare(f"{_C} . prefixLength() -> int", lambda cidr: cidr.length)
declare(f"{_C} . masked() -> {_C}", Cidr.masked)
for _ip, _range in ((_I, _C), ("string", "string")):
    declare(f"{_C} . containsIP({_ip}) -> bool", Cidr.contains_ip, _containing_cost)
    declare(
        f"{_C} . containsCIDR({_range}) -> bool",
        Cidr.contains_cidr,
        partial(_containing_cost, masks=True),
    )

declare(f"url(string) -> {_U}", parse_url, scan)
declare("isURL(string) -> bool", _is_url, work=scan)
declare(f"{_U} . getScheme() -> string", lambda url: url.parts.scheme)
declare(f"{_U} . getHost() -> string", lambda url: url.parts.host)
declare(f"{_U} . getHostname() -> string", lambda url: url.parts.hostname)
declare(f"{_U} . getPort() -> string", lambda url: url.parts.port)
declare(f"{_U} . getEscapedPath() -> string", lambda url: url.parts.escaped_path)
declare(
    f"{_U} . getQuery() -> map<string,list<string>>", lambda url: urls.parse_query(url.parts.query)
)
