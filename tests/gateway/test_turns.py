"""Turns, on a clock that the test turns."""

import random

import pytest

from kubestage_gateway.fairness.queues import Level
from kubestage_gateway.fairness.turns import ACTIVE_SECONDS, FEW, NARROW, WIDE, Turn, Turns


def level_with(nominal, exempt=False):
    level = Level("test")
    level.nominal, level.exempt = nominal, exempt
    return level


class Flow:
    def __init__(self, turns, level=None):
        self.turns, self.level, self.working = turns, level or USUAL, []

    def ask(self, count, now=0.0, seconds=60):
        asked = [Turn(self, seconds) for _ in range(count)]
        for turn in asked:
            turn.admit = lambda turn=turn: self.working.append(turn)
            if self.turns.begin(turn, self.level, now):
                turn.admit()
        return asked

    def finish(self, count, now=0.0):
        for _ in range(count):
            self.turns.end(self.working.pop(0), now)


USUAL = level_with(50)


@pytest.mark.parametrize("level", [USUAL, level_with(5), level_with(0, exempt=True)])
def test_a_flood_narrows_for_as_long_as_another_flow_is_active(level):
    turns = Turns()
    flood, light = Flow(turns), Flow(turns, level)
    flood.ask(500)
    assert len(flood.working) == WIDE
    light.ask(1)
    light.finish(1)
    flood.finish(200)
    assert len(flood.working) == NARROW
    turns.tick(ACTIVE_SECONDS)
    assert len(flood.working) == WIDE


def test_an_exempt_flow_never_waits():
    turns = Turns()
    Flow(turns).ask(1)
    (admin := Flow(turns, level_with(0, exempt=True))).ask(500)
    assert len(admin.working) == 500


def test_floods_divide_the_turns_by_their_levels_shares():
    turns, shared = Turns(), level_with(100)
    floods = [Flow(turns, level_with(300)), Flow(turns, shared), Flow(turns, shared)]
    for flood in floods:
        flood.ask(500)
    turns.tick(1)
    for flood in floods:
        flood.finish(200, now=1)
    assert [len(each.working) for each in floods] == [WIDE * 3 / 4, WIDE / 8, WIDE / 8]


def test_more_registries_take_more():
    turns = Turns()
    turns.replicas = 3
    (flood := Flow(turns)).ask(500)
    assert len(flood.working) == 3 * WIDE


def test_requests_that_only_wait_do_not_keep_back_their_own_callbacks():
    turns = Turns()
    flow = Flow(turns)
    Flow(turns).ask(1)
    *_, callback = flow.ask(NARROW + 1, seconds=0.05)
    turns.tick(0.04)
    assert callback not in flow.working
    turns.tick(0.06)
    assert callback in flow.working


def test_turns_lapse_no_faster_for_being_more():
    turns = Turns()
    (flood := Flow(turns)).ask(1000, seconds=0.05)
    for step in range(200):
        turns.tick(step / 100)
    assert WIDE < len(flood.working) <= WIDE + 2 * NARROW / 0.05


def test_a_light_flow_is_active_while_its_request_is_served():
    turns = Turns()
    (flood := Flow(turns)).ask(500)
    Flow(turns).ask(1)
    turns.tick(now := 2 * ACTIVE_SECONDS)
    flood.finish(200, now)
    assert len(flood.working) == NARROW


def test_in_any_order_nobody_waits_idly_and_nothing_is_kept():
    chance, turns, asked = random.Random(5), Turns(), []
    flows = [Flow(turns, level) for level in (USUAL, USUAL, level_with(5))]
    for step in range(3000):
        now = step / 100
        if asked and chance.random() < 0.7:
            turns.end(turn := asked.pop(chance.randrange(len(asked))), now)
            turns.end(turn, now)
        else:
            asked += chance.choice(flows).ask(chance.choice([1, 1, 5]), now, chance.random())
        if step % 7 == 0:
            turns.tick(now)
        assert all(len(line.working) >= FEW for line in turns.backlogged.values())
    for turn in asked:
        turns.end(turn, 30)
    assert not (turns.backlogged or turns._lines or turns._heavy)
