import asyncio

from kubestage_registry.storage.interests import Interests


async def test_a_change_wakes_only_those_who_follow_its_collection():
    interests = Interests()
    waiting = [asyncio.create_task(interests.wait({name})) for name in ("pods", "roles", "nodes")]
    await asyncio.sleep(0)
    waiting.pop().cancel()
    woken = []
    for changed in ({"leases", "nodes"}, {"leases", "pods"}, None):
        interests.fire(changed)
        await asyncio.sleep(0)
        woken.append([each.done() for each in waiting])
    assert woken == [[False, False], [True, False], [True, True]]
