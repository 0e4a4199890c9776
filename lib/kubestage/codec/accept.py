"""The Accept header."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from kubestage.expiring import remembered

_MAX_CLAUSES = 64


@dataclass(frozen=True, slots=True)
class Accepted:
    media_type: str
    """Lower case, and perhaps `*/*` or `application/*`."""
    params: Mapping[str, str]
    """Such as `as`, `g` and `v`; never `q`."""


@remembered(256, 512)
def parse_accept(header: str) -> list[Accepted]:
    """Best first. No header accepts anything. The result is shared: do not change it."""
    ranked = []
    for clause in (header.strip() or "*/*").split(",")[:_MAX_CLAUSES]:
        media_type, *settings = (part.strip() for part in clause.split(";"))
        media_type = "*/*" if media_type == "*" else media_type.lower()
        pairs = (setting.split("=", 1) for setting in settings if "=" in setting)
        params = {name.strip(): value.strip().strip('"') for name, value in pairs}
        weight = params.pop("q", "1")
        quality = float(weight) if re.fullmatch(r"(?:[0-9]*+\.)?[0-9]++", weight) else 0.0
        if media_type.count("/") == 1:
            ranked.append(((-quality, media_type.count("*")), Accepted(media_type, params)))
    return [accepted for _, accepted in sorted(ranked, key=lambda entry: entry[0])]
