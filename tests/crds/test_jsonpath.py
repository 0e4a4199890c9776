"""What a printer column's path finds, and how much work it may take."""

import pytest

from kubestage_registry.crds.jsonpath import compile_path
from tests.harness.counting import calls

OBJECT = {"a": [{"n": 1}, {"n": 2, "m": {"n": 3, "x": "deep"}}, {"n": 4, "y": None}], "b.c": 5}


@pytest.mark.parametrize(
    ("path", "found"),
    [
        (".a[-1].n", 4),
        (".a[1:].n", 2),
        (".a[::2].m", None),
        (".a[9,1,0].n", 2),
        (".a[*].m.n", 3),
        (".a[?(@.n>1)].n", 2),
        (".a[?(@..x=='deep')].n", 2),
        (".a[?(@.y)].n", None),
        ("..x", "deep"),
        (".b\\.c", 5),
    ],
)
def test_the_first_match_is_found(path, found):
    assert compile_path(path)(OBJECT) == found


def test_a_search_stops_at_its_first_match():
    find, obj = compile_path(".a[?(@.n==0)].n"), {"a": [{"n": n} for n in range(10_000)]}
    assert calls(lambda: find(obj)) < 1000


def test_a_search_that_would_not_end_finds_nothing():
    union = "[" + ",".join("0" * 1000) + "]"
    assert compile_path(f".a{union * 4}[?(@.n)]")({"a": [[[[[0] * 100_000]]]]}) is None
