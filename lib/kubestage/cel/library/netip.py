"""Reads addresses strictly, and says what is wrong with one in the words that rules fail with."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address

from kubestage.api.quoting import quoted

_GROUP = re.compile(r"[0-9a-fA-F]*")


def parse_address(text: str) -> IPv4Address | IPv6Address:
    """Raises ValueError."""
    try:
        return ip_address(text)
    except ValueError:
        mark = re.search("[.:%]", text)
        why = "missing IPv6 address" if mark else "unable to parse IP"
        if mark and mark[0] != "%":
            why = _dotted_fault(text) if mark[0] == "." else _colon_fault(text)
        raise ValueError(f"ParseAddr({quoted(text)}): {why}") from None


def _at(why: str, rest: str) -> str:
    return f"{why} (at {quoted(rest)})" if rest else why


def _dotted_fault(text: str) -> str:
    field, dots = "", 0
    for position, char in enumerate(text):
        if char in "0123456789":
            if field == "0":
                return "IPv4 field has octet with leading zero"
            if int(field := field + char) > 255:
                return "IPv4 field has value >255"
        elif char != ".":
            return _at("unexpected character", text[position:])
        elif not field or position == len(text) - 1:
            return _at("IPv4 field must have at least one digit", text[position:])
        elif dots == 3:
            return "IPv4 address too long"
        else:
            field, dots = "", dots + 1
    return "IPv4 address too short" if dots < 3 else ""


def _colon_fault(text: str) -> str:
    rest, percent, zone = text.partition("%")
    if percent and not zone:
        return "zone must be a non-empty string"
    groups, has_gap, rest = 0, rest.startswith("::"), rest.removeprefix("::")
    while groups < 8:
        digits = _GROUP.findall(rest)[0]
        if len(digits) > 4:
            return _at("each group must have 4 or less digits", rest)
        if not digits:
            return _at("each colon-separated field must have at least one digit", rest)
        if rest[len(digits) :].startswith("."):
            if not has_gap and groups != 6:
                return _at(
                    "embedded IPv4 address must replace the final 2 fields of the address", rest
                )
            if groups > 6:
                return _at(
                    "too many hex fields to fit an embedded IPv4 at the end of the address", rest
                )
            if why := _dotted_fault(rest):
                return why
            groups, digits = groups + 1, rest
        groups, rest = groups + 1, rest[len(digits) :]
        if rest and rest[0] != ":":
            return _at("unexpected character, want colon", rest)
        if rest == ":":
            return _at("colon must be followed by more characters", rest)
        if rest.startswith("::") and has_gap:
            return _at("multiple :: in address", rest[1:])
        has_gap, rest = has_gap or rest.startswith("::"), rest[1:].removeprefix(":")
        if not rest:
            break
    if rest:
        return _at("trailing garbage after address", rest)
    return (
        "the :: must expand to at least one field of zeros"
        if has_gap
        else "address string too short"
    )
