"""Functions of text: the standard ones, the strings extension, and regular expressions."""

import math
import re
from itertools import islice
from typing import Any

from kubestage.cel.errors import no_overload
from kubestage.cel.library.conversions import double_text
from kubestage.cel.library.overloads import declare, implement, scan
from kubestage.cel.patterns import compile_pattern
from kubestage.cel.values import NUMBERS, Duration, Timestamp, TypeValue, UInt, type_name

_CLAUSE = re.compile(r"%(?:\.([0-9]{1,3}))?(.?)", re.DOTALL)
_QUOTED = {
    ord(char): f"\\{name}" for char, name in zip('\a\b\f\n\r\t\v\\"', 'abfnrtv\\"', strict=True)
}


def _regex(pattern: str) -> Any:
    try:
        return compile_pattern(pattern)
    except ValueError as error:
        raise ValueError(f"error parsing regexp: {error}") from None


def _find_all(text: str, pattern: str, limit: int = -1) -> list[str]:
    found: list[str] = []
    end = -1
    for match in islice(_regex(pattern).finditer(text), 2 * len(text) + 1):
        if len(found) == limit:
            break
        # An empty match straight after another match does not count.
        if match.end() != end:
            found.append(match.group())
        end = match.end()
    return found


def _within(text: str, *positions: int) -> None:
    for position in positions:
        if not 0 <= position <= len(text):
            raise ValueError(f"index out of range: {position}")


def _char_at(text: str, position: int) -> str:
    _within(text, position)
    return text[position : position + 1]


def _index_of(text: str, part: str, start: int = 0) -> int:
    _within(text, min(start, 0))
    return text.find(part, start) if part else min(start, len(text))


def _last_index_of(text: str, part: str, start: int | None = None) -> int:
    if start is None:
        return text.rfind(part)
    _within(text, min(start, 0))
    return -1 if part and start >= len(text) else text.rfind(part, 0, start + len(part))


def _substring(text: str, start: int, end: int | None = None) -> str:
    end = len(text) if end is None else end
    _within(text, start, end)
    if start > end:
        raise ValueError(f"invalid substring range. start: {start}, end: {end}")
    return text[start:end]


def _split(text: str, separator: str, limit: int = -1) -> list[str]:
    if limit == 0:
        return []
    if separator:
        return text.split(separator, max(limit - 1, -1))
    return [*text[: limit - 1], text[limit - 1 :]] if 0 < limit < len(text) else list(text)


def _join(parts: list[Any], separator: str = "") -> str:
    if not all(isinstance(part, str) for part in parts):
        raise no_overload()
    return separator.join(parts)


def _joined_size(parts: list[Any], separator: str = "") -> int:
    return sum(len(part) + len(separator) for part in parts if isinstance(part, str))


def _growth(text: str, old: str, new: str, limit: int = -1) -> int:
    count = text.count(old)
    return (count if limit < 0 else min(count, limit)) * (len(new) - len(old))


def _quote(text: str) -> str:
    return f'"{text.translate(_QUOTED)}"'


def _shown(value: Any, nested: bool = False) -> str:
    """`%s`. Inside a list or a map, values look as they would in an expression."""
    if isinstance(value, list):
        return f"[{', '.join(_shown(item, True) for item in value)}]"
    if isinstance(value, dict):
        pairs = sorted(f"{_shown(key, True)}:{_shown(item, True)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, str | bytes):
        text = value if isinstance(value, str) else value.decode()
        return ("b" if isinstance(value, bytes) else "") + _quote(text) if nested else text
    if isinstance(value, Timestamp | Duration):
        return f'{type(value).__name__.lower()}("{value}")' if nested else str(value)
    if isinstance(value, float):
        return f"{value:.6f}" if nested else double_text(value)
    if isinstance(value, TypeValue):
        return value.name
    if value is None or isinstance(value, int):
        return "null" if value is None else str(value).lower()
    raise ValueError(f"error during formatting: cannot show a {type_name(value)}")


def _format_one(verb: str, precision: str | None, value: Any) -> str:
    if verb == "s":
        return _shown(value)
    if verb in ("f", "e") and type(value) in NUMBERS:
        return f"{value:{',' if verb == 'f' else ''}.{precision or 6}{verb}}"
    if verb in ("x", "X") and isinstance(value, str | bytes):
        digits = (value.encode() if isinstance(value, str) else value).hex()
        return digits if verb == "x" else digits.upper()
    whole = type(value) in (int, UInt) or (verb == "b" and type(value) is bool)
    if verb in ("d", "b", "o", "x", "X") and whole:
        return format(value, verb)
    raise ValueError(f"error during formatting: %{verb} cannot be used on a {type_name(value)}")


def _format(template: str, values: list[Any]) -> str:
    remaining = iter(values)

    def substitute(clause: re.Match[str]) -> str:
        if clause[0] == "%%":
            return "%"
        for value in remaining:
            return _format_one(clause[2], clause[1], value)
        raise ValueError(f"index {len(values)} out of range")

    return _CLAUSE.sub(substitute, template)


def _shown_size(value: Any) -> int:
    if isinstance(value, list | dict):
        return 10 + sum(map(_shown_size, value.values() if isinstance(value, dict) else value))
    return len(value) if isinstance(value, str | bytes) else 1


def _search_cost(text: int, pattern: int, *_: int) -> int:
    return scan(text + 1) * math.ceil(pattern / 4)


def _affix_cost(text: int, part: int) -> int:
    return scan(min(text, part))


def _twice(size: int, *_: int) -> int:
    return scan(2 * size)


implement("contains(string, string) -> bool", str.__contains__, lambda a, b: scan(a) * scan(b))
implement("startsWith(string, string) -> bool", str.startswith, _affix_cost)
implement("endsWith(string, string) -> bool", str.endswith, _affix_cost)
implement("charAt(string, int) -> string", _char_at)
implement("lowerAscii(string) -> string", lambda text: text.encode().lower().decode(), scan)
implement("upperAscii(string) -> string", lambda text: text.encode().upper().decode(), scan)
implement("trim(string) -> string", str.strip, scan)
implement("strings.quote(string) -> string", _quote, scan)
implement("join(list) -> string", _join, output_size=_joined_size)
implement("join(list, string) -> string", _join, output_size=_joined_size)
implement("format(string, list) -> string", _format, scan, output_size=lambda _, v: _shown_size(v))
for _more in ("", ", int"):
    implement(f"indexOf(string, string{_more}) -> int", _index_of, scan)
    implement(f"lastIndexOf(string, string{_more}) -> int", _last_index_of, scan)
    implement(f"substring(string, int{_more}) -> string", _substring, scan)
    implement(f"split(string, string{_more}) -> list", _split, _twice)
    _signature = f"replace(string, string, string{_more}) -> string"
    implement(_signature, str.replace, _twice, output_size=_growth)
    declare(f"string . findAll(string{_more}) -> list<string>", _find_all, _search_cost)
implement(
    "matches(string, string) -> bool",
    lambda text, pattern: _regex(pattern).search(text) is not None,
    _search_cost,
)
declare(
    "string . find(string) -> string",
    lambda text, pattern: "".join(_find_all(text, pattern, 1)),
    _search_cost,
)
declare(
    "jsonpatch.escapeKey(string) -> string",
    lambda key: key.replace("~", "~0").replace("/", "~1"),
    scan,
)
