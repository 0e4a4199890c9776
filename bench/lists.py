"""Lists, whole and narrow, and the memory that they take."""

import asyncio
import time
from collections.abc import Iterator

import uvloop

from bench.client import connected
from bench.data import PODS, PODS_PER_NODE, RARE, SHOPS, await_shops, node_of
from bench.figures import Figure, check, percentile
from bench.load import Load, run, under_way
from bench.requests import ENCODINGS
from bench.servers import Subject
from kubestage import codec
from kubestage.codec import JSON

_STREAMING = (
    "?watch=true&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true"
)
_END_MARK = b"k8s.io/initial-events-end"
_LISTS_AT_ONCE = 20


def _milliseconds(subject: Subject, path: str, items: int, form: str, **headers: str) -> float:
    reply = subject.server.request("GET", path, headers={"Accept": form, **headers})
    check(f"the status of {path}", reply.code, 200)
    check(f"items of {path}", len(codec.parse(reply.content, form).value["items"]), items)
    count = 3 if items > PODS_PER_NODE else 50
    result = run(subject, Load([path], count, accept=form, headers=headers))
    return percentile(result.latencies, 0.5) * 1e3


async def _streaming_milliseconds(subject: Subject, items: int) -> float:
    lines, tail, ended = 0, b"", asyncio.Event()

    def count(data: bytes) -> None:
        nonlocal lines, tail
        lines, tail = lines + data.count(b"\n"), (tail + data[-1000:])[-1000:]
        if _END_MARK in tail and tail.endswith(b"\n"):
            ended.set()

    async with connected(subject) as client:
        began = time.perf_counter()
        await client.ask(PODS + _STREAMING, count).accepted()
        await asyncio.wait_for(ended.wait(), 60)
        check("events of a streaming list", lines, items + 1)
        return (time.perf_counter() - began) * 1e3


def lists(subject: Subject, count: int) -> Iterator[Figure]:
    row = f"list {count:,} pods"
    for name, form in ENCODINGS.items():
        taken = _milliseconds(subject, PODS, count, form)
        yield Figure(f"{row}, {name}", taken, "ms", 8 if form == JSON else 6)
    gzipped = _milliseconds(subject, PODS, count, JSON, **{"accept-encoding": "gzip"})
    yield Figure(f"{row}, gzip", gzipped, "ms", 3)
    yield Figure(f"{row}, streaming", uvloop.run(_streaming_milliseconds(subject, count)), "ms", 3)
    for few, how, query in (
        (RARE, "label", "labelSelector=tier=rare"),
        (PODS_PER_NODE, "node", f"fieldSelector=spec.nodeName={node_of(1)}"),
    ):
        taken = _milliseconds(subject, f"{PODS}?{query}", few, JSON)
        yield Figure(f"list {few} of them by {how}", taken, "ms", 1.2 if how == "node" else 1)
    await_shops(subject.server)
    taken = _milliseconds(subject, SHOPS, count, JSON)
    yield Figure(f"list {count:,} custom resources", taken, "ms", 5)


def settled_memory(subject: Subject, count: int, target: float) -> Figure:
    """Once every pod has been asked for in both encodings, as it is in a cluster."""
    for form in ENCODINGS.values():
        size = run(subject, Load([PODS], 1, accept=form)).body_bytes
        check(f"a list has at least a kilobyte for each of {count} pods", size > count * 1000, True)
    time.sleep(5)
    return Figure(f"memory with {count:,} pods", subject.resident_mib(), "MiB", target)


def memory(subject: Subject, count: int) -> Iterator[Figure]:
    yield (settled := settled_memory(subject, count, 2))
    peak = settled.value
    load = Load([PODS], _LISTS_AT_ONCE, _LISTS_AT_ONCE)
    with under_way(subject, load) as result:
        while not result.is_over():
            peak = max(peak, subject.resident_mib())
            time.sleep(0.25)
    yield Figure(f"its peak under {_LISTS_AT_ONCE} lists at once", peak, "MiB", 2)
