"""A SQLite store is served whole, or refused and left as it was."""

import random
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from kubestage.flags import FlagError
from kubestage_registry.storage.backend import Record
from kubestage_registry.storage.sqlite import Sqlite
from kubestage_registry.storage.sqlitecheck import Damaged
from kubestage_registry.storage.sqlitelog import Log, Write
from tests.harness.disk import files_limited_to

RELEASED = Path(__file__).with_name("released-sqlite.tar.xz")
"""What version 0.1.0's `Log` made of `fill`: in `closed`, and in `crashed` with its WAL."""
EVERYTHING = ("/", "0", 0, 0)


def value(turn):
    return b"%d " % turn * (3000 if turn % 7 == 0 else 40)


def fill(log):
    """Ends with /0 to /9 at revisions 32 to 41, of which /9 is then deleted."""
    for turn in range(40):
        log.append([Write(f"/{turn % 10}", value(turn), turn - 8 if turn > 9 else 0, 10**9)])
    log.append([Write("/9", None, 41)])
    log.compact(20)


FILLED = [Record(f"/{turn % 10}", value(turn), turn + 2) for turn in range(30, 39)]


def contents(path):
    with closing(Log(str(path))) as log:
        assert log.expired() == []
        return log.range(*EVERYTHING), log.range("/", "0", 25, 0), log.events_after(20)


def files(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir()}


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    """The files of each kind of store, and what every one of them holds."""
    root, found = tmp_path_factory.mktemp("stores"), {}
    with closing(Log(str(root / "db"))) as log:
        fill(log)
        found["crashed"] = files(root)
    found["closed"] = files(root)
    with tarfile.open(RELEASED) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            state, name = member.name.split("/")
            found.setdefault(f"released-{state}", {})[name] = archive.extractfile(member).read()
    return found, contents(root / "db")


@pytest.fixture
def attempt(tmp_path, stores):
    """Opens a store with some files changed (None for removed). Gives the refusal, if any."""
    originals, expected = stores

    def attempt(kind, name="db", change=bytes):
        given = originals[kind] | {name: change(originals[kind][name])}
        given = {name: content for name, content in given.items() if content is not None}
        shutil.rmtree(folder := tmp_path / "store", ignore_errors=True)
        folder.mkdir()
        for name, content in given.items():
            (folder / name).write_bytes(content)
        try:
            assert contents(folder / "db") == expected
        except sqlite3.Error as error:
            changed = {name for name, _ in files(folder).items() ^ given.items()}
            assert not changed
            return str(error)
        return None

    return attempt


KINDS = ["closed", "crashed", "released-closed", "released-crashed"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_whole_store_opens_whole(attempt, stores, kind):
    assert stores[1][0] == (FILLED, 42, False)
    assert attempt(kind) is None


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_that_is_cut_or_emptied_is_refused(attempt, stores, kind):
    size = len(stores[0][kind]["db"])
    for kept in (0, 1, 100, size // 2 + 1, size - 1000, size - 1):
        assert "Nothing was changed" in attempt(kind, "db", lambda db, kept=kept: db[:kept])
    # Pages that are all in the WAL too are no loss.
    for kept in range(4096, size, 4096 * 4):
        assert attempt(kind, "db", lambda db, kept=kept: db[:kept]) or "crashed" in kind


@pytest.mark.parametrize("kind", ["closed", "crashed", "released-crashed"])
def test_a_file_that_is_missing_is_not_made_anew(attempt, kind):
    assert "it is missing" in attempt(kind, "db", lambda _: None)


def flip(content, place, bit=1):
    return content[:place] + bytes([content[place] ^ bit]) + content[place + 1 :]


def test_no_flipped_bit_is_served(attempt, stores):
    chance, size = random.Random(1), len(stores[0]["closed"]["db"])
    ends_of_pages = range(4090, size, 4096)
    places = [*range(12, 60, 4), *ends_of_pages, *chance.sample(range(size), 40)]
    refusals = [
        attempt("closed", "db", lambda db, at=at: flip(db, at, 1 << chance.randrange(8)))
        for at in places
    ]
    assert any("is not what was written" in each for each in filter(None, refusals))


def test_a_released_file_has_checksums_once_it_has_been_opened(attempt, tmp_path):
    assert attempt("released-closed") is None
    path = tmp_path / "store/db"
    path.write_bytes(path.read_bytes().replace(b"38 38 38", b"38 83 38"))
    with pytest.raises(Damaged, match="revision 40, of the key '/8', is not what was written"):
        Log(str(path))


def test_acknowledged_writes_are_not_lost_with_the_wal(attempt, stores):
    size = len(stores[0]["crashed"]["db-wal"])
    for change in (
        lambda wal: None,
        lambda wal: b"",
        lambda wal: wal[: size // 2],
        lambda wal: flip(wal, 20),
        lambda wal: flip(wal, size // 2),
    ):
        assert "or only db-mark, to go on" in attempt("crashed", "db-wal", change)
    assert attempt("crashed", "db-wal", lambda wal: wal + b"half a frame") is None


def test_a_backup_can_replace_a_store_that_was_closed(attempt, stores, tmp_path):
    assert attempt("closed") is None
    with closing(Log(str(path := tmp_path / "store/db"))) as log:
        log.append([Write("/later", b"", 0)])
    path.write_bytes(stores[0]["closed"]["db"])
    assert contents(path) == stores[1]


async def test_another_program_s_database_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "db")) as theirs:
        theirs.execute("CREATE TABLE log (line TEXT)")
    before = files(tmp_path)
    with pytest.raises(FlagError, match="does not have kubestage's tables"):
        await Sqlite.open(str(tmp_path / "db"))
    assert files(tmp_path) == before


async def test_a_server_that_holds_no_mark_is_not_taken_for_damage(stores, tmp_path):
    (path := tmp_path / "db").write_bytes(stores[0]["released-closed"]["db"])
    hold = "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute('BEGIN EXCLUSIVE')"
    command = [sys.executable, "-c", f"{hold}; print(flush=True); input()", path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with pytest.raises(FlagError, match="another server is using it"):
            await Sqlite.open(str(path))
        other.communicate(b"\n")


def test_a_full_disk_loses_no_write_and_leaves_no_half_made_store(tmp_path):
    with files_limited_to(4096), pytest.raises(OSError, match="too large"):
        Log(str(tmp_path / "db"))
    assert files(tmp_path) == {}
    with closing(Log(str(tmp_path / "db"))) as log:
        log.append([Write("/a", b"1", 0)])
        with files_limited_to(1 << 16), pytest.raises(sqlite3.Error):
            log.append([Write("/b", bytes(1 << 17), 0)])
        log.append([Write("/c", b"3", 0)])
    with closing(Log(str(tmp_path / "db"))) as log:
        assert log.range(*EVERYTHING).records == [("/a", b"1", 2), ("/c", b"3", 3)]
