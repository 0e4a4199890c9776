"""One write after another, each to many watchers."""

import asyncio
import time
from collections.abc import Iterator

import orjson
import uvloop

from bench.client import Client, connected
from bench.data import PODS, SHOPS, await_shops, name_of
from bench.figures import Figure, check, percentile
from bench.servers import Subject
from kubestage.codec import JSON, PROTOBUF

_EVENTS = 100
_PAUSE = 0.05
# Flow control refuses one user who opens many more than this at once.
_OPENED_AT_ONCE = 50


class Arrivals:
    """When each of a watch's events had arrived whole."""

    def __init__(self, form: str) -> None:
        self.times: list[float] = []
        self._by_lines = form == JSON
        self._rest = b""

    def __call__(self, data: bytes) -> None:
        events = data.count(b"\n") if self._by_lines else 0
        rest = b"" if self._by_lines else self._rest + data
        while len(rest) >= (end := 4 + int.from_bytes(rest[:4])):
            events, rest = events + 1, rest[end:]
        self._rest = rest
        self.times += [time.perf_counter()] * events


async def open_watches(client: Client, paths: list[str], form: str = JSON) -> list[Arrivals]:
    arrivals = [Arrivals(form) for _ in paths]
    for start in range(0, len(paths), _OPENED_AT_ONCE):
        some = range(start, min(start + _OPENED_AT_ONCE, len(paths)))
        opening = [client.ask(paths[at], arrivals[at], accept=form).accepted() for at in some]
        await asyncio.gather(*opening)
    return arrivals


async def touch(client: Client, path: str) -> None:
    patch = orjson.dumps({"metadata": {"annotations": {"written": str(time.time())}}})
    merge = "application/merge-patch+json"
    await client.ask(path, method="PATCH", body=patch, content_type=merge).whole()


async def _fan_out(subject: Subject, path: str, form: str, count: int) -> tuple[float, float]:
    """The CPU for a delivered event, and the p99 from sending a write to a watcher's having it."""
    since = subject.server.request("GET", f"{path}?limit=1").ok()["metadata"]["resourceVersion"]
    async with connected(subject, count) as watchers, connected(subject) as writer:
        paths = [f"{path}?watch=true&resourceVersion={since}"] * count
        arrivals = await open_watches(watchers, paths, form)
        await asyncio.sleep(1)
        sent: list[float] = []
        before = subject.cpu_seconds()
        async with asyncio.timeout(300):
            for _ in range(_EVENTS):
                sent.append(time.perf_counter())
                await touch(writer, f"{path}/{name_of(7)}")
                await asyncio.sleep(sent[-1] + _PAUSE - time.perf_counter())
                while any(len(each.times) < len(sent) for each in arrivals):
                    await asyncio.sleep(_PAUSE / 5)
        used = (subject.cpu_seconds() - before).total()
    check("events for each watcher", {len(each.times) for each in arrivals}, {_EVENTS})
    delays = [got - at for each in arrivals for got, at in zip(each.times, sent, strict=True)]
    return used / len(delays), percentile(delays, 0.99)


def few_watches(subject: Subject, count: int) -> Figure:
    cpu, _ = uvloop.run(_fan_out(subject, PODS, JSON, count))
    return Figure(f"{count:,} watchers, JSON, CPU for an event", cpu * 1e6, "µs", 1)


def watches(subject: Subject, count: int) -> Iterator[Figure]:
    await_shops(subject.server)
    for name, path, form in (
        ("JSON", PODS, JSON),
        ("protobuf", PODS, PROTOBUF),
        ("custom resource", SHOPS, JSON),
    ):
        cpu, delay = uvloop.run(_fan_out(subject, path, form, count))
        row = f"{count:,} watchers, {name}"
        yield Figure(f"{row}, CPU for an event", cpu * 1e6, "µs", 2.5)
        yield Figure(f"{row}, p99", delay * 1e3, "ms", 1.2)
