"""A large cluster, and one a tenth of its size: nodes renew leases and watch their pods.

The large one is also measured under the small one's load, which tells size from load.
"""

import argparse
import asyncio
import gc
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

import orjson
import uvloop

from bench.client import Client, connected
from bench.data import LEASES, PODS, PODS_PER_NODE, name_of, node_of, prepare
from bench.figures import Figure, Figures, check, median, percentile, shown, table
from bench.servers import SERVERS, Subject, etcd_on, running
from bench.watches import open_watches, touch
from kubestage.api.objects import Object

_RENEWAL_SECONDS = 10.0
_STEADY_SECONDS = 20.0
_GET_PAUSE = 0.02


async def _timed(work: Awaitable[object]) -> float:
    began = time.perf_counter()
    await work
    return time.perf_counter() - began


class _Nodes:
    """Each renews its Lease every ten seconds, as a kubelet does."""

    def __init__(self, client: Client, leases: list[Object]) -> None:
        self.latencies: list[float] = []
        self.refused = 0
        self._client = client
        self._leases = leases

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for number, lease in enumerate(self._leases):
                group.create_task(self._renew(lease, _RENEWAL_SECONDS * number / len(self._leases)))

    async def _renew(self, lease: Object, delay: float) -> None:
        await asyncio.sleep(delay)
        path = f"{LEASES}/{lease['metadata']['name']}"
        while True:
            began = time.perf_counter()
            lease["spec"]["renewTime"] = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
            asked = self._client.ask(path, method="PUT", body=orjson.dumps(lease))
            if await asked.status == 429:
                self.refused += 1
            else:
                lease = orjson.loads(await asked.whole())
                self.latencies.append(time.perf_counter() - began)
            await asyncio.sleep(began + _RENEWAL_SECONDS - time.perf_counter())


async def _get(client: Client, path: str) -> None:
    """Asks again after a 429, as client-go does."""
    while await (asked := client.ask(path)).status == 429:
        await asyncio.sleep(1)
    await asked.whole()


async def _p99_of_gets(client: Client, during: Awaitable[object]) -> float:
    over, latencies = asyncio.ensure_future(during), list[float]()
    while not over.done():
        latencies.append(await _timed(_get(client, f"{PODS}/{name_of(len(latencies))}")))
        await asyncio.sleep(_GET_PAUSE)
    over.result()
    return percentile(latencies, 0.99) * 1e3


async def _list_all(client: Client, pods: int) -> None:
    sizes: list[int] = []
    await client.ask(PODS, lambda data: sizes.append(len(data))).whole()
    check("a list has at least a kilobyte for each pod", sum(sizes) > pods * 1000, True)


async def _under_load(subject: Subject, pods: int, count: int) -> AsyncIterator[Figure]:
    """`count` nodes are at work."""
    async with (
        connected(subject, count) as watching,
        connected(subject, count) as renewing,
        connected(subject) as getting,
        connected(subject) as listing,
    ):
        await _list_all(listing, pods)
        quiet = [await _timed(_list_all(listing, pods)) for _ in range(3)]
        yield Figure("list every pod, with no other load", statistics.median(quiet), "s")
        leases = orjson.loads(await getting.ask(LEASES).whole())
        since = leases["metadata"]["resourceVersion"]
        query = f"{PODS}?watch=true&resourceVersion={since}&fieldSelector=spec.nodeName="
        began = time.perf_counter()
        arrivals = await open_watches(watching, [query + node_of(each) for each in range(count)])
        yield Figure("open every node's watch", time.perf_counter() - began, "s")

        nodes = _Nodes(renewing, leases["items"][:count])
        renewals = asyncio.create_task(nodes.run())
        yield Figure("get, p99", await _p99_of_gets(getting, asyncio.sleep(_STEADY_SECONDS)), "ms")
        yield Figure("renew a lease, p99", percentile(nodes.latencies, 0.99) * 1e3, "ms")
        by_node = f"{PODS}?fieldSelector=spec.nodeName="
        await getting.ask(by_node + node_of(0)).whole()
        lists = [await _timed(getting.ask(by_node + node_of(n)).whole()) for n in range(100)]
        yield Figure("list one node's pods, p99", percentile(lists, 0.99) * 1e3, "ms")
        changes = []
        for number in range(100):
            began = time.perf_counter()
            await touch(getting, f"{PODS}/{name_of(number * PODS_PER_NODE)}")
            while not arrivals[number].times:
                await asyncio.sleep(0.001)
            changes.append(arrivals[number].times[0] - began)
        check("nodes that heard of a change", sum(bool(each.times) for each in arrivals), 100)
        yield Figure("a pod's change reaches its node, p99", percentile(changes, 0.99) * 1e3, "ms")

        whole = asyncio.create_task(_timed(_list_all(listing, pods)))
        yield Figure("get during a whole list, p99", await _p99_of_gets(getting, whole), "ms")
        yield Figure("list every pod, under that load", whole.result(), "s")
        stalled = listing.ask(PODS, reads=False)
        during = await _p99_of_gets(getting, asyncio.sleep(_STEADY_SECONDS / 2))
        yield Figure("get beside a list that is not read, p99", during, "ms")
        stalled.cancel()
        yield Figure("lease renewals refused", nodes.refused, "")
        yield Figure("memory", subject.resident_mib(), "MiB")
        if renewals.done():
            renewals.result()
        renewals.cancel()


async def _measure(subject: Subject, pods: int, nodes: int) -> Figures:
    found: Figures = defaultdict(list)
    found["start to ready"].append(Figure("", subject.start_seconds, "s"))
    async for figure in _under_load(subject, pods, nodes):
        print(f"{subject.server.name}, {pods:,}: {figure.row}: {shown([figure])}", file=sys.stderr)
        found[figure.row].append(figure)
    return found


def _growth(titles: Sequence[str], columns: Mapping[str, Figures]) -> str:
    """Each server's columns, as times its first."""
    firsts: dict[str, Figures] = {}
    grown: dict[str, list[str]] = defaultdict(list)
    shown_titles = []
    for title in titles:
        first = firsts.setdefault(title.partition(",")[0], columns[title])
        if first is not columns[title]:
            shown_titles.append(title)
            for row, figures in columns[title].items():
                if figures[0].unit:
                    grown[row].append(f"{median(figures) / median(first[row]):.1f}")
    return table(["Growth", *shown_titles], *([row, *cells] for row, cells in grown.items()))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.scale", description=__doc__)
    parser.add_argument("--pods", type=int, default=150_000, help="30,000 or more")
    most = parser.parse_args().pods
    if most < 30_000:
        parser.error("--pods: the smaller cluster needs 100 nodes, so 30,000 is the least")
    # This process's own pauses would count as the server's.
    gc.disable()
    columns: dict[str, Figures] = {}
    for pods in (most // 10, most):
        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder)
            copy_to = prepare(scratch / "data", {PODS: pods, LEASES: pods // PODS_PER_NODE})
            for name in SERVERS:
                with etcd_on(copy_to(scratch / name)) as etcd, running(name, scratch, etcd) as it:
                    for nodes in sorted({size // PODS_PER_NODE for size in (most // 10, pods)}):
                        found = uvloop.run(_measure(it, pods, nodes))
                        columns[f"{name}, {pods:,} pods, {nodes:,} nodes"] = found
    titles = sorted(columns, key=lambda title: title.partition(",")[0])
    rows = ([row, *(shown(columns[title][row]) for title in titles)] for row in found)
    print(table(["", *titles], *rows), "", _growth(titles, columns), sep="\n")


if __name__ == "__main__":
    main()
