"""The address by which the cluster knows this gateway."""

import ipaddress
import socket
from contextlib import suppress

import psutil

from kubestage.flags import FlagError, Settings
from kubestage_gateway.flags import serving

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


def advertised_address(settings: Settings) -> Address:
    """`--advertise-address`, else `--bind-address`, else the default route's, or any."""
    for flag in (serving.ADVERTISE_ADDRESS, serving.BIND_ADDRESS):
        try:
            address = ipaddress.ip_address(settings[flag] or "0.0.0.0")
        except ValueError:
            raise FlagError(f"--{flag.name}: {settings[flag]!r} is not an IP address") from None
        if not address.is_unspecified:
            return address
    # This sends nothing. The address is one reserved for documentation, so no other route has it.
    with suppress(OSError), socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect(("203.0.113.1", 9))
        return ipaddress.ip_address(probe.getsockname()[0])
    own = [
        ipaddress.ip_address(entry.address)
        for entries in psutil.net_if_addrs().values()
        for entry in entries
        if entry.family in (socket.AF_INET, socket.AF_INET6)
    ]
    usable = [address for address in own if not (address.is_loopback or address.is_link_local)]
    return min(usable, key=lambda each: each.version, default=ipaddress.ip_address("127.0.0.1"))


def with_port(address: Address, port: int) -> str:
    return f"[{address}]:{port}" if address.version == 6 else f"{address}:{port}"
