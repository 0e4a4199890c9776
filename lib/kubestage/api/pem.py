"""PEM text, read as Go reads it: whatever is not a whole block is passed over.

cryptography's and OpenSSL's readers find other blocks in the same text, so give them only DER.
"""

import binascii
import re
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from cryptography.x509 import Certificate

_BEGIN, _END = b"-----BEGIN ", b"\n-----END "
_END_OF_LINE = re.compile(rb"[ \t]*(?:\r?\n|\Z)")
_HEADERS = re.compile(rb"(?:[^:\n]*+:.*\n?)*+")
_OPENING_AND_HEADERS = re.compile(rb"-----BEGIN .*-----[ \t]*\r?\n" + _HEADERS.pattern)
_BASE64 = re.compile(rb"(?:[A-Za-z0-9+/]{4})*+(?:[A-Za-z0-9+/]{2}(?:==|[A-Za-z0-9+/]=))?")


class Block(NamedTuple):
    type: str
    has_headers: bool
    content: bytes


def blocks(text: bytes) -> list[Block]:
    """Each END line goes with the last BEGIN before it."""
    found, start = [], 0
    while (end := text.find(_END, start)) >= 0:
        begin = text.rfind(_BEGIN, start, end)
        opens_line = begin == start or (begin > start and text[begin - 1 : begin] == b"\n")
        start = end + len(_END)
        if opens_line and _takes_end_for_header(text, begin, start):
            break
        if opens_line and (read := _block(text, begin, end)):
            block, start = read
            found.append(block)
    return found


def _takes_end_for_header(text: bytes, begin: int, after_end: int) -> bool:
    """With a colon in it, and only headers before it. Go then reads no further."""
    head = _OPENING_AND_HEADERS.match(text, begin)
    return head is not None and head.end() > after_end


def _block(text: bytes, begin: int, end: int) -> tuple[Block, int] | None:
    """And where its last line ends."""
    opening, _, body = text[begin + len(_BEGIN) : end + 1].partition(b"\n")
    label = opening.removesuffix(b"\r").rstrip(b" \t")
    closing = _END + label
    if not (label.endswith(b"-----") and text.startswith(closing, end)):
        return None
    finished = _END_OF_LINE.match(text, end + len(closing))
    encoded = _HEADERS.sub(b"", body, count=1)
    has_headers = encoded != body
    digits = encoded.translate(None, b" \t\r\n")
    if not (finished and _BASE64.fullmatch(digits)) or (has_headers and not encoded):
        return None
    name = label.removesuffix(b"-----").decode(errors="replace")
    return Block(name, has_headers, binascii.a2b_base64(digits)), finished.end()


def is_ambiguous(text: bytes) -> bool:
    """Whether releases of Go disagree on which block comes first."""
    lines = (line for line in text.split(b"\n") if _BEGIN in line)
    return any(b":" in line or line.startswith(_END[1:] + _BEGIN) for line in lines)


def certificate_in(block: Block) -> "Certificate | None":
    from cryptography import x509

    with suppress(ValueError, x509.InvalidVersion):
        return x509.load_der_x509_certificate(block.content)
    return None


def certificates(text: bytes) -> list["Certificate"]:
    """Those of a CA bundle. Raises ValueError if it has none, or one that cannot be read."""
    wanted = [each for each in blocks(text) if each.type == "CERTIFICATE" and not each.has_headers]
    found = list(filter(None, map(certificate_in, wanted)))
    if not found or len(found) < len(wanted):
        raise ValueError("a PEM certificate is missing or malformed")
    return found
