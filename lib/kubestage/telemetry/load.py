"""This process's running totals of work and of waiting, for `kubestage top` and Prometheus."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import REGISTRY
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

_MOST_CAUSES = 200


@dataclass(slots=True)
class Total:
    count: int = 0
    errors: int = 0
    seconds: float = 0.0


class _Waits(dict[str, Total]):
    def __missing__(self, cause: str) -> Total:
        # Webhooks come and go, under any names.
        is_one_too_many = len(self) >= _MOST_CAUSES and cause.startswith("webhook ")
        return self.setdefault("webhook (others)" if is_one_too_many else cause, Total())


served: defaultdict[str, Total] = defaultdict(Total)
"""By stage."""
waits = _Waits()
"""By a stage's name, `etcd` or `webhook NAME`. A stage's own work on a call is no wait."""
own = Total()
"""Waits for this process's event loop, and for its threads."""
loop_lag = Total()


class _Metrics(Collector):
    def collect(self) -> Iterator[CounterMetricFamily]:
        calls = CounterMetricFamily(
            "kubestage_waits", "Calls to another stage, to etcd or to a webhook.", labels=["cause"]
        )
        seconds = CounterMetricFamily(
            "kubestage_wait_seconds",
            "How long they queued at that stage, or took there. The cause `self` is this replica.",
            labels=["cause"],
        )
        for cause, total in (waits | {"self": own}).items():
            calls.add_metric([cause], total.count)
            seconds.add_metric([cause], total.seconds)
        yield from (calls, seconds)


REGISTRY.register(_Metrics())
