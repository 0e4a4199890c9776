"""The metrics that every stage has: rate, errors, latency and saturation."""

import asyncio
from functools import cache

from prometheus_client import Gauge, Histogram

from kubestage.meters import Series, Spread
from kubestage.telemetry import load

LATENCY_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)

_CALLS = Spread(
    "kubestage_call_duration_seconds",
    "Calls that a stage served, by the HTTP code of their outcome.",
    ("stage", "method", "code"),
    buckets=LATENCY_BUCKETS,
    dated=True,
)
CALLS_IN_FLIGHT = Gauge("kubestage_calls_in_flight", "Calls that a stage is serving.", ("stage",))
PEER_REPLICAS = Gauge(
    "kubestage_peer_replicas", "Replicas of another stage that take calls.", ("stage", "peer")
)
_LOOP_LAG = Histogram(
    "kubestage_event_loop_lag_seconds",
    "How long work waits for a replica's one thread. A stage whose lag grows needs replicas.",
    ("stage",),
    buckets=LATENCY_BUCKETS,
)


@cache
def call_duration(stage: str, method: str, code: int) -> Series:
    return _CALLS.labels(stage, method, str(code))


async def measure_loop_lag(stage: str, interval: float = 0.5) -> None:
    loop = asyncio.get_running_loop()
    while True:
        due = loop.time() + interval
        await asyncio.sleep(interval)
        _LOOP_LAG.labels(stage).observe(lag := max(0.0, loop.time() - due))
        load.loop_lag.count += 1
        load.loop_lag.seconds += lag
