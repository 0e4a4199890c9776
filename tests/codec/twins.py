"""Holds the compiled codec to the generated functions, which are what runs without a compiler."""

import orjson

from kubestage.codec import compiled
from kubestage.codec.conforming import generated
from kubestage.codec.protoreader import read_message
from kubestage.codec.protowriter import WRITER


def _same(one, other):
    """In the order of their keys too, and where Python takes true for 1."""
    return orjson.dumps(one) == orjson.dumps(other)


def conforms_alike(struct, value):
    """Each of these says whether the compiled codec gave an answer."""
    if (ours := compiled.conform(struct, value)) is not None:
        assert _same(ours, generated(struct, value))
    return ours is not None


def writes_alike(struct, obj):
    if (ours := compiled.write(struct, obj)) is not None:
        assert ours == WRITER.function(struct)(obj)
    return ours is not None


def reads_alike(struct, message, only=frozenset({("metadata", "name")})):
    ours, part = compiled.read(struct, message), compiled.read(struct, message, only)
    assert (ours is None) == (part is None), "what is left out must be checked all the same"
    if ours is not None:
        assert _same(ours, read_message(struct, message))
        assert _same(part, cut_down(ours, only))
    return ours is not None


def cut_down(value, paths):
    if isinstance(value, list):
        return [cut_down(item, paths) for item in value]
    if () in paths or not isinstance(value, dict):
        return value
    rests = {key: {path[1:] for path in paths if path[0] == key} for key in value}
    return {key: cut_down(value[key], rest) for key, rest in rests.items() if rest}
