"""The compiled codec, where it was built. Each function gives None for what it leaves alone."""

import os
from importlib.machinery import ExtensionFileLoader
from importlib.util import find_spec
from typing import Any

from kubestage.api.objects import Object


def _is_built() -> bool:
    spec = find_spec("kubestage.codec.walks")
    return spec is not None and isinstance(spec.loader, ExtensionFileLoader)


IN_USE = not os.environ.get("KUBESTAGE_INTERPRETED") and _is_built()

if IN_USE:
    from kubestage.codec import walks
    from kubestage.codec.layouts import EVERYTHING, layout_of

    # The generated functions say what is wrong with an object.
    _DECLINED = (walks.Unusual, AttributeError, TypeError, ValueError)


def conform(struct: str, value: Any) -> tuple[Object, bool] | None:
    """And whether it had unknown fields."""
    if not IN_USE:
        return None
    try:
        return walks.conform(layout_of(struct, EVERYTHING), value)
    except _DECLINED:
        return None


def read(
    struct: str, message: bytes, only: frozenset[tuple[str, ...]] | None = None
) -> Object | None:
    """With `only`, fields at other paths are checked and left out. A path passes through lists."""
    if not IN_USE:
        return None
    try:
        obj: Object = walks.read(layout_of(struct, only or EVERYTHING), message)
    except _DECLINED:
        return None
    return obj


def write(struct: str, obj: Object) -> bytes | None:
    if not IN_USE:
        return None
    try:
        return walks.write(layout_of(struct, EVERYTHING), obj)
    except _DECLINED:
        return None


def description() -> str:
    return "compiled" if IN_USE else "interpreted"
