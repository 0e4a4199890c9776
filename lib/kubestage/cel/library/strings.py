"""Functions of text: the standard ones, the strings extension, and regular expressions."""

import math
from itertools import islice
from typing import Any

from kubestage.api.quoting import bare
from kubestage.cel.library.lists import traversal
from kubestage.cel.library.overloads import declare, implement, scan, tenths
from kubestage.cel.patterns import compile_pattern

_SPACES = "".join(
    char for char in map(chr, range(0x3001)) if char.isspace() and not "\x1c" <= char <= "\x1f"
)
_QUOTED = {
    ord(char): f"\\{name}" for char, name in zip('\a\b\f\n\r\t\v\\"', 'abfnrtv\\"', strict=True)
}


def _regex(pattern: str) -> Any:
    try:
        return compile_pattern(pattern)
    except ValueError as error:
        raise ValueError(f"Illegal regex: {error}") from None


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
    if not part:
        return start
    _within(text, min(start, 0))
    return text.find(part, start)


def _last_index_of(text: str, part: str, start: int | None = None) -> int:
    if start is None:
        return text.rfind(part)
    if not part:
        return start
    _within(text, min(start, 0))
    return -1 if start >= len(text) else text.rfind(part, 0, start + len(part))


def _substring(text: str, start: int, end: int | None = None) -> str:
    if end is not None and start > end:
        raise ValueError(f"invalid substring range. start: {start}, end: {end}")
    _within(text, start, end or 0)
    return text[start:end]


def _split(text: str, separator: str, limit: int = -1) -> list[str]:
    if limit == 0:
        return []
    if separator:
        return text.split(separator, max(limit - 1, -1))
    return [*text[: limit - 1], text[limit - 1 :]] if 0 < limit < len(text) else list(text)


def _join(parts: list[Any], separator: str = "") -> str:
    for part in parts:
        if not isinstance(part, str):
            raise ValueError(f"join: invalid input: {bare(part)}")
    return separator.join(parts)


def _join_cost(parts: list[Any], separator: str = "") -> int:
    if not all(isinstance(part, str) for part in parts):
        return 1
    return tenths(2 * (sum(map(len, parts)) + len(separator) * max(0, len(parts) - 1)))


def _growth(text: str, old: str, new: str, limit: int = -1) -> int:
    count = text.count(old)
    return (count if limit < 0 else min(count, limit)) * (len(new) - len(old)) // 10


def _quote(text: str) -> str:
    return f'"{text.translate(_QUOTED)}"'


def _search_cost(text: str, pattern: str, *_: int) -> int:
    return tenths(len(text) + 1) * math.ceil(len(pattern) / 4)


def _twice(text: str, *_: object) -> int:
    return tenths(2 * len(text))


def _matches(text: str, pattern: str) -> bool:
    return compile_pattern(pattern).search(text) is not None


implement("string . contains(string) -> bool", str.__contains__, lambda a, b: scan(a) * scan(b))
implement("string . startsWith(string) -> bool", str.startswith, scan)
implement("string . endsWith(string) -> bool", str.endswith, scan)
implement("matches(string, string) -> bool", _matches, work=_search_cost)
implement("string . matches(string) -> bool", _matches, _search_cost)
implement("string . charAt(int) -> string", _char_at)
implement("strings.quote(string) -> string", _quote, scan)
declare("string . lowerAscii() -> string", lambda text: text.encode().lower().decode(), scan)
declare("string . upperAscii() -> string", lambda text: text.encode().upper().decode(), scan)
declare("string . trim() -> string", lambda text: text.strip(_SPACES), scan)
for _more in ("", "string"):
    declare(
        f"list<string> . join({_more}) -> string",
        _join,
        _join_cost,
        work=lambda parts, *_: len(parts) // 10,
    )
for _more in ("", ", int"):
    declare(f"string . indexOf(string{_more}) -> int", _index_of, traversal)
    declare(f"string . lastIndexOf(string{_more}) -> int", _last_index_of, traversal)
    declare(f"string . substring(int{_more}) -> string", _substring, scan)
    declare(f"string . split(string{_more}) -> list<string>", _split, _twice)
    declare(f"string . replace(string, string{_more}) -> string", str.replace, _twice, work=_growth)
    declare(f"string . findAll(string{_more}) -> list<string>", _find_all, _search_cost)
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
