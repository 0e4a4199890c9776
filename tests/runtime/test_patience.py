"""Limits on a peer's silence, which leave out the time when this process could not listen."""

import asyncio
import time

import pytest

from kubestage.tasks import listening_time, patience


async def test_patience_runs_out():
    with pytest.raises(TimeoutError):
        async with patience(0.05):
            await asyncio.Event().wait()


async def test_a_stall_is_not_blamed_on_the_peer():
    began = listening_time()
    async with patience(0.5):
        time.sleep(0.7)
        assert listening_time() - began <= 0.5001
        for _ in range(5):
            await asyncio.sleep(0)
