"""Does memory stay bounded under greedy clients, and does cost grow no faster than the input?

python -m bench.bounds [--size 0.2] [--only unread] [--servers kubestage,reference]
"""

import argparse
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import uvloop

from bench import hoarding
from bench.data import grant_user, new_namespace
from bench.servers import SERVERS, Subject, etcd_on, running
from bench.sizes import SIZES, Work
from kubestage.runtime.files import raise_open_files_limit

# Ten times the input may cost this many times more. Below the floors, noise would decide.
_LINEAR = 15
_CPU_FLOOR_SECONDS, _MEMORY_FLOOR_MIB = 0.1, 10
_NEIGHBOUR_SECONDS = 2.0


@dataclass
class Cost:
    cpu: float = 0.0
    grown: Counter[str] = field(default_factory=Counter)
    """Each process's resident MiB at its highest, less what it began with."""


def _resident(subject: Subject) -> Counter[str]:
    return Counter({name: p.memory_info().rss >> 20 for name, p in subject.processes.items()})


@contextmanager
def _measured(subject: Subject) -> Iterator[Cost]:
    cost, done = Cost(), threading.Event()
    cpu, resident = subject.cpu_seconds(), _resident(subject)

    def sample() -> None:
        while not done.wait(0.05):
            cost.grown |= _resident(subject) - resident

    (sampling := threading.Thread(target=sample)).start()
    try:
        yield cost
    finally:
        done.set()
        sampling.join()
    cost.cpu = float((subject.cpu_seconds() - cpu).total())


@contextmanager
def _fresh(name: str, *own_flags: str) -> Iterator[Subject]:
    """A process keeps what it has grown by, which would hide the next case's growth."""
    flags = own_flags if name == "kubestage" else ()
    with (
        tempfile.TemporaryDirectory() as folder,
        etcd_on(Path(folder)) as etcd,
        running(name, Path(folder), etcd, *flags, traced=False) as subject,
    ):
        grant_user(subject.server)
        yield subject


def _verdict(name: str, met: bool) -> str:
    return "" if name != "kubestage" else "; met" if met else "; MISSED"


def _bounded(name: str, case: hoarding.Case, count: int) -> bool:
    with _fresh(name) as subject:
        new_namespace(subject.server, "large")
        hoarding.prepare(subject.server)
        with _measured(subject) as cost, case.run(subject.server, count):
            began = time.monotonic()
            subject.server.request("GET", "/api/v1/namespaces/large/configmaps/map-1").ok()
            neighbour = time.monotonic() - began
    met = cost.grown.total() <= case.most_mib and neighbour <= _NEIGHBOUR_SECONDS
    parts = ", ".join(f"{part} {mib}" for part, mib in cost.grown.most_common(2))
    print(
        f"{name:10} {count:,} {case.name}: grew by {cost.grown.total()} MiB ({parts}); "
        f"another user's get took {neighbour:.2f} s{_verdict(name, met)}",
        flush=True,
    )
    return met


def _steps(name: str, work: Work, count: int) -> tuple[dict[str, float], int]:
    """Each step's CPU, and the memory of all."""
    cpu: dict[str, float] = {}
    with _fresh(name, "--controllers=builtin") as subject, _measured(subject) as whole:

        @contextmanager
        def step(what: str) -> Iterator[None]:
            before = subject.cpu_seconds()
            yield
            cpu[what] = float((subject.cpu_seconds() - before).total())

        uvloop.run(work(subject, count, step))
    return cpu, whole.grown.total()


def _linear(name: str, what: str, work: Work, count: int) -> bool:
    few, few_mib = _steps(name, work, count // 10)
    many, many_mib = _steps(name, work, count)
    rows = [(f"{step}, CPU", few[step], many[step], "s", _CPU_FLOOR_SECONDS) for step in few]
    verdicts = []
    for row, tenth, whole, unit, floor in (
        *rows,
        ("memory", few_mib, many_mib, "MiB", _MEMORY_FLOOR_MIB),
    ):
        verdicts.append(whole <= _LINEAR * max(tenth, floor))
        print(
            f"{name:10} {count // 10:,} and {count:,} {what}, {row}: "
            f"{tenth:.3g} and {whole:.4g} {unit}{_verdict(name, verdicts[-1])}",
            flush=True,
        )
    return all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=float, default=1, help="the share of each case to run")
    parser.add_argument("--only", default="", help="words in the names of the cases to run")
    parser.add_argument("--servers", default=",".join(SERVERS))
    options = parser.parse_args()
    cases = [case for case in hoarding.CASES if options.only in case.name]
    sizes = [size for size in SIZES if options.only in f"many {size[0]}"]
    if not (cases or sizes):
        parser.error(f"no case's name has {options.only!r}")
    raise_open_files_limit()
    missed = False
    for name in options.servers.split(","):
        met = [_bounded(name, case, max(1, round(case.times * options.size))) for case in cases]
        for what, count, work in sizes:
            met.append(_linear(name, what, work, max(10, round(count * options.size))))
        missed |= name == "kubestage" and not all(met)
    return int(missed)


if __name__ == "__main__":
    raise SystemExit(main())
