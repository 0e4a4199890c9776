"""Amounts such as `100m`, `1.5Gi` and `2e3`. They are exact, and rounded up to a billionth."""

import math
import re
from fractions import Fraction
from functools import lru_cache

_SYNTAX = re.compile(r"([+-]?)([0-9]*)(?:\.([0-9]*))?([KMGTPE]i|[eE][+-]?[0-9]+|[numkMGTPE]?)")
# With any other suffix, Go takes no digits for zero.
_NEEDS_DIGITS = re.compile(r"[PE]i|[eE]-0*[1-9][0-9]+").fullmatch
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_DECIMAL_SUFFIXES = {exponent: suffix for suffix, exponent in _DECIMAL.items()}
_BINARY = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_LARGEST_BINARY = Fraction(2**63 - 1)
_BILLION = 10**9

# The work of reading a number grows faster than its length.
_LONGEST_TEXT = 1000
_LARGEST_EXPONENT = 1000
# A sum of amounts that are within those limits need not be, and must still be read.
_LIMIT_FOR_SUMS = 2100


def parse_quantity(text: str) -> Fraction:
    """Raises ValueError."""
    return _parse(text)[0]


@lru_cache(maxsize=4096)
def canonical_quantity(text: str) -> str:
    """The text that the API returns for `text`: `0.5` is `500m`, and `1024Mi` is `1Gi`."""
    _check_limits(text)
    # It will be read again, and may have grown: `1000e1000` is `1e1003`.
    _check_limits(canonical := _parse(text)[1])
    return canonical


def is_written_whole(text: str) -> bool:
    """Whether Go reads it as a machine integer, which `1000m` and `1.5Gi` are not."""
    _, whole, fraction, suffix = _split(text)
    if suffix.endswith("i"):
        return not fraction and len(whole) <= 14 - 3 * _BINARY.index(suffix)
    return len(whole + fraction) <= 18 and _exponent(suffix, _LIMIT_FOR_SUMS) >= len(fraction)


def _check_limits(text: str) -> None:
    if len(text) > _LONGEST_TEXT:
        raise ValueError(f"a quantity may have {_LONGEST_TEXT} characters")
    suffix = _split(text)[3]
    if not suffix.endswith("i"):
        _exponent(suffix, _LARGEST_EXPONENT)


def _exponent(suffix: str, largest: int) -> int:
    exponent = _DECIMAL[suffix] if suffix in _DECIMAL else int(suffix[1:])
    if abs(exponent) > largest:
        raise ValueError(f"a quantity's exponent may not be beyond {largest}")
    return exponent


def format_quantity(value: Fraction | int, like: str) -> str:
    """Writes an amount with binary suffixes, decimal ones or an exponent, whichever `like` has."""
    return _format(_round_up(Fraction(value)), _split(like)[3])


def _split(text: str) -> tuple[str, str, str, str]:
    match = _SYNTAX.fullmatch(text) if 0 < len(text) <= _LIMIT_FOR_SUMS else None
    if not match and re.fullmatch(
        r"[+-]?[0-9]*\.?[0-9]*[eEinumkKMGTP]*[-+]?[0-9]*", text[:_LIMIT_FOR_SUMS] or "?"
    ):
        raise ValueError("unable to parse quantity's suffix")
    if not match:
        raise ValueError(
            "quantities must match the regular expression "
            "'^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'"
        )
    if not (match[2] or match[3]) and _NEEDS_DIGITS(match[4]):
        raise ValueError("unable to parse numeric part of quantity")
    return match[1], match[2].lstrip("0") or "0", match[3] or "", match[4]


@lru_cache(maxsize=4096)
def _parse(text: str) -> tuple[Fraction, str]:
    sign, whole, fraction, suffix = _split(text)
    digits = whole + fraction
    value = Fraction(int(sign + digits), 10 ** len(fraction))
    # Text that looks canonical to a quick check is kept as it came, a plus sign and all.
    if suffix.endswith("i"):
        power = _BINARY.index(suffix)
        value = _round_up(value * 1024**power)
        value = max(-_LARGEST_BINARY, min(value, _LARGEST_BINARY))
        kept = not fraction and len(whole) <= 14 - 3 * power and int(whole) % 8 != 0
    else:
        exponent = _exponent(suffix, _LIMIT_FOR_SUMS)
        value = _round_up(value * Fraction(10) ** exponent)
        scale = exponent - len(fraction)
        plain = digits[0] != "0" and not digits.endswith("000")
        kept = plain and len(digits) <= 18 and scale >= -9 and scale % 3 == 0
    return value, text if kept else _format(value, suffix)


def _round_up(value: Fraction) -> Fraction:
    billionths = math.ceil(abs(value) * _BILLION)
    return Fraction(billionths if value > 0 else -billionths, _BILLION)


def _format(value: Fraction, suffix: str) -> str:
    if not value:
        return "0"
    if suffix.endswith("i") and value.denominator == 1 and abs(value) >= 1024:
        number, power = value.numerator, 0
        while number % 1024 == 0 and power < len(_BINARY) - 1:
            number, power = number // 1024, power + 1
        return f"{number}{_BINARY[power]}"
    number, exponent = int(value * _BILLION), -9
    with_exponent = suffix not in _DECIMAL and suffix not in _BINARY
    while number % 1000 == 0 and (with_exponent or exponent < _DECIMAL["E"]):
        number, exponent = number // 1000, exponent + 3
    if with_exponent:
        return f"{number}e{exponent}" if exponent else str(number)
    return f"{number}{_DECIMAL_SUFFIXES[exponent]}"
