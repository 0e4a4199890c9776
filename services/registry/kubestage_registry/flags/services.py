"""Where Services get their addresses and ports."""

from collections.abc import Sequence
from ipaddress import IPv4Network, IPv6Network, ip_network

from kubestage import flags

Networks = tuple[IPv4Network | IPv6Network, ...]

_FEWEST_ADDRESSES = 8


def _networks(values: Sequence[str]) -> Networks:
    networks = tuple(ip_network(part.strip(), strict=False) for part in values[-1].split(","))
    if len({network.version for network in networks}) != len(networks):
        raise ValueError("give one range, or one IPv4 and one IPv6 range")
    if any(network.num_addresses < _FEWEST_ADDRESSES for network in networks):
        raise ValueError(f"a range must hold at least {_FEWEST_ADDRESSES} addresses")
    return networks


def port_range(text: str) -> range:
    """`30000-32767`, `30000+2767` or `30000`. Raises ValueError."""
    first, sign, second = text.strip().partition("+" if "+" in text else "-")
    if first.isdecimal() and (second.isdecimal() or not sign):
        last = int(second) if sign == "-" else int(first) + int(second or 0)
        if 0 < int(first) <= last <= 65535:
            return range(int(first), last + 1)
    raise ValueError(f"{text!r} is not a range of ports such as 30000-32767")


CLUSTER_IP_RANGE = flags.Flag[Networks](
    "service-cluster-ip-range",
    (ip_network("10.0.0.0/24"),),
    "The default ServiceCIDR: one range, or one of each IP family. The first is primary.",
    _networks,
)
NODE_PORT_RANGE = flags.Flag[range](
    "service-node-port-range",
    range(30000, 32768),
    "The ports that NodePort and LoadBalancer Services may take.",
    lambda values: port_range(values[-1]),
)
KUBERNETES_NODE_PORT = flags.integer(
    "kubernetes-service-node-port", 0, "Make the `kubernetes` Service a NodePort one, on this port."
)
SECURE_PORT = flags.integer(
    "secure-port", 6443, "The gateways' port, which the `kubernetes` Service targets."
)
