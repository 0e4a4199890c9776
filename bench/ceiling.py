"""What a write costs the replicas that did not make it, and so how many a cluster can follow.

Pods are written to etcd directly, one to a revision, while a client watches for the last.
"""

import asyncio
import tempfile
import time
from collections import Counter
from pathlib import Path

import uvloop

from bench.client import connected
from bench.data import PODS, copier, name_of, prepare
from bench.figures import table
from bench.servers import Subject, etcd_on, running
from bench.watches import open_watches

_PODS = 10_000
_FLAGS = {"kubestage": ["--scale=registry=2"], "reference": []}


def _rewrite(etcd: str, uid: str) -> None:
    with copier(etcd) as writer:
        writer.put(writer.copies(PODS, uid, _PODS + 1), at_once=1, in_flight=64)


async def _follow(subject: Subject, etcd: str) -> tuple[Counter[str], float]:
    """Each process's CPU for one event, and how many went by in a second."""
    first = subject.server.request("GET", f"{PODS}/{name_of(0)}").ok()["metadata"]
    since = subject.server.request("GET", f"{PODS}?limit=1").ok()["metadata"]["resourceVersion"]
    async with connected(subject) as client, asyncio.timeout(300):
        last = f"fieldSelector=metadata.name={name_of(_PODS)}"
        path = f"{PODS}?watch=true&resourceVersion={since}&{last}"
        (arrivals,) = await open_watches(client, [path])
        before, began = subject.cpu_seconds(), time.perf_counter()
        await asyncio.to_thread(_rewrite, etcd, first["uid"])
        while not arrivals.times:
            await asyncio.sleep(0.01)
        rate = _PODS / (time.perf_counter() - began)
        await asyncio.sleep(1)
        return subject.cpu_seconds() - before, rate


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        copy_to = prepare(scratch / "data", {PODS: _PODS + 1})
        for name, flags in _FLAGS.items():
            with (
                etcd_on(copy_to(scratch / name)) as etcd,
                running(name, scratch, etcd, *flags) as subject,
            ):
                used, rate = uvloop.run(_follow(subject, etcd))
            print(f"{name}: {rate:,.0f} events a second went by")
            for process, seconds in used.most_common():
                rows.append(
                    (process, f"{seconds / _PODS * 1e6:.0f}", f"{_PODS / max(seconds, 0.01):,.0f}")
                )
    print(table(("Process", "CPU for an event, µs", "Events a second on one core"), *rows))


if __name__ == "__main__":
    main()
