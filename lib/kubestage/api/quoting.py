"""Values inside messages, written as kube-apiserver writes them, since programs match on them."""

import math
import re
from decimal import Decimal

_UNUSUAL = re.compile(r"[^ !#-\[\]-~]")
_NAMED = {char: f"\\{name}" for char, name in zip('\a\b\f\n\r\t\v\\"', 'abfnrtv\\"', strict=True)}


def _escaped(match: re.Match[str]) -> str:
    char, code = match[0], ord(match[0])
    if char in _NAMED or char.isprintable():
        return _NAMED.get(char, char)
    return (
        f"\\x{code:02x}" if code < 128 else f"\\u{code:04x}" if code < 65536 else f"\\U{code:08x}"
    )


def quoted(text: str) -> str:
    """In double quotes, with escapes for what cannot be printed."""
    return f'"{_UNUSUAL.sub(_escaped, text)}"'


def float_text(value: float, exponent_from: int = 21) -> str:
    """The fewest digits that read back the same."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "+Inf" if value > 0 else "-Inf"
    exact = Decimal(repr(value)).normalize()
    exponent = exact.adjusted()
    if -4 <= exponent < exponent_from:
        return f"{exact:f}"
    return f"{exact.scaleb(-exponent):f}e{exponent:+03d}"


def bare(value: object) -> str:
    """A JSON value with no quotes: `[a b]`, `map[a:1]`, `<nil>`."""
    if isinstance(value, dict):
        return f"map[{' '.join(f'{key}:{bare(value[key])}' for key in sorted(value, key=str))}]"
    if isinstance(value, list | tuple):
        return f"[{' '.join(map(bare, value))}]"
    if isinstance(value, float):
        return float_text(value, 6)
    if value is None or isinstance(value, bool):
        return {None: "<nil>", True: "true", False: "false"}[value]
    return str(value)
