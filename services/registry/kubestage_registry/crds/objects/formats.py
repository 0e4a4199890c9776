"""The string formats that are checked. Any other `format` is only a note for readers."""

import ipaddress
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from typing import Any

from kubestage.api.duration import parse_nanoseconds
from kubestage.api.urls import parse_request_url
from kubestage_registry.crds.structure import compile_pattern

Test = Callable[[str], Any]

_HEX = "[0-9a-fA-F]"
_CHANNEL = r"\s*(0|[1-9]\d?|1\d\d|2[0-4]\d|25[0-5])\s*"
_ATOM = r"[^\x00-\x20\x7f()<>\[\]:;@\\,.\"]+"
_ADDRESS = rf'({_ATOM}(\.{_ATOM})*|"[^"]+")@({_ATOM}(\.{_ATOM})*|\[[0-9.]+\])'
_LETTER = r"[a-zA-Z0-9\pS\pL]"
_LABEL = rf"{_LETTER}([-a-zA-Z0-9\pS\pL]{{0,61}}{_LETTER})?"
_DURATION_UNITS = (
    r"(ns|us|µs|ms|s|m|h|hr|d|w|wk|(nano|micro|milli|sec|min|hour|day|week)[a-zµ]*)($|[^a-zµ])"
)
_CARDS = (
    r"4\d{12}(\d{3})?|5[1-5]\d{14}|6(011|5\d\d)\d{12}|3[47]\d{13}|3(0[0-5]|[68]\d)\d{11}"
    r"|(2131|1800|35\d{3})\d{11}"
)


def _matches(pattern: str) -> Test:
    return lambda text: compile_pattern(pattern).fullmatch(text)


def _parses(parse: Test) -> Test:
    def test(text: str) -> bool:
        with suppress(ValueError):
            return parse(text) is not None
        return False

    return test


def _uuid(version: str = _HEX, variant: str = _HEX) -> Test:
    return _matches(
        f"{_HEX}{{8}}-?{_HEX}{{4}}-?{version}{_HEX}{{3}}-?{variant}{_HEX}{{3}}-?{_HEX}{{12}}"
    )


def _address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    """Leading zeros are allowed in the dotted form, and a zone is not."""
    head, colon, tail = text.replace("%", "!").rpartition(":")
    if "." in tail:
        tail = ".".join(part.lstrip("0") or part[:1] for part in tail.split("."))
    return ipaddress.ip_address(head + colon + tail)


def _is_cidr(text: str) -> bool:
    address, _, length = text.partition("/")
    return length.isascii() and length.isdigit() and int(length) <= _address(address).max_prefixlen


def _is_date(text: str) -> bool:
    return len(text) == 10 and text[4] == text[7] == "-" and _parses(date.fromisoformat)(text)


def _is_date_time(text: str) -> bool:
    day, _, time = text.lower().partition("t")
    clock = r"([01]\d|2[0-3]):[0-5]\d:[0-5]\d(.\d+)?(z|[+-]\d\d:\d\d)"
    return _is_date(day) and bool(_matches(clock)(time))


def _is_duration(text: str) -> bool:
    in_words = compile_pattern(rf"\d\s*{_DURATION_UNITS}").search(text.lower())
    return bool(in_words or _parses(parse_nanoseconds)(text))


def _is_hostname(text: str) -> bool:
    shape = rf"{_LETTER}(-?{_LETTER}{{0,62}})?|({_LABEL}\.)+[a-zA-Z\pL]{{2,63}}"
    short = len(text.encode()) <= 255 and all(len(part.encode()) <= 63 for part in text.split("."))
    return short and bool(_matches(shape)(text))


def _is_isbn10(text: str) -> bool:
    digits = re.sub(r"[\s-]", "", text)
    weighted = (place * "0123456789X".index(digit) for place, digit in enumerate(digits, 1))
    return bool(_matches(r"\d{9}[\dX]")(digits)) and sum(weighted) % 11 == 0


def _is_isbn13(text: str) -> bool:
    digits = re.sub(r"[\s-]", "", text)
    weighted = (int(digit) * (3 if place % 2 else 1) for place, digit in enumerate(digits))
    return bool(_matches(r"\d{13}")(digits)) and sum(weighted) % 10 == 0


def _is_credit_card(text: str) -> bool:
    digits = re.sub(r"[^0-9]", "", text)
    weighted = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return bool(_matches(_CARDS)(digits)) and sum(n // 10 + n % 10 for n in weighted) % 10 == 0


_PAIR = f"{_HEX}{{2}}"
_MAC_FORMS = [f"{_PAIR}({mark}{_PAIR}){{{n - 1}}}" for mark in ":-" for n in (6, 8, 20)]
_MAC_FORMS += [rf"{_HEX}{{4}}(\.{_HEX}{{4}}){{{n - 1}}}" for n in (3, 4, 10)]
_BASE64 = "[A-Za-z0-9+/]"

_FORMATS: dict[str, Test] = {
    "bsonobjectid": _matches(f"{_HEX}{{24}}"),
    "uri": _parses(parse_request_url),
    "email": _matches(rf"\s*({_ADDRESS}|[^<>@]*<{_ADDRESS}>)\s*"),
    "hostname": _is_hostname,
    "ipv4": lambda text: "." in text and _parses(_address)(text),
    "ipv6": lambda text: ":" in text and _parses(_address)(text),
    "cidr": _parses(lambda text: _is_cidr(text) or None),
    "mac": _matches("|".join(_MAC_FORMS)),
    "uuid": _uuid(),
    "uuid3": _uuid("3"),
    "uuid4": _uuid("4", "[89abAB]"),
    "uuid5": _uuid("5", "[89abAB]"),
    "isbn": lambda text: _is_isbn10(text) or _is_isbn13(text),
    "isbn10": _is_isbn10,
    "isbn13": _is_isbn13,
    "creditcard": _is_credit_card,
    "ssn": _matches(r"\d{3}[- ]\d{2}[- ]\d{4}"),
    "hexcolor": _matches(f"#?({_HEX}{{3}}|{_HEX}{{6}})"),
    "rgbcolor": _matches(rf"rgb\({_CHANNEL},{_CHANNEL},{_CHANNEL}\)"),
    "byte": _matches(f"({_BASE64}{{4}})*{_BASE64}{{2}}(==|{_BASE64}=|{_BASE64}{{2}})"),
    "password": lambda _: True,
    "date": _is_date,
    "duration": _is_duration,
    "datetime": _is_date_time,
}


def format_test(name: str) -> Test | None:
    return _FORMATS.get(name.replace("-", ""))
