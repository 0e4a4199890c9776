import asyncio
import sys
import threading

import pytest

from kubestage import notes, offloop
from kubestage.offloop import HEAVY


def here():
    return threading.get_ident()


async def test_light_work_stays_on_the_loop_and_heavy_work_leaves_it():
    for run in (offloop.run, offloop.run_pure):
        assert await run(HEAVY - 1, here) == here()
        assert await run(HEAVY, here) != here()


async def test_pure_work_that_turns_out_long_starts_again_in_a_thread():
    began, ended = [], []

    def work():
        began.append(here())
        for _ in range(HEAVY):
            offloop.charge(2)
        ended.append(here())

    await offloop.run_pure(0, work)
    assert began == [here(), *ended]
    assert ended != [here()]


async def test_work_that_changes_things_is_never_started_again():
    began = []
    await offloop.run(0, lambda: (began.append(here()), offloop.charge(10 * HEAVY)))
    assert began == [here()]


async def test_errors_and_warnings_come_back_from_a_thread():
    def work():
        notes.warn("from afar")
        raise KeyError("missing")

    gathered = notes.begin()
    with pytest.raises(KeyError, match="missing"):
        await offloop.run(HEAVY, work)
    assert gathered.warnings == ["from afar"]


class Endless:
    def __init__(self):
        self.began, self.stopped = threading.Event(), threading.Event()

    def __call__(self):
        self.began.set()
        try:
            while True:
                offloop.charge(1)
        finally:
            self.stopped.set()


async def test_endless_jobs_take_turns_let_others_through_and_stop_with_their_callers():
    usual, jobs = sys.getswitchinterval(), [Endless() for _ in range(4)]
    tasks = [asyncio.create_task(offloop.run(100 * HEAVY, job)) for job in jobs]
    try:
        for job in jobs:
            assert await asyncio.to_thread(job.began.wait, 60)
        for weight in (HEAVY, 100 * HEAVY):
            assert await offloop.run(weight, sys.getswitchinterval) < usual
    finally:
        for task in tasks:
            task.cancel()
    for job in jobs:
        assert await asyncio.to_thread(job.stopped.wait, 60)
    async with asyncio.timeout(60):
        while sys.getswitchinterval() != pytest.approx(usual):
            await asyncio.sleep(0.01)


async def test_a_job_whose_caller_left_while_it_queued_never_begins():
    release, holding, begun = threading.Event(), threading.Event(), []
    first = asyncio.create_task(offloop.run(HEAVY, lambda: holding.set() or release.wait(60)))
    await asyncio.to_thread(holding.wait, 60)
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0.01):
            await offloop.run(HEAVY, begun.append, "abandoned")
    release.set()
    await first
    await offloop.run(HEAVY, begun.append, "wanted")
    assert begun == ["wanted"]


async def test_a_driven_coroutine_runs_its_errands_on_the_loop():
    async def errand():
        await asyncio.sleep(0)
        return here()

    async def failing():
        raise KeyError("missing")

    async def work():
        places = [here(), await offloop.on_loop(errand)]
        with pytest.raises(KeyError):
            await offloop.on_loop(failing)
        return [*places, await offloop.run(HEAVY, here)]

    assert [place == here() for place in await offloop.drive(HEAVY, work())] == [False, True, False]
    assert await offloop.drive(0, work()) != [here()] * 3


async def test_a_driven_coroutine_that_waits_by_itself_is_an_error():
    with pytest.raises(RuntimeError, match="only through on_loop"):
        await offloop.drive(HEAVY, asyncio.sleep(0))


@pytest.mark.parametrize(
    ("turn_seconds", "pacers", "turns"), [(0.0001, 1, 8), (0.005, 1, 2), (0.005, 20, 8)]
)
async def test_a_pause_has_fewer_turns_on_a_busy_loop_unless_much_is_paced(
    monkeypatch, turn_seconds, pacers, turns
):
    taken = 0
    monkeypatch.setattr("kubestage.offloop.pacing.perf_counter", lambda: taken * turn_seconds)
    pausing = [asyncio.create_task(offloop.Pacer().pause()) for _ in range(pacers)]
    await asyncio.sleep(0)
    while not pausing[0].done():
        taken += 1
        await asyncio.sleep(0)
    await asyncio.gather(*pausing)
    assert taken == turns
