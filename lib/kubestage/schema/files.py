"""The generated data, each file read when it is first needed."""

from functools import cache
from pathlib import Path

import orjson

from kubestage.api.objects import Object

DATA = Path(__file__).with_name("data")


@cache
def load(name: str) -> Object:
    """The result is shared: do not change it."""
    content: Object = orjson.loads((DATA / f"{name}.json").read_bytes())
    return content
