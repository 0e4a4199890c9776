"""PEM text, read as Go reads it: whatever is not a whole block is passed over."""

import base64
import binascii
import re
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from cryptography.x509 import Certificate

_BLOCK = re.compile(
    rb"^-----BEGIN ([^\r\n-]*)-----[ \t\r]*\n((?:(?!-----).*\n)*+)-----END \1-----[ \t\r]*$",
    re.MULTILINE,
)


class Block(NamedTuple):
    type: str
    has_headers: bool
    content: bytes


def blocks(text: bytes) -> list[Block]:
    found = []
    for label, body in _BLOCK.findall(text):
        lines = [line for line in body.splitlines() if b":" not in line]
        try:
            content = base64.b64decode(b"".join(b"".join(lines).split()), validate=True)
        except binascii.Error:
            continue
        found.append(Block(label.decode(errors="replace"), b":" in body, content))
    return found


def certificate_in(block: Block) -> "Certificate | None":
    from cryptography import x509

    try:
        return x509.load_der_x509_certificate(block.content)
    except (ValueError, x509.InvalidVersion):
        return None
