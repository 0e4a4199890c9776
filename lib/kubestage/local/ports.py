"""Free loopback ports that stay free until their server binds them, and while it restarts."""

import random
import socket
import sys

from kubestage.local import LocalError

LOOPBACK = "127.0.0.1"
# Other kernels give all of a shared port's connections to one listener.
CAN_SHARE = sys.platform == "linux"
# Below every system's range for outgoing connections, which could take a port at any moment.
_CANDIDATES = range(20000, 30000)
_reservations: list[socket.socket] = []


def free_port() -> int:
    """A TCP port, reserved against other callers by holding the UDP port of the same number."""
    for port in random.SystemRandom().sample(_CANDIDATES, 500):
        reservation = socket.socket(type=socket.SOCK_DGRAM)
        try:
            reservation.bind((LOOPBACK, port))
            check_free(LOOPBACK, port)
        except OSError:
            reservation.close()
            continue
        _reservations.append(reservation)
        return port
    raise LocalError(f"found no free port from {_CANDIDATES.start} to {_CANDIDATES.stop}")


def free_address() -> str:
    return f"{LOOPBACK}:{free_port()}"


def check_free(host: str, port: int) -> None:
    """Raises OSError if a server could not listen there."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    socket.create_server((host, port), family=family).close()


def claim_for_sharing(host: str, port: int) -> None:
    """Two clusters that start at once would both find a port free, and then share it."""
    if CAN_SHARE:
        _reservations.append(claim := socket.socket(socket.AF_UNIX))
        claim.bind(f"\0kubestage {host} {port}")
