"""What `componentstatuses` asks about, besides etcd."""

from collections.abc import Mapping, Sequence
from ipaddress import ip_address

from kubestage import flags


def _addresses(values: Sequence[str]) -> Mapping[str, str]:
    addresses = flags.pairs("", "").read(values)
    for name, address in addresses.items():
        host, _, port = address.rpartition(":")
        if not (port.isdecimal() and 0 < int(port) < 65536):
            raise ValueError(f"{name}={address} is not NAME=HOST:PORT")
        if not ip_address(host.strip("[]")).is_loopback:
            raise ValueError(f"{host} is not a loopback address")
    return addresses


COMPONENT_ADDRESSES = flags.Flag[Mapping[str, str]](
    "component-addresses",
    {"scheduler": "127.0.0.1:10259", "controller-manager": "127.0.0.1:10257"},
    "NAME=HOST:PORT,...: the loopback HTTPS servers whose /healthz is a ComponentStatus.",
    _addresses,
)
