"""A path is refused with a ValueError, or finds a part of the object and changes nothing."""

from kubestage.api.objects import clone
from kubestage_registry.crds.jsonpath import compile_path

COVERED = ("kubestage_registry.crds.jsonpath",)
WORDS = (
    *("..", ".*", "[*]", "[?(@", ")]", "==", "!=", "<=", ">", "[0]", "[-1]", "[::2]", ",", "['a']"),
    *(".a", ".b", ".n", '"x"', "'x'", "true", "1.5", "null", "\\."),
)
_OBJECT = {
    "a": [{"n": 1, "b": "x"}, {"n": 1.5, "b": True, "a": [[0, [1]], {"n": None}]}, "x", 2],
    "b": {"a.b": {"a": {"a": []}}, "": 0},
}
_UNTOUCHED = clone(_OBJECT)


def seeds():
    yield from (".a[?(@.b=='x')].n", "..a[0,1:,-1]", ".b.a\\.b.*", ".b['a.b']", ".a[?(@.n)]", ".")


def _parts(value):
    yield value
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _parts(part)


_PARTS = set(map(id, _parts(_OBJECT)))


def check(data):
    try:
        find = compile_path(data.decode(errors="replace"))
    except ValueError:
        return
    assert id(find(_OBJECT)) in _PARTS
    assert _OBJECT == _UNTOUCHED
