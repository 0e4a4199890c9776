"""An expression's tokens, and the values of those that are literals."""

import math
import re
from typing import NamedTuple

from kubestage.cel.values import INT64, UInt

END = "<EOF>"
_ESCAPE = (
    r"""\\(?:[abfnrtv"'\\?`]|[0-3][0-7]{2}|[xX][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})"""
)
_QUOTED = "|".join(
    form
    for mark in "'\""
    for form in (
        rf"{mark}{{3}}(?:{_ESCAPE}|[^\\])*?{mark}{{3}}",
        rf"{mark}(?:{_ESCAPE}|[^\\{mark}\n\r])*+{mark}",
        rf"[rR]{mark}{{3}}[\s\S]*?{mark}{{3}}",
        rf"[rR]{mark}[^{mark}\n\r]*+{mark}",
    )
)
_TOKEN = re.compile(
    rf"""(?P<space>[\t \r\n\f]+|//[^\n]*)
      | (?P<text>[bB]?(?:{_QUOTED}))
      | (?P<double>\d*+\.\d++(?:[eE][+-]?\d+)?|\d++[eE][+-]?\d+)
      | (?P<whole>(?:0x[0-9a-fA-F]+|\d+)[uU]?)
      | (?P<mark>[=!<>]=|&&|\|\||[-<>\[\]{{}}().,!?:+*/%]|(?:in|true|false|null)\b)
      | (?P<name>[A-Za-z_]\w*)
      | (?P<escaped>`[-\w./ ]+`)
      | (?P<unknown>[\s\S])""",
    re.VERBOSE | re.ASCII,
)
_PIECE = re.compile(rf"({_ESCAPE})")
_NAMED = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_MOST_DIGITS = 20


class Token(NamedTuple):
    kind: str
    """For punctuation and keywords, their own text."""
    text: str
    offset: int


def tokens_of(text: str) -> list[Token]:
    """They stop at the first that cannot be read."""
    found = []
    for match in _TOKEN.finditer(text):
        kind = match[0] if match.lastgroup == "mark" else match.lastgroup or ""
        if kind != "space":
            found.append(Token(kind, match[0], match.start()))
        if kind == "unknown":
            break
    return [*found, Token(END, END, len(text))]


def value_of(token: Token, sign: int = 1) -> object:
    """Raises ValueError."""
    if token.kind == "text":
        return _text(token.text)
    if token.kind == "double":
        if math.isinf(number := float(token.text)):
            raise ValueError("invalid double literal")
        return sign * number
    if token.kind != "whole":
        return {"true": True, "false": False, "null": None}[token.kind]
    digits, is_unsigned = token.text.rstrip("uU"), token.text[-1] in "uU"
    significant = digits.removeprefix("0x").lstrip("0")[: _MOST_DIGITS + 1]
    whole = sign * int(significant or "0", 16 if "x" in digits else 10)
    if whole not in (range(2**64) if is_unsigned else INT64):
        raise ValueError(f"invalid {'uint' if is_unsigned else 'int'} literal")
    return UInt(whole) if is_unsigned else whole


def _text(literal: str) -> str | bytes:
    quoted = literal.lstrip("bBrR")
    prefix = literal.removesuffix(quoted).lower()
    marks = 3 if len(quoted) >= 6 and quoted[:3] in ("'''", '"""') else 1
    body = quoted[marks:-marks].replace("\r\n", "\n").replace("\r", "\n")
    pieces = [body] if "r" in prefix else _PIECE.split(body)
    encoded = b"".join(
        _unescaped(piece[1:], "b" in prefix) if position % 2 else piece.encode(errors="replace")
        for position, piece in enumerate(pieces)
    )
    return encoded if "b" in prefix else encoded.decode()


def _unescaped(escape: str, in_bytes: bool) -> bytes:
    if len(escape) == 1:
        return _NAMED.get(escape, escape).encode()
    code = int(escape, 8) if escape[0].isdigit() else int(escape[1:], 16)
    if in_bytes and escape[0] in "uU":
        raise ValueError("unable to unescape string")
    if code > 0x10FFFF or 0xD800 <= code <= 0xDFFF:
        raise ValueError("invalid unicode code point")
    return bytes([code]) if in_bytes else chr(code).encode()
