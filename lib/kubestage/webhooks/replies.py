"""Reads a webhook's JSON as leniently as kube-apiserver, since it may quote the caller's text."""

import re
from typing import Any

import orjson

# An escaped backslash or a whole surrogate pair, or else half of a pair.
_ESCAPE = re.compile(r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)


def read_json(content: bytes) -> Any:
    """Text that is not Unicode, such as a name cut short, becomes U+FFFD. Raises ValueError."""
    text = content.decode(errors="replace")
    return orjson.loads(_ESCAPE.sub(lambda found: found[1] or "\ufffd", text))
