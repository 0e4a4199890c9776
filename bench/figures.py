"""What the benchmarks measure, and the tables that show it."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

RATE = "req/s"


@dataclass(frozen=True)
class Figure:
    row: str
    value: float
    unit: str
    """More is better for `RATE`, and less for any other."""
    target: float = 0
    """How many times better than kube-apiserver it is meant to be."""
    cpu_per_request: Counter[str] = field(default_factory=Counter)


Figures = dict[str, list[Figure]]
"""Each row's repeats."""


def check(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise RuntimeError(f"{what}: found {found}, not {wanted}")


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[min(int(share * len(values)), len(values) - 1)]


def median(figures: Sequence[Figure]) -> float:
    return statistics.median(figure.value for figure in figures)


def times_better(ours: Sequence[Figure], theirs: Sequence[Figure]) -> float:
    ratio = median(ours) / median(theirs)
    return ratio if ours[0].unit == RATE else 1 / ratio


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 1 else f"{value:.2g}"


def shown(figures: Sequence[Figure]) -> str:
    values = sorted(figure.value for figure in figures)
    spread = f" ({_number(values[0])} to {_number(values[-1])})" if len(values) > 1 else ""
    return f"{_number(median(figures))} {figures[0].unit}{spread}".strip()


def table(*rows: Sequence[str]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])


def comparison(ours: Figures, theirs: Figures) -> str:
    def rows() -> Iterator[Sequence[str]]:
        for row, figures in ours.items():
            ratio, target = times_better(figures, theirs[row]), figures[0].target
            verdict = f"{target:.2g}, {'met' if ratio >= target else '**missed**'}" * bool(target)
            yield row, shown(figures), shown(theirs[row]), f"{ratio:.2f}", verdict

    return table(("Work", "kubestage", "kube-apiserver", "Times better", "Target"), *rows())


def _cost(figures: Sequence[Figure]) -> Counter[str]:
    costs = [figure.cpu_per_request for figure in figures]
    return Counter({part: statistics.median_low(each[part] for each in costs) for part in costs[0]})


def cpu_costs(ours: Figures, theirs: Figures) -> str:
    costs = {row: _cost(each) for row, each in ours.items() if each[0].cpu_per_request}
    parts = sorted({part for cost in costs.values() for part in cost})
    rows = (
        (row, *(f"{n:,}" for n in (*map(cost.__getitem__, parts), cost.total(), other)))
        for row, cost in costs.items()
        for other in [_cost(theirs[row]).total()]
    )
    return table(("CPU for a request, µs", *parts, "all", "kube-apiserver"), *rows)
