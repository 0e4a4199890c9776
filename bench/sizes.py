"""Many watches, namespaces and definitions. Each names its steps, to be measured apart."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from contextlib import AbstractContextManager

import orjson

from bench.client import Client, Exchange, connected
from bench.figures import check
from bench.servers import Subject
from bench.watches import Arrivals, touch
from kubestage.codec import JSON
from tests.harness import config_map, heavy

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


def _of_real_size(number: int) -> bytes:
    """About 60 KB, the median of Gateway API's: 300 described fields, and ten rules."""
    field = {"type": "string", "maxLength": 253, "description": f"{number} " + "Some words. " * 12}
    rule = {"rule": f"!has(self.f0) || self.f0 != 'reserved-{number}'"}
    part = {"type": "object", "properties": {f"f{n}": field for n in range(30)}}
    parts = {f"p{n}": part | {"x-kubernetes-validations": [rule]} for n in range(10)}
    return orjson.dumps(heavy.definition(f"Kind{number}x", {"type": "object", "properties": parts}))


async def definitions(subject: Subject, count: int, step: Step) -> None:
    numbers, group = [str(number) for number in range(count)], f"/apis/{heavy.GROUP}/v1"
    async with connected(subject) as client:

        async def until_served(wanted: int) -> None:
            def served() -> int:
                reply = subject.server.request("GET", group)
                return len(reply.ok()["resources"]) if reply.code == 200 else 0

            async with asyncio.timeout(_PATIENCE_SECONDS):
                while await asyncio.to_thread(served) != wanted:
                    await asyncio.sleep(0.5)

        def create_one(number: str) -> Exchange:
            obj = {"apiVersion": f"{heavy.GROUP}/v1", "kind": f"Kind{number}x"}
            body = orjson.dumps(obj | {"metadata": {"name": "a"}, "spec": {"p0": {"f0": "a"}}})
            return client.ask(
                f"{group}/namespaces/default/kind{number}xs", method="POST", body=body
            )

        with step("install"):
            await _each(
                numbers, lambda n: client.ask(heavy.CRDS, method="POST", body=_of_real_size(int(n)))
            )
            await until_served(count)
        with step("create one object of each"):
            await _each(numbers, create_one)
        with step("OpenAPI"):
            await client.ask(f"/openapi/v3{group}").whole()
        with step("delete a fifth"):
            paths = [f"{heavy.CRDS}/kind{number}xs.{heavy.GROUP}" for number in numbers[::5]]
            await _each(paths, lambda path: client.ask(path, method="DELETE"))
            await until_served(count - len(paths))


Work = Callable[[Subject, int, Step], Coroutine[None, None, None]]
SIZES: tuple[tuple[str, int, Work], ...] = (
    ("watches", 10_000, reconnecting_watches),
    ("namespaces", 5000, namespaces),
    ("definitions", 1000, definitions),
)
