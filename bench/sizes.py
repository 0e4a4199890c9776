"""Many watches, and many namespaces. Each names its steps, so that they are measured apart."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from contextlib import AbstractContextManager

import orjson

from bench.client import Client, Exchange, connected
from bench.figures import check
from bench.servers import Subject
from bench.watches import Arrivals, touch
from kubestage.codec import JSON
from tests.harness import config_map

Step = Callable[[str], AbstractContextManager[None]]

_NAMESPACES = "/api/v1/namespaces"
_MAPS = f"{_NAMESPACES}/default/configmaps"
_AT_ONCE = 20
_PATIENCE_SECONDS = 900


async def _until(condition: Callable[[], bool]) -> None:
    async with asyncio.timeout(_PATIENCE_SECONDS):
        while not condition():
            await asyncio.sleep(0.1)


async def _watch(client: Client, path: str) -> Arrivals:
    """Tries again after a 429, as an informer does."""
    while True:
        exchange = client.ask(path, arrivals := Arrivals(JSON))
        if (status := await exchange.status) != 429:
            check("a watch's status", status, 200)
            return arrivals
        await asyncio.sleep(1)


async def _each(items: Sequence[str], ask: Callable[[str], Exchange]) -> None:
    remaining = iter(items)

    async def work() -> None:
        for item in remaining:
            await ask(item).whole()

    await asyncio.gather(*(work() for _ in range(_AT_ONCE)))


async def reconnecting_watches(subject: Subject, count: int, step: Step) -> None:
    """Each is of one object, as a kubelet's is. A tenth of those changed while they were away."""
    names = [f"map-{number}" for number in range(count)]
    since = subject.server.create(config_map("first"), "default")["metadata"]["resourceVersion"]
    path = f"{_MAPS}?watch=true&resourceVersion={since}&fieldSelector=metadata.name%3D"
    async with connected(subject, count) as client:
        await asyncio.gather(*(_watch(client, path + name) for name in names))
    async with connected(subject) as writer, connected(subject, count) as client:
        changed = names[::10]
        await _each(
            changed, lambda n: writer.ask(_MAPS, method="POST", body=orjson.dumps(config_map(n)))
        )
        with step("reconnect at once"):
            arrivals = await asyncio.gather(*(_watch(client, path + name) for name in names))
            await _until(lambda: all(each.times for each in arrivals[::10]))
            await touch(writer, f"{_MAPS}/{names[0]}")
            await _until(lambda: len(arrivals[0].times) == 2)
        check("events", sum(len(each.times) for each in arrivals), len(changed) + 1)


async def namespaces(subject: Subject, count: int, step: Step) -> None:
    """Only kubestage has controllers here, so only its namespaces get accounts and go away."""
    names = [f"space-{number}" for number in range(count)]
    has_controllers = subject.server.name == "kubestage"
    async with connected(subject, 200) as client:

        async def listed(path: str) -> list[object]:
            return list(orjson.loads(await client.ask(path).whole())["items"])

        def create(name: str) -> Exchange:
            body = orjson.dumps({"metadata": {"name": name, "labels": {"bench": "a"}}})
            return client.ask(_NAMESPACES, method="POST", body=body)

        ours = f"{_NAMESPACES}?labelSelector=bench"
        accounts = await _watch(client, "/api/v1/serviceaccounts?watch=true")
        with step("create"):
            await _each(names, create)
            await _until(lambda: not has_controllers or len(accounts.times) >= count)
        with step("list and watch"):
            for _ in range(10):
                check("namespaces listed", len(await listed(ours)), count)
            events = await _watch(client, f"{ours}&watch=true")
            await _until(lambda: len(events.times) >= count)
        doomed = names[::5]
        with step("delete a fifth"):
            await _each(doomed, lambda name: client.ask(f"{_NAMESPACES}/{name}", method="DELETE"))
            changes = len(doomed) * (2 if has_controllers else 1)
            await _until(lambda: len(events.times) >= count + changes)
        while has_controllers and len(await listed(ours)) > count - len(doomed):
            await asyncio.sleep(0.5)


Work = Callable[[Subject, int, Step], Coroutine[None, None, None]]
SIZES: tuple[tuple[str, int, Work], ...] = (
    ("watches", 10_000, reconnecting_watches),
    ("namespaces", 5000, namespaces),
)
