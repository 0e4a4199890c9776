"""Fair queuing and lending, on a clock that the test turns."""

import random
from collections import Counter

from kubestage_gateway.fairness.queues import Level, Ticket, hand, lend_seats


def level_with(**fields):
    level = Level("test")
    vars(level).update({"limit": 1, "queue_count": 64, "hand_size": 1, "queue_limit": 50} | fields)
    return level


def arrive(level, flow, seats=1, now=0.0):
    ticket = Ticket("schema", flow, seats, now)
    return ticket, level.arrive(ticket)


def test_a_hand_is_of_different_queues_and_all_queues_are_dealt():
    hands = [hand("schema", str(flow), 16, 4) for flow in range(2000)]
    assert {len(set(each)) for each in hands} == {4}
    dealt = Counter(queue for each in hands for queue in each)
    assert sorted(dealt) == list(range(16))
    assert max(dealt.values()) < 1.3 * min(dealt.values())


def test_a_light_flow_goes_ahead_of_a_flood():
    level = level_with(hand_size=4)
    flood = [arrive(level, "flood")[0] for _ in range(150)]
    for now in range(1, 21):
        level.leave(next(iter(level.executing)), now)
    light, _ = arrive(level, "light", now=20)
    for now in range(21, 26):
        level.leave(next(iter(level.executing)), now)
    assert light.started is not None
    assert sum(ticket.started is None for ticket in flood) > 100


def test_flows_share_time_and_not_turns():
    level, cost, spent, now = level_with(), {"slow": 0.9, "quick": 0.1}, Counter(), 0.0
    for flow in [*cost] * 3:
        arrive(level, flow)
    while now < 100:
        [running] = level.executing
        now += cost[running.distinguisher]
        spent[running.distinguisher] += cost[running.distinguisher]
        level.leave(running, now)
        arrive(level, running.distinguisher, now=now)
    assert abs(spent["slow"] - spent["quick"]) < 3


def test_refusals():
    queued, rejecting = level_with(queue_limit=2), level_with(queue_count=0)
    assert [arrive(queued, "a")[1] for _ in range(4)] == ["", "", "", "queue-full"]
    assert [arrive(rejecting, "a")[1] for _ in range(2)] == ["", "concurrency-limit"]


def test_seats_are_never_overbooked_idle_or_lost():
    chance, level, held = random.Random(7), level_with(limit=6, hand_size=2, queue_limit=5), []
    for now in range(5000):
        if held and chance.random() < 0.48:
            level.leave(held.pop(chance.randrange(len(held))), now)
        else:
            ticket, refused = arrive(level, chance.choice("abcd"), chance.choice([1, 1, 3, 9]), now)
            held += [] if refused else [ticket]
        assert level.seats_in_use <= level.limit or len(level.executing) == 1
        assert level.executing or not level.seats_waiting
    for ticket in held:
        level.leave(ticket, 5000)
    assert (level.seats_in_use, level.seats_waiting, level.queues) == (0, 0, {})


def test_idle_seats_are_lent_within_both_limits_and_come_back():
    lender = level_with(nominal=100, lowest=40, highest=100)
    capped = level_with(nominal=10, lowest=10, highest=15, peak_demand=500)
    hungry = level_with(nominal=10, lowest=10, highest=999, peak_demand=500)
    levels = [lender, capped, hungry]
    for demand, expected in ((0, [40, 15, 65]), (94, [94, 13, 13]), (200, [100, 10, 10])):
        lender.peak_demand = demand
        lend_seats(levels)
        assert [level.limit for level in levels] == expected
