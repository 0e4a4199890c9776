"""Regular expressions that clients write. They are RE2, which takes linear time on any input."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from kubestage import offloop

_LONGEST_SMALL = 4096
_SMALL_BYTES = 256 << 10
_LARGE_BYTES = 8 << 20
_USUAL_WORDS = {
    "missing ]": "missing closing ]",
    "missing )": "missing closing )",
    "no argument for repetition operator": "missing argument to repetition operator",
    "bad repetition operator": "invalid nested repetition operator",
    "invalid repetition size": "invalid repeat count",
    "invalid perl operator": "invalid or unsupported Perl syntax",
    "invalid named capture group": "invalid named capture",
    "trailing \\": "trailing backslash at end of expression",
}


def compile_pattern(pattern: str) -> Any:
    """Raises ValueError."""
    if len(pattern) <= _LONGEST_SMALL and (compiled := _small(pattern)) is not None:
        return compiled
    offloop.charge(offloop.HEAVY)
    return _large(pattern)


@lru_cache(maxsize=1024)
def _small(pattern: str) -> Any:
    with suppress(ValueError):
        return _compile(pattern, _SMALL_BYTES)
    return None


@lru_cache(maxsize=8)
def _large(pattern: str) -> Any:
    return _compile(pattern, _LARGE_BYTES)


def _compile(pattern: str, most_bytes: int) -> Any:
    """`most_bytes` bounds the program, and the states that matching adds to it."""
    import re2

    if re.search(r"(?<!\\)(?:\\\\)*+\\C", re.sub(r"(?s)\\Q.*?(?:\\E|$)", "", pattern)):
        raise ValueError("error parsing regexp: invalid escape sequence: `\\C`")
    options = re2.Options()
    options.log_errors, options.max_mem = False, most_bytes
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        fault, _, part = error.args[0].decode(errors="replace").partition(": ")
        raise ValueError(
            f"error parsing regexp: {_USUAL_WORDS.get(fault, fault)}: `{part}`"
        ) from None
    finally:
        # The library keeps its last 128, whatever their size.
        re2.purge()
