"""A write whose answer was lost is given a final outcome, in both stores."""

import secrets
from types import SimpleNamespace

import pytest

from kubestage.api.errors import ApiError, unavailable
from kubestage_registry.storage.backend import Moved
from kubestage_registry.storage.fence import FENCE_KEY, Fence
from kubestage_registry.storage.sqlite import Sqlite
from tests.storage.etcds import read


@pytest.fixture(params=["etcd", "sqlite"])
async def store(request, plain_etcd):
    if request.param == "etcd":
        async with plain_etcd.backend() as backend:
            yield backend
    else:
        backend = await Sqlite.open(":memory:")
        yield backend
        await backend.close()


def fenced(backend, prefix):
    fence = Fence(backend, prefix)
    fence.cover("things")
    return fence


async def test_a_late_write_is_stopped_and_other_replicas_go_on(store):
    at, on_their_way = f"/{secrets.token_hex(4)}/", []

    async def commit(key, *rest):
        if key.endswith("/late"):
            on_their_way.append((key, *rest))
            raise unavailable("no answer")
        return await store.commit(key, *rest)

    ours, theirs = fenced(SimpleNamespace(commit=commit, range=store.range), at), fenced(store, at)
    await ours.commit(at + "things/answered", b"1", 0)
    await ours.settle()
    assert await read(store, at + FENCE_KEY) is None
    for number in range(2):
        with pytest.raises(ApiError):
            await ours.commit(at + "things/late", b"1", 0)
        await ours.settle()
        with pytest.raises(Moved):
            await store.commit(*on_their_way.pop())
        await theirs.commit(f"{at}things/{number}", b"1", 0)
    with pytest.raises(Moved):
        await theirs.commit(at + "things/orphan", b"1", 0, 0, [(at + "parent", 1)])
