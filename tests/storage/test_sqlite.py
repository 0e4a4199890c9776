"""What only the embedded store promises."""

import asyncio

import pytest

from kubestage.flags import FlagError
from kubestage_registry.storage.backend import Compacted
from kubestage_registry.storage.sqlite import Sqlite


async def test_a_file_is_private_has_one_user_and_keeps_its_revisions(tmp_path):
    path = str(tmp_path / "db")
    store = await Sqlite.open(path)
    revision = await store.commit("a", None, await store.commit("a", b"1", 0))
    await store.compact(revision)
    assert {file.stat().st_mode & 0o777 for file in tmp_path.iterdir()} == {0o600}
    with pytest.raises(FlagError, match="another server is using it"):
        await Sqlite.open(path)
    await store.close()

    store = await Sqlite.open(path)
    assert await store.commit("a", b"2", 0) == revision + 1
    with pytest.raises(Compacted):
        await store.range("a", "b", revision - 1, 0)
    await store.close()


async def test_a_wrong_file_is_refused_and_left_alone(tmp_path):
    (notes := tmp_path / "notes.txt").write_text(text := "not a database\n" * 100)
    with pytest.raises(FlagError, match="not a database"):
        await Sqlite.open(str(notes))
    with pytest.raises(FlagError, match="No such file"):
        await Sqlite.open(str(tmp_path / "missing/db"))
    assert notes.read_text() == text


async def test_the_file_stops_growing_under_steady_updates(tmp_path):
    store, sizes = await Sqlite.open(str(tmp_path / "db")), []
    revisions = dict.fromkeys(map(str, range(50)), 0)
    for _ in range(24):
        before = await store.revision()
        for _ in range(5):
            writes = (store.commit(key, bytes(4000), old) for key, old in revisions.items())
            revisions = dict(zip(revisions, await asyncio.gather(*writes), strict=True))
        await store.compact(before)
        sizes.append(sum(file.stat().st_size for file in tmp_path.iterdir()))
    await store.close()
    assert sizes[-1] <= sizes[11] * 1.05
