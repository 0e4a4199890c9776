"""One suite for both stores."""

import asyncio
import random
import secrets
from contextlib import aclosing, suppress

import pytest

from kubestage.api.errors import ApiError
from kubestage_registry.storage.backend import Compacted, Moved, Overtaken, Record, prefix_end
from kubestage_registry.storage.compaction import compact_regularly
from kubestage_registry.storage.sqlite import Sqlite
from tests.storage.etcds import read


@pytest.fixture(params=["etcd", "sqlite"])
async def store(request, tls_etcd, tmp_path):
    if request.param == "etcd":
        async with tls_etcd.backend() as backend:
            yield backend
    else:
        backend = await Sqlite.open(str(tmp_path / "db"))
        yield backend
        await backend.close()


@pytest.fixture
def at():
    """A prefix that no other test uses."""
    return f"/{secrets.token_hex(4)}/"


async def events(store, prefix, after, count):
    found = []
    async with asyncio.timeout(30), aclosing(store.watch(prefix, prefix_end(prefix), after)) as w:
        async for batch in w:
            found += batch.records
            if len(found) >= count:
                return found
    return found


async def test_a_write_needs_the_current_revision(store, at):
    first = await store.commit(at + "a", b"1", 0)
    for wrong in (0, first - 1, first + 1):
        with pytest.raises(Overtaken) as race:
            await store.commit(at + "a", b"2", wrong)
        assert race.value.current == Record(at + "a", b"1", first)
    assert await store.commit(at + "a", None, first) == first + 1 == await store.revision()
    with pytest.raises(Overtaken) as race:
        await store.commit(at + "a", b"2", first)
    assert race.value.current is None
    assert await store.commit(at + "a", None, 0) == first + 1
    assert await store.commit(at + "a", b"", 0) == first + 2
    assert await read(store, at + "a") == Record(at + "a", b"", first + 2)


async def test_a_write_can_depend_on_other_keys(store, at):
    old = await store.commit(at + "parent", b"1", 0)
    new = await store.commit(at + "parent", b"2", old)
    for wrong in ((at + "parent", old), (at + "missing", new)):
        with pytest.raises(Moved):
            await store.commit(at + "a", b"1", 0, 0, [(at + "parent", new), wrong])
    assert await store.commit(at + "a", b"1", 0, 0, [(at + "parent", new)]) == new + 1
    with pytest.raises(Overtaken):
        await store.commit(at + "a", b"1", 0, 0, [(at + "parent", old)])


async def test_one_of_many_racing_writers_wins(store, at):
    writes = (store.commit(at + "a", b"%d" % n, 0) for n in range(20))
    outcomes = await asyncio.gather(*writes, return_exceptions=True)
    (winner,) = [n for n, outcome in enumerate(outcomes) if isinstance(outcome, int)]
    assert sum(isinstance(outcome, Overtaken) for outcome in outcomes) == 19
    assert (await read(store, at + "a")).value == b"%d" % winner


async def test_every_revision_can_be_read_and_watched_until_it_is_compacted(store, at):
    chance, state, states, history = random.Random(1), {}, {}, []
    start = await store.revision()
    live = asyncio.create_task(events(store, at, start, 80))
    for step in range(80):
        key = at + chance.choice(["a", "a/b", "a-b", "b", "é", "z\U0001f600", "z\uffee"])
        old = state.pop(key, None)
        value = None if old and chance.random() < 0.3 else b"\0\xff%d" % step
        revision = await store.commit(key, value, old.revision if old else 0)
        history.append(Record(key, value, revision))
        if value is not None:
            state[key] = history[-1]
        states[revision] = sorted(state.values())
    assert await live == await events(store, at, start, 80) == history

    await store.compact(middle := history[40].revision)
    await store.compact(middle - 5)
    for revision, expected in states.items():
        if revision < middle:
            with pytest.raises(Compacted):
                await store.range(at, prefix_end(at), revision, 0)
            continue
        assert (await store.range(at, prefix_end(at), revision, 0)).records == expected
        page = await store.range(at, prefix_end(at), revision, 4)
        assert page == (expected[:4], revision, len(expected) > 4)
    assert await events(store, at, middle, 39) == history[41:]
    with pytest.raises(Compacted):
        await events(store, at, middle - 2, 1)


async def test_a_watch_reports_progress_past_other_keys(store, at):
    async with aclosing(store.watch(at, prefix_end(at), await store.revision())) as watch:
        reported = asyncio.ensure_future(anext(watch))
        revision = await store.commit(at[:-1] + "-other", b"1", 0)
        while not (await asyncio.wait([reported], timeout=0.02))[0]:
            store.request_progress()
        assert reported.result() == ([], revision)


async def test_a_key_expires_unless_it_is_rewritten_to_last(store, at):
    await store.commit(at + "kept", b"2", await store.commit(at + "kept", b"1", 0, ttl=1))
    revision = await store.commit(at + "brief", b"1", 0, ttl=1)
    assert [each[:2] for each in await events(store, at, revision, 1)] == [(at + "brief", None)]
    assert (await read(store, at + "kept")).value == b"2"


async def test_what_cannot_be_done_is_refused(store, at):
    with pytest.raises(ApiError) as large:
        await store.commit(at + "a", bytes(2 << 20), 0)
    with pytest.raises(ApiError) as early:
        await store.range(at, prefix_end(at), await store.revision() + 100, 0)
    assert (large.value.code, early.value.code) == (413, 504)
    assert await read(store, at + "a") is None


async def test_there_is_one_leader_at_a_time(store, at):
    turns = []

    async def work():
        turns.append("began")
        await asyncio.sleep(0.1)
        turns.append("ended")

    while len(turns) < 4:
        await asyncio.gather(store.lead(at + "leader", work), store.lead(at + "leader", work))
    assert turns == ["began", "ended"] * (len(turns) // 2)


async def test_replicas_take_turns_to_compact(store, at):
    old = await store.commit(at + "a", b"1", 0)
    new = await store.commit(at + "a", b"2", old)
    replicas = [asyncio.create_task(compact_regularly(store, 0.2)) for _ in range(2)]
    async with asyncio.timeout(30):
        with suppress(Compacted):
            while await store.range(at, prefix_end(at), old, 0):
                await asyncio.sleep(0.01)
    assert not any(task.done() for task in replicas)
    for task in replicas:
        task.cancel()
    assert int((await read(store, "compact_rev_key")).value) >= new
    assert (await read(store, at + "a")).value == b"2"
