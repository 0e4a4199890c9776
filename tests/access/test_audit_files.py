"""The audit log on a full disk and after a crash, and the size of the buffer before it."""

import asyncio
import gzip
import os

import pytest

from kubestage.flags import Settings
from kubestage.rpc.direct import Direct, Switchboard
from kubestage.runtime import Context
from kubestage_gateway.audit.backends import Backend
from kubestage_gateway.audit.sinks import LogFile
from kubestage_gateway.flags.audit import TO_LOG
from tests.harness.disk import files_limited_to

OLD, NEW = "audit-2020-01-01T00-00-00.000.log", "audit-2020-01-02T00-00-00.000.log"


def settings(path, **flags):
    named = {f"audit-log-{name}".replace("_", "-"): [value] for name, value in flags.items()}
    return Settings({"audit-log-path": [str(path)], **named})


@pytest.fixture
def path(tmp_path):
    return tmp_path / "audit.log"


async def test_a_full_disk_leaves_no_part_of_an_event(path):
    log = LogFile(settings(path))
    await log.write([b"first"])
    with files_limited_to(14), pytest.raises(OSError, match="too large"):
        await log.write([b"second", b"third"])
    await log.write([b"fourth"])
    assert path.read_bytes() == b"first\nfourth\n"


async def test_half_a_line_from_any_gateway_s_crash_spoils_no_event(path):
    path.write_bytes(b"first\nsec")
    log = LogFile(settings(path))
    await log.write([b"third"])
    with path.open("ab") as other:
        other.write(b"fou")
    await log.write([b"fifth"])
    assert path.read_bytes() == b"first\nsec\nthird\nfou\nfifth\n"


async def test_a_rotated_file_ends_with_a_newline(path):
    path.write_bytes(half := b"x" * (1 << 20))
    await LogFile(settings(path, maxsize="1")).write([b"next"])
    assert [each.read_bytes() for each in sorted(path.parent.iterdir())] == [
        half + b"\n",
        b"next\n",
    ]


async def test_standard_output_goes_on_with_a_new_line(path, monkeypatch):
    with path.open("a") as output:
        monkeypatch.setattr("sys.stdout", output)
        log = LogFile(settings("-"))
        with files_limited_to(3), pytest.raises(OSError, match="too large"):
            await log.write([b"x" * 100_000])
        await log.write([b"next"])
    assert path.read_bytes() == b"xxx\nnext\n"


def test_compression_that_fails_costs_no_old_file(path):
    log, folder = LogFile(settings(path, compress="true", maxbackup="2")), path.parent
    logs = {OLD: os.urandom(9000), NEW: os.urandom(9000)}
    for name, content in logs.items():
        (folder / name).write_bytes(content)
    with files_limited_to(4096):
        log._tidy()
    assert {each.name for each in folder.iterdir()} == {path.name, OLD, NEW}

    for left_by_a_crash in (f"{NEW}.gz", f".{OLD}.gz.a1b2"):
        (folder / left_by_a_crash).write_bytes(b"\x1f\x8b")
    log._tidy()
    kept = {
        each.stem: gzip.decompress(each.read_bytes()) for each in set(folder.iterdir()) - {path}
    }
    assert kept == logs


async def test_the_buffer_is_bounded_in_bytes_and_large_events_do_not_wait_for_a_batch(path):
    class Stuck:
        def __init__(self):
            self.given, self.free = [], asyncio.Event()

        def encode(self, event):
            return event["bytes"]

        async def write(self, events):
            self.given += events
            await self.free.wait()

    given = settings(path, mode="batch", batch_max_size="400", batch_max_wait="1h")
    context, sink = Context("gateway", given, Direct("gateway", Switchboard())), Stuck()
    backend, event = Backend("log", sink, TO_LOG, context), {"bytes": bytes(4 << 20)}
    for expected in (16, 32):
        sink.free.clear()
        for _ in range(100):
            await backend.take(event)
        async with asyncio.timeout(60):
            while len(sink.given) < expected:
                await asyncio.sleep(0.01)
        sink.free.set()
        await backend._flush()
        assert len(sink.given) == expected
    await context.stop()
