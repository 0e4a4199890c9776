"""Which connections a gateway asks to move, given the other gateways' Leases."""

from types import SimpleNamespace

import pytest

from kubestage.flags import read_settings
from kubestage_gateway.filters import spreading


class Connection:
    retiring = False

    def retire(self):
        self.retiring = True


async def served(request):
    pass


@pytest.mark.parametrize(
    ("looks", "chance", "moves"),
    [
        ([{}, {}], 1, False),
        ([{}, {"new": "1"}], 0, True),
        ([{"earlier": "1"}, {"earlier": "2"}], 0, False),
        ([{"earlier": "1"}, {"earlier": "2"}, {"earlier": "2"}], 1, True),
        ([{"dead": "1"}, {"dead": "1"}], 1, False),
        ([{"gone": "1"}, {"gone": "2"}, {}], 1, False),
    ],
)
async def test_clients_move_only_for_a_gateway_that_is_alive(monkeypatch, looks, chance, moves):
    monkeypatch.setattr(spreading, "_MOVE_WITHIN_SECONDS", 0)
    monkeypatch.setattr(spreading, "_STEADY_CHANCE", chance)
    spread = spreading.Spreading({connection := Connection()})
    handle = spread.filter(read_settings("gateway", ["--spread-connections"]), served)
    for renewals in looks:
        spread.see_others(renewals)
    await handle(SimpleNamespace(http=SimpleNamespace(connection=connection)))
    assert connection.retiring == moves
