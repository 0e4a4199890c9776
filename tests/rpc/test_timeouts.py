"""`Timeouts` ends work as `asyncio.timeout` does."""

import asyncio

import pytest

from kubestage.rpc.deadlines import Timeouts


async def wait_within(timeouts, seconds):
    with timeouts.after(seconds):
        await asyncio.Event().wait()


async def test_only_what_is_overdue_ends_and_its_task_goes_on():
    timeouts = Timeouts()
    patient = asyncio.create_task(wait_within(timeouts, 3600))
    with timeouts.after(0.01):
        pass
    with pytest.raises(TimeoutError):
        await wait_within(timeouts, 0.05)
    assert (asyncio.current_task().cancelling(), patient.done()) == (0, False)
    patient.cancel()
    with pytest.raises(asyncio.CancelledError):
        await patient


async def test_a_cancellation_at_the_deadline_stays_one():
    async def work():
        with Timeouts().after(0):
            try:
                await asyncio.Event().wait()
            finally:
                asyncio.current_task().cancel()

    with pytest.raises(asyncio.CancelledError):
        await asyncio.create_task(work())
