"""What a request pays in CPU for the timings from which it could be traced afterwards.

This checkout and an earlier commit serve the same load at the same time, so that a machine whose
speed drifts treats them alike.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import orjson

from bench.data import PODS, grant_user, new_namespace
from bench.figures import table
from bench.load import Load, run
from bench.objects import pod
from bench.requests import IN_FLIGHT
from bench.servers import Subject, etcd_on, running

MOST_FOR_A_GET = 0.05
_ROOT = Path(__file__).resolve().parent.parent
_FIRST_OF_TIMINGS = "lib/kubestage/telemetry/timeline.py"


def _git(*arguments: str) -> bytes:
    return subprocess.check_output(["git", *arguments], cwd=_ROOT)


@contextmanager
def _serving(commit: str | None, sampled: float) -> Iterator[Subject]:
    with tempfile.TemporaryDirectory() as scratch, etcd_on(folder := Path(scratch)) as etcd:
        source = _ROOT if commit is None else folder
        if commit is not None:
            archive = _git("archive", commit, "lib", "services")
            subprocess.run(["tar", "--extract"], input=archive, cwd=folder, check=True)
        packages = os.pathsep.join(map(str, [source / "lib", *source.glob("services/*")]))
        with (
            patch.dict(os.environ, PYTHONPATH=packages),
            running("kubestage", folder, etcd, share=sampled) as it,
        ):
            grant_user(it.server)
            it.server.create(pod("web"), new_namespace(it.server, "shop"))
            yield it


def _gets(_: Subject) -> Load:
    return Load([f"{PODS}/web"], 4000, IN_FLIGHT)


def _creates(subject: Subject) -> Load:
    obj = pod("") | {"metadata": {"generateName": "web-"}}
    path = PODS.replace("/shop/", f"/{new_namespace(subject.server)}/")
    return Load([path], 256, IN_FLIGHT, "POST", orjson.dumps(obj))


def _costs(
    subjects: Sequence[Subject], make: Callable[[Subject], Load], rounds: int
) -> list[list[float]]:
    """Each subject's CPU for a request, in each round but the first."""
    costs: list[list[float]] = [[] for _ in subjects]
    with ThreadPoolExecutor() as pool:
        for _ in range(rounds + 1):
            results = pool.map(run, subjects, list(map(make, subjects)))
            for its_costs, result in zip(costs, results, strict=True):
                its_costs.append(result.cpu.total() / result.count)
    return [each[1:] for each in costs]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.tracing", description=__doc__)
    parser.add_argument("--against", metavar="COMMIT", help="by default, the last without timings")
    parser.add_argument("--rounds", type=int, default=48, help="of gets; creates have a quarter")
    parser.add_argument("--sampled", type=float, default=0, help="the share traced in full; none")
    options = parser.parse_args()
    first = _git("log", "--diff-filter=A", "--format=%h", "--", _FIRST_OF_TIMINGS).decode().strip()
    rows, extras = [], []
    with (
        _serving(options.against or f"{first}^", options.sampled) as earlier,
        _serving(None, options.sampled) as present,
    ):
        for name, make, share in (("get", _gets, 1), ("create", _creates, 4)):
            before, now = _costs((earlier, present), make, max(2, options.rounds // share))
            ratios = [new / old - 1 for old, new in zip(before, now, strict=True)]
            low, middle, high = statistics.quantiles(ratios)
            extras.append(middle)
            medians = (f"{statistics.median(each) * 1e6:,.0f} µs" for each in (before, now))
            rows.append((name, *medians, f"{middle:+.1%} ({low:+.1%} to {high:+.1%})"))
    print(table(("CPU for a pod's", "Earlier", "Now", "Median change (quartiles)"), *rows))
    return int(extras[0] > MOST_FOR_A_GET)


if __name__ == "__main__":
    raise SystemExit(main())
