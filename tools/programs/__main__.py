"""python -m tools.programs up|test|bench|PROGRAM...: fetch programs and print their paths."""

import argparse
import sys

from kubestage.local.programs import PROGRAMS, find
from tools.programs import fetch_all

_STORES = ["etcd", "nats-server"]
# `kubestage up` runs without these, and says what is lost.
_OPTIONAL_FOR_UP = ["jaeger-all-in-one", "kubectl", "kube-controller-manager", "kube-scheduler"]
SETS = {
    "up": _STORES,
    "test": [name for name in PROGRAMS if name not in ("h2load", "haproxy")],
    "bench": [*_STORES, "kube-apiserver", "h2load"],
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.programs", description=__doc__)
    parser.add_argument("names", nargs="+", choices=[*SETS, *PROGRAMS], metavar="NAME")
    chosen = parser.parse_args().names
    failures = fetch_all(name for each in chosen for name in SETS.get(each, [each]))
    warnings = fetch_all(_OPTIONAL_FOR_UP) if "up" in chosen else []
    for message in (*warnings, *failures):
        print(message, file=sys.stderr)
    for name in chosen:
        if name in PROGRAMS and (path := find(name)):
            print(path)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
