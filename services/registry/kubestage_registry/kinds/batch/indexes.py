"""Sets of a Job's completion indexes, written as `1,3-5`."""

import re
from itertools import pairwise

from kubestage.api.quoting import quoted

_RUN = re.compile(r"(\+?[0-9]{1,18})(?:-(\+?[0-9]{1,18}))?")


def parse_indexes(text: str, completions: int) -> list[range]:
    """Raises ValueError."""
    runs: list[range] = []
    for part in text.split(",") if text else ():
        if (match := _RUN.fullmatch(part)) is None:
            raise ValueError(f"{quoted(part[:50])} is neither an index nor a range of them")
        first, last = int(match[1]), int(match[2] or match[1])
        if last >= completions:
            raise ValueError(f"too large index: {last}")
        if (match[2] and last <= first) or (runs and first < runs[-1].stop):
            raise ValueError(f"{quoted(part)} is out of order")
        runs.append(range(first, last + 1))
    return runs


def overlap(one: list[range], other: list[range]) -> bool:
    runs = sorted(one + other, key=lambda run: run.start)
    return any(later.start < earlier.stop for earlier, later in pairwise(runs))
