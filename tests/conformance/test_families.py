"""A small sample of each family of generated cases, and checks that the tally can fail."""

import pytest

from tests.conformance import families
from tests.conformance.scenarios import Tally

SIZE = 0.02


@pytest.mark.parametrize(
    "family",
    [
        pytest.param(name, marks=[pytest.mark.long] * (name == "subresources"))
        for name in families.NAMES
    ],
)
def test_a_sample_agrees(family, kubestage, reference):
    scenarios = families.scenarios_of(family, size=SIZE)
    (tally := Tally()).run(family, scenarios, kubestage, reference)
    total, listed = tally.total, "\n".join(tally.disagreements())
    assert total["cases"] > 20
    assert total["one-sided"] == total["our 500"] == 0, listed
    assert total["differ"] <= 1 + total["cases"] / 100, listed


@pytest.mark.parametrize(
    ("ours", "theirs", "counted"),
    [
        ({"code": 201}, {"code": 422}, {"refused", "differ", "one-sided"}),
        ({"code": 422, "body": "a"}, {"code": 422, "body": "b"}, {"refused", "differ"}),
        ({"code": 500}, {"code": 400}, {"refused", "differ", "our 500"}),
        ({"code": 400}, {"code": 500}, {"refused", "its 500"}),
        ({"code": 200}, {"code": 500}, {"refused", "differ"}),
    ],
)
def test_each_sort_of_difference_is_counted(ours, theirs, counted):
    (tally := Tally()).add("family", "case", ours, theirs)
    assert set(+tally.total) == {"cases", *counted}
