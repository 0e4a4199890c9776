"""Requests wait for one another only on a host that is short of CPU, and never for long."""

import asyncio
import os
import subprocess
import sys
import time
from itertools import accumulate

import pytest

from kubestage_gateway.filters import convoys as module
from kubestage_gateway.filters.convoys import LARGEST, MOST_GAPS, Convoys


async def joined(convoys, count=1):
    tasks = [asyncio.create_task(convoys.join()) for _ in range(count)]
    for _ in range(3):
        await asyncio.sleep(0)
    return tasks


@pytest.fixture
def gaps(monkeypatch):
    """Call it to end the gap that is being waited out."""
    monkeypatch.setattr(module, "GAP_SECONDS", 3600)

    async def end(convoys):
        convoys._timer._run()
        await asyncio.sleep(0)

    return end


@pytest.mark.parametrize(("outstanding", "size"), [(0, 1), (1, 1), (5, 5), (1000, LARGEST)])
@pytest.mark.usefixtures("gaps")
async def test_a_convoy_leaves_once_it_is_as_large_as_the_work_ahead(outstanding, size):
    convoys = Convoys(lambda: outstanding)
    for _ in range(2):
        early = await joined(convoys, size - 1)
        assert not any(each.done() for each in early)
        assert all(each.done() for each in early + await joined(convoys))


async def test_a_lone_request_waits_one_gap(gaps):
    convoys = Convoys(lambda: 1000)
    [lone] = await joined(convoys)
    await gaps(convoys)
    assert lone.done()


async def test_a_trickle_keeps_nobody_past_the_last_gap(gaps):
    convoys = Convoys(lambda: 1000)
    [first] = await joined(convoys)
    for _ in range(MOST_GAPS):
        await joined(convoys)
        assert not first.done()
        await gaps(convoys)
    assert first.done()


async def test_one_that_gives_up_holds_back_no_other():
    convoys = Convoys(lambda: 1000)
    gone, staying = await joined(convoys, 2)
    gone.cancel()
    await asyncio.wait_for(staying, 30)
    assert gone.cancelled()


@pytest.mark.parametrize("is_starved", [False, True])
@pytest.mark.usefixtures("gaps")
async def test_with_cores_to_spare_nothing_waits(is_starved):
    convoys, served = Convoys(lambda: 1000), []
    convoys.is_starved = is_starved

    async def inner(request):
        served.append(request)

    passing = asyncio.ensure_future(convoys.filter(inner)("a request"))
    await asyncio.wait([passing], timeout=0.05)
    passing.cancel()
    assert bool(served) != is_starved


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says how long a thread waited")
async def test_a_thread_that_shares_its_core_is_found_starved():
    convoys, allowed = Convoys(lambda: 0), os.sched_getaffinity(0)
    # Children inherit it.
    os.sched_setaffinity(0, {min(allowed)})
    rivals = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(3)]
    measuring, give_up = asyncio.create_task(convoys.keep_measuring()), time.monotonic() + 30
    try:
        await asyncio.sleep(0)
        convoys.is_starved = False
        while not convoys.is_starved and time.monotonic() < give_up:
            await asyncio.sleep(0)
        assert convoys.is_starved
    finally:
        measuring.cancel()
        os.sched_setaffinity(0, allowed)
        for rival in rivals:
            rival.kill()
            rival.wait()


async def test_starvation_begins_with_much_recent_waiting_and_ends_with_little(
    monkeypatch, tmp_path
):
    monkeypatch.setattr(module, "_SCHEDULING", counts := tmp_path / "schedstat")
    monkeypatch.setattr(module, "_MEASURE_SECONDS", 0)
    convoys, found = Convoys(lambda: 0), []
    measuring = asyncio.create_task(convoys.keep_measuring())
    for turn, waited in enumerate(accumulate([500, 9000, 500, 100, 500]), 1):
        counts.write_text(f"{1000 * turn} {waited} {turn}\n")
        await asyncio.sleep(0)
        found.append(convoys.is_starved)
    measuring.cancel()
    assert found == [False, True, True, False, False]
