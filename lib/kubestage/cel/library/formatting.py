"""`'%d of %s'.format([...])`."""

import math
import re
from collections.abc import Iterator
from typing import Any

from kubestage.api.quoting import float_text, quoted
from kubestage.cel.library.overloads import implement, scan
from kubestage.cel.values import Duration, Timestamp, TypeValue, type_name

_CLAUSE = re.compile(r"%%|%(\.[0-9]*)?(.?)", re.DOTALL)
_MOST_DIGITS = 999
_WHOLE = ("int", "uint")
_PRINTABLE = (*_WHOLE, "double", "bool", "string", "bytes", "list", "map", "type", "null_type")
_TAKES = {
    "s": (
        (*_PRINTABLE, Timestamp.type_name, Duration.type_name),
        "string clause can only be used on strings, bools, bytes, ints, doubles, maps, lists, "
        "types, durations, and timestamps",
    ),
    "d": (_WHOLE, "decimal clause can only be used on integers"),
    "f": (("double", "string"), "fixed-point clause can only be used on doubles"),
    "e": (("double", "string"), "scientific clause can only be used on doubles"),
    "b": ((*_WHOLE, "bool"), "only integers and bools can be formatted as binary"),
    "o": (_WHOLE, "octal clause can only be used on integers"),
    **dict.fromkeys(
        "xX",
        (
            (*_WHOLE, "string", "bytes"),
            "only integers, byte buffers, and strings can be formatted as hex",
        ),
    ),
}
_RAISED = str.maketrans(
    "-0123456789", "\u207b\u2070\xb9\xb2\xb3\u2074\u2075\u2076\u2077\u2078\u2079"
)


def clauses(template: str, count: int) -> Iterator[tuple[str, int]]:
    """Each verb with its precision, for `count` values. Raises ValueError."""
    found = (match for match in _CLAUSE.finditer(template) if match[0] != "%%")
    for position, match in enumerate(found):
        precision, verb = match.groups()
        if match[0] == "%":
            raise ValueError("unexpected end of string")
        if position >= count:
            raise ValueError(f"index {position} out of range")
        unread, bad_precision = "could not parse formatting clause", "error while parsing precision"
        if not verb:
            raise ValueError(
                f"{unread}: {bad_precision}: could not find end of precision specifier"
            )
        if precision == ".":
            why = "error while converting precision to integer: "
            why += 'strconv.Atoi: parsing "": invalid syntax'
            raise ValueError(f"{unread}: {bad_precision}: {why}")
        if verb not in _TAKES:
            raise ValueError(f'{unread}: unrecognized formatting clause "{verb}"')
        yield verb, min(int(precision[1:20]), _MOST_DIGITS) if precision else 6


def misfit(verb: str, kind: str) -> str:
    return "" if kind in _TAKES[verb][0] else _refusal(verb, kind)


def _refusal(verb: str, kind: str) -> str:
    return f"error during formatting: {_TAKES[verb][1]}, was given {kind}"


def _shown(value: Any) -> str:
    """`%s`."""
    if isinstance(value, list):
        return f"[{', '.join(map(_as_literal, value))}]"
    if isinstance(value, dict):
        pairs = sorted((_as_literal(key), _as_literal(item)) for key, item in value.items())
        return f"{{{', '.join(map(':'.join, pairs))}}}"
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            why = 'argument "invalid UTF-8 in bytes, cannot convert to string" to string'
            raise ValueError(f"error during formatting: could not convert {why}") from None
    if isinstance(value, float):
        return float_text(value, 6)
    if value is None or isinstance(value, bool):
        return "null" if value is None else str(value).lower()
    return value.name if isinstance(value, TypeValue) else str(value)


def _as_literal(value: Any) -> str:
    if misfit("s", type_name(value)):
        raise ValueError(f"error during formatting: no formatting function for {type_name(value)}")
    if isinstance(value, str | bytes):
        return ("b" if isinstance(value, bytes) else "") + quoted(_shown(value))
    if isinstance(value, Timestamp | Duration):
        return f'{type(value).__name__.lower()}("{value}")'
    if isinstance(value, float):
        return f"{value:.6f}" if math.isfinite(value) else quoted(float_text(value))
    return _shown(value)


def _real(verb: str, precision: int, value: float | str) -> str:
    if isinstance(value, str) and value not in ("NaN", "Infinity", "-Infinity"):
        raise ValueError(_refusal(verb, "string"))
    if not math.isfinite(number := float(value)):
        return "NaN" if math.isnan(number) else "\u221e" if number > 0 else "-\u221e"
    if verb == "f":
        return f"{number:,.{precision}f}"
    # The precision is taken for a width.
    digits, _, exponent = f"{number:.6e}".partition("e")
    return f"{digits}\u202f\xd7\u202f10{exponent.lstrip('+').translate(_RAISED)}".rjust(precision)


def _format_one(verb: str, precision: int, value: Any) -> str:
    if why := misfit(verb, type_name(value)):
        raise ValueError(why)
    if verb in "fe":
        return _real(verb, precision, value)
    if verb in "xX" and isinstance(value, str | bytes):
        digits = (value.encode() if isinstance(value, str) else value).hex()
        return digits if verb == "x" else digits.upper()
    return _shown(value) if verb == "s" else format(value, verb)


def _format(template: str, values: list[Any]) -> str:
    if template.endswith("%") and len(re.findall("%[^%]|%$", template.replace("%%", ""))) > len(
        values
    ):
        template += "s"
    pairs = zip(clauses(template, len(values)), values, strict=False)
    return _CLAUSE.sub(lambda match: "%" if match[0] == "%%" else _next(pairs), template)


def _next(pairs: Iterator[tuple[tuple[str, int], Any]]) -> str:
    (verb, precision), value = next(pairs)
    return _format_one(verb, precision, value)


def _length(value: Any) -> int:
    if isinstance(value, list | dict):
        return 10 + sum(map(_length, value.values() if isinstance(value, dict) else value))
    return len(value) if isinstance(value, str | bytes) else 1


implement("string . format(list<dyn>) -> string", _format, scan, work=lambda _, v: _length(v) // 10)
