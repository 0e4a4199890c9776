"""Measures kubestage and kube-apiserver by turns, and prints the figures side by side."""

import argparse
import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench.chart import draw
from bench.data import PODS, SHOPS, prepare
from bench.figures import Figure, Figures, comparison, cpu_costs
from bench.lists import lists, memory, settled_memory
from bench.requests import Requests
from bench.servers import ONE_PROCESS, SERVERS, Subject, etcd_on, running
from bench.watches import few_watches, watches

_WORK = ("gets", "lists", "watches", "updates", "creates")
_GROUPS = (*_WORK, "memory", "small", "start", "binary")
_FEW_PODS, _FEW_WATCHERS = 2000, 200

Group = Callable[[], Iterator[Figure]]


def work_groups(subject: Subject, given: argparse.Namespace) -> dict[str, Group]:
    requests = Requests(subject, given.requests, given.pods)
    return {
        "gets": requests.gets,
        "lists": partial(lists, subject, given.pods),
        "watches": partial(watches, subject, given.watchers),
        "updates": requests.updates,
        "creates": requests.creates,
    }


@contextmanager
def _both(copy_to: Callable[[Path], Path], scratch: Path) -> Iterator[list[Subject]]:
    """Each of `SERVERS`, on an etcd of its own."""
    with ExitStack() as stack:
        etcds = {name: stack.enter_context(etcd_on(copy_to(scratch / name))) for name in SERVERS}
        yield [stack.enter_context(running(name, scratch, etcd)) for name, etcd in etcds.items()]


def _work(given: argparse.Namespace, scratch: Path) -> Iterator[tuple[str, Figure]]:
    copy_to = prepare(scratch / "data", {PODS: given.pods, SHOPS: given.pods})
    with _both(copy_to, scratch) as subjects:
        groups = [work_groups(subject, given) for subject in subjects]
        for group in _WORK:
            for _ in range(given.repeats * (group in given.only)):
                # Row by row, so that a machine whose speed drifts treats the two alike.
                for figures in zip(*(each[group]() for each in groups), strict=True):
                    yield from zip(SERVERS, figures, strict=True)


def _memory(given: argparse.Namespace, scratch: Path) -> Iterator[tuple[str, Figure]]:
    copy_to = prepare(scratch / "data", {PODS: 5 * given.pods})
    for name in SERVERS:
        # Twenty such lists at once take kube-apiserver longer than the usual minute.
        patient = "--request-timeout=10m"
        with etcd_on(copy_to(scratch / name)) as etcd, running(name, scratch, etcd, patient) as it:
            yield from ((name, figure) for figure in memory(it, 5 * given.pods))


def _small(given: argparse.Namespace, scratch: Path) -> Iterator[tuple[str, Figure]]:
    copy_to = prepare(scratch / "data", {PODS: _FEW_PODS})
    with _both(copy_to, scratch) as subjects:
        both = list(zip(SERVERS, subjects, strict=True))
        yield from ((name, settled_memory(it, _FEW_PODS, 1)) for name, it in both)
        yield from ((name, few_watches(it, _FEW_WATCHERS)) for name, it in both * given.repeats)


def _binary(given: argparse.Namespace, scratch: Path) -> Iterator[tuple[str, Figure]]:
    """kubestage-apiserver, under the very command line that kube-apiserver gets."""
    copy_to = prepare(scratch / "data", {PODS: _FEW_PODS})
    for number, name in enumerate(SERVERS * given.repeats):
        directory, program = scratch / str(number), ONE_PROCESS if name == SERVERS[0] else name
        with etcd_on(copy_to(directory)) as etcd, running(program, directory, etcd) as subject:
            requests = Requests(subject, given.requests // 2, _FEW_PODS)
            started = Figure(f"start with {_FEW_PODS:,} pods", subject.start_seconds, "s")
            for figure in (*requests.lone_gets(), *requests.lone_creates(), started):
                yield name, replace(figure, row=f"{ONE_PROCESS}: {figure.row}", target=1)


def _start(given: argparse.Namespace, scratch: Path) -> Iterator[tuple[str, Figure]]:
    for number, name in enumerate(SERVERS * given.repeats):
        (directory := scratch / str(number)).mkdir(parents=True)
        with etcd_on(directory) as etcd, running(name, directory, etcd, traced=False) as subject:
            yield name, Figure("start to ready", subject.start_seconds, "s", 1)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--pods", type=int, default=10_000, help="memory has five times as many")
    parser.add_argument("--requests", type=int, default=2000, help="creates; scales other rows")
    parser.add_argument("--watchers", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", action="append", choices=_GROUPS, help="may be repeated")
    parser.add_argument("--chart", type=Path, default=Path("bench.svg"), help="where it is drawn")
    given = parser.parse_args()
    given.only = given.only or _GROUPS
    found: dict[str, Figures] = {name: defaultdict(list) for name in SERVERS}
    others = {"memory": _memory, "small": _small, "start": _start, "binary": _binary}
    for groups, measure in ((_WORK, _work), *(([name], each) for name, each in others.items())):
        if set(groups) & set(given.only):
            with tempfile.TemporaryDirectory() as scratch:
                for name, figure in measure(given, Path(scratch)):
                    print(f"{name}: {figure.row}: {figure.value:,.1f}", file=sys.stderr)
                    found[name][figure.row].append(figure)
    ours, theirs = found.values()
    print(f"{os.cpu_count()} cores, shared by the server, etcd and the load. Medians and ranges.")
    print("", comparison(ours, theirs), "", cpu_costs(ours, theirs), sep="\n")
    draw(ours, theirs, given.chart)
    print(f"\nThe chart is in {given.chart}.")


if __name__ == "__main__":
    main()
