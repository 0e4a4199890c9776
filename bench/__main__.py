"""Measures kubestage and kube-apiserver in turn, and prints the figures side by side."""

import argparse
import os
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench.servers import running
from bench.work import Figure, Sizes, Work

GROUPS = ("gets", "lists", "creates", "updates", "watches")

Figures = dict[str, list[Figure]]


def measure(name: str, sizes: Sizes, groups: Sequence[str], repeats: int) -> Figures:
    figures: Figures = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch, running(name, Path(scratch)) as subject:
        print(f"{name}: storing {sizes.pods:,} pods", file=sys.stderr)
        work = Work(subject, sizes)
        for group in [*(each for each in groups for _ in range(repeats)), "footprint"]:
            print(f"{name}: {group}", file=sys.stderr)
            for figure in getattr(work, group)():
                figures[figure.row].append(figure)
    return figures


def _median(figures: Sequence[Figure]) -> float:
    return statistics.median(figure.value for figure in figures)


def _shown(figures: Sequence[Figure]) -> str:
    def number(value: float) -> str:
        return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"

    values = sorted(figure.value for figure in figures)
    spread = f" ({number(values[0])} to {number(values[-1])})" if len(values) > 1 else ""
    return f"{number(_median(figures))} {figures[0].unit}{spread}"


def report(ours: Figures, theirs: Figures) -> Iterator[str]:
    yield "| Work | kubestage | kube-apiserver | Times better |\n|---|---|---|---|"
    for row, figures in ours.items():
        ratio = _median(figures) / _median(theirs[row])
        ratio = ratio if figures[0].unit == "req/s" else 1 / ratio
        yield f"| {row} | {_shown(figures)} | {_shown(theirs[row])} | {ratio:.2f} |"
    costs = {
        row: each[-1].cpu_per_request for row, each in ours.items() if each[-1].cpu_per_request
    }
    parts = sorted({part for cost in costs.values() for part in cost})
    yield f"\n| CPU per request, µs | {' | '.join(parts)} | all | kube-apiserver |"
    yield "|---" * (len(parts) + 3) + "|"
    for row, cost in costs.items():
        cells = [
            *(cost[part] for part in parts),
            cost.total(),
            theirs[row][-1].cpu_per_request.total(),
        ]
        yield f"| {row} | {' | '.join(f'{cell:,}' for cell in cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--pods", type=int, default=10_000, help="how many are listed")
    parser.add_argument("--requests", type=int, default=4000, help="scales the other rows")
    parser.add_argument("--watchers", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", action="append", choices=GROUPS)
    given = parser.parse_args()
    sizes, groups = Sizes(given.pods, given.requests, given.watchers), given.only or GROUPS
    ours, theirs = (
        measure(each, sizes, groups, given.repeats) for each in ("kubestage", "reference")
    )
    print(f"{os.cpu_count()} cores, shared by the server, etcd and the load. Medians and ranges.\n")
    print(*report(ours, theirs), sep="\n")


if __name__ == "__main__":
    main()
