import asyncio

from kubestage.tasks import Signal


async def test_a_change_wakes_only_those_who_follow_its_collection():
    signal = Signal()
    waiting = [asyncio.create_task(signal.wait({name})) for name in ("pods", "roles", "nodes")]
    await asyncio.sleep(0)
    waiting.pop().cancel()
    woken = []
    for changed in ({"leases", "nodes"}, {"leases", "pods"}, None):
        signal.fire(changed)
        await asyncio.sleep(0)
        woken.append([each.done() for each in waiting])
    assert woken == [[False, False], [True, False], [True, True]]
