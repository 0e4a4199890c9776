"""Where another stage's replicas are."""

import asyncio
import socket
from collections.abc import Sequence
from pathlib import Path

from kubestage.flags import FlagError, stage_packages


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not (port.isascii() and port.isdigit() and int(port) < 65536):
        raise FlagError(f"{address!r} is not HOST:PORT")
    return host.strip("[]"), int(port)


def read_targets(peers: Sequence[str]) -> dict[str, str]:
    targets = {}
    for peer in peers:
        stage, _, target = peer.partition("=")
        if stage not in stage_packages() or not target:
            raise FlagError(f"--peer: {peer!r} is not STAGE=HOST:PORT or STAGE=file:PATH")
        if not target.startswith("file:"):
            for address in target.split(","):
                split_address(address)
        targets[stage] = target
    return targets


async def resolve(target: str) -> set[str]:
    """Every address that a target stands for now. Raises OSError if it stands for none."""
    if target.startswith("file:"):
        names = Path(target.removeprefix("file:")).read_text("utf-8-sig").split()
    else:
        names = target.split(",")
    addresses: set[str] = set()
    failure: OSError | None = None
    for name in names:
        try:
            addresses |= await _addresses_of(*split_address(name))
        except OSError as error:
            failure = error
    if failure and not addresses:
        raise failure
    return addresses


async def _addresses_of(host: str, port: int) -> set[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    # A replica with an address in each family is still one replica.
    hosts = {str(info[4][0]) for info in found if info[0] == found[0][0]}
    return {f"[{each}]:{port}" if ":" in each else f"{each}:{port}" for each in hosts}
