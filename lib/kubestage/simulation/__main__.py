"""The process in which `kubestage up --nodes` runs its nodes."""

import argparse
import logging
from pathlib import Path

import uvloop

from kubestage.pki import ClusterPki
from kubestage.simulation.fleet import Fleet


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m kubestage.simulation", description=__doc__)
    for name, kind in (("server", str), ("pki", Path), ("nodes", int), ("port", int)):
        parser.add_argument(f"--{name}", type=kind, required=True)
    parser.add_argument("--place-pods", action="store_true", help="where no scheduler runs")
    given = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    fleet = Fleet(given.server, ClusterPki(given.pki), given.nodes, given.place_pods)
    uvloop.run(fleet.run(given.port))


if __name__ == "__main__":
    main()
