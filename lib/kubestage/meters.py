"""Metrics that every request updates, at a tenth of the cost of prometheus_client's own.

They take no lock, since nearly all updates come from one event loop.
"""

import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate

from prometheus_client import REGISTRY
from prometheus_client.core import HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

Labels = tuple[str, ...]

USUAL_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
REQUEST_BUCKETS = (
    *(0.005, 0.025, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1, 1.25, 1.5),
    *(2, 3, 4, 5, 6, 8, 10, 15, 20, 30, 45, 60),
)


def doubling(first: float, count: int) -> list[float]:
    return [first * 2**step for step in range(count)]


class Series:
    """A histogram's values under one set of labels."""

    __slots__ = ("_buckets", "counts", "created", "total")

    def __init__(self, buckets: Sequence[float]) -> None:
        self._buckets = buckets
        self.counts = [0] * (len(buckets) + 1)
        """Each bucket's own, and that of what is above the last."""
        self.total = 0.0
        self.created = time.time()

    def observe(self, value: float) -> None:
        self.counts[bisect_left(self._buckets, value)] += 1
        self.total += value


class Spread(Collector):
    """A histogram. A `dated` one has the `_created` series that prometheus_client's have."""

    def __init__(
        self,
        name: str,
        help: str,
        labels: Labels = (),
        buckets: Sequence[float] = USUAL_BUCKETS,
        *,
        dated: bool = False,
    ) -> None:
        self._name, self._help, self._labels, self._buckets = name, help, labels, buckets
        self._dated = dated
        self._series: dict[Labels, Series] = defaultdict(lambda: Series(buckets))
        if not labels:
            self._series[()]
        REGISTRY.register(self)

    def labels(self, *labels: str) -> Series:
        return self._series[labels]

    def observe(self, value: float, *labels: str) -> None:
        self._series[labels].observe(value)

    def collect(self) -> Iterator[Metric]:
        family = HistogramMetricFamily(self._name, self._help, labels=self._labels)
        bounds = [*map(floatToGoString, self._buckets), "+Inf"]
        for labels, series in list(self._series.items()):
            buckets = list(zip(bounds, accumulate(series.counts), strict=True))
            family.add_metric(labels, buckets, series.total)
            if self._dated:
                named = dict(zip(self._labels, labels, strict=True))
                family.add_sample(f"{self._name}_created", named, series.created)
        yield family


class Count(Collector):
    """A counter that keeps its name, where prometheus_client would add `_total` to it."""

    def __init__(self, name: str, help: str, labels: Labels = (), is_typed: bool = True) -> None:
        self._name, self._help, self._labels = name, help, labels
        self._stem = name.removesuffix("_total") if is_typed else name
        self._series: dict[Labels, int] = defaultdict(int, {} if labels else {(): 0})
        REGISTRY.register(self)

    def add(self, *labels: str) -> None:
        self._series[labels] += 1

    def collect(self) -> Iterator[Metric]:
        family = Metric(
            self._stem, self._help, "unknown" if self._stem == self._name else "counter"
        )
        for labels, count in list(self._series.items()):
            family.add_sample(self._name, dict(zip(self._labels, labels, strict=True)), count)
        yield family
