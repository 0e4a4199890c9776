"""How one object differs from another."""

from collections.abc import Iterator
from typing import Any

from kubestage.api.fielderrors import cut
from kubestage.api.objects import Object

_LONGEST_PATH = 1000


def changes(before: Any, after: Any, path: str = "") -> Iterator[Object]:
    """Each has a `path`, and `before`, `after` or both."""
    if before == after:
        return
    path = cut(path, _LONGEST_PATH)
    if isinstance(before, dict) and isinstance(after, dict):
        old, new = ({f"{path}.{k}".lstrip("."): v for k, v in x.items()} for x in (before, after))
    elif isinstance(before, list) and isinstance(after, list):
        old, new = ({f"{path}[{i}]": v for i, v in enumerate(x)} for x in (before, after))
    else:
        yield {"path": path, "before": before, "after": after}
        return
    for inner in old | new:
        if inner not in old:
            yield {"path": inner, "after": new[inner]}
        elif inner not in new:
            yield {"path": inner, "before": old[inner]}
        else:
            yield from changes(old[inner], new[inner], inner)
