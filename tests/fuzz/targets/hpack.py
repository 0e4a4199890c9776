"""Header blocks that share a table, read as the hpack library reads them, whole or in parts."""

import hpack

from kubestage.http2.compression import FieldReader, encode
from kubestage.http2.frames import Violation
from tests.http2 import cases

COVERED = ("kubestage.http2.compression",)
_BETWEEN = b"||"
_LONG = b"<long>"
"""Stands for a text that is too long to be held."""
_MOST = 600

WORDS = (_BETWEEN, _LONG, b"\x3f\xe1\x1f", b"\x3f\x20", b"\x20", cases.REMEMBER, cases.NEWEST)


def seeds():
    for huffman in (False, True):
        encoder, fields = hpack.Encoder(), [*cases.request(), ("x-a", "b" * 200)]
        yield _BETWEEN.join(encoder.encode(fields * count, huffman) for count in (1, 3, 1))
    yield cases.REMEMBER + b"\x41" + _LONG + cases.REMEMBER + _BETWEEN + cases.NEWEST


def _ours(reader, block, size):
    try:
        parts = [block[at : at + size] for at in range(0, len(block), size)] or [b""]
        for part in parts[:-1]:
            reader.read(part, last=False)
        fields = reader.read(parts[-1])
    except Violation as violation:
        return violation.__context__
    assert sum(len(name) + len(value) + 32 for name, value in fields) <= _MOST
    return "too many" if reader.size > _MOST else fields


def _theirs(decoder, block):
    try:
        fields = decoder.decode(block, raw=True)
    except hpack.HPACKError as error:
        return error
    size = sum(len(name) + len(value) + 32 for name, value in fields)
    return "too many" if size > _MOST else fields


def check(data):
    text = bytes(hpack.hpack.encode_integer(17_000, 7)) + b"0" * 17_000
    decoder = hpack.Decoder(max_header_list_size=1 << 40)
    whole, cut = FieldReader(_MOST), FieldReader(_MOST)
    for short in data.split(_BETWEEN):
        block = short.replace(_LONG, text, 1)
        theirs, ours = _theirs(decoder, block), _ours(whole, block, len(block) or 1)
        in_parts = _ours(cut, block, 1 + len(block) // 40)
        if isinstance(ours, Exception):
            # Each has its own limit on the length of a number, and a skipped text is not checked.
            assert isinstance(theirs, Exception) or str(ours) == "a number is too large"
            assert isinstance(in_parts, Exception) or (in_parts == "too many" and block != short)
            return
        assert ours == in_parts == theirs
        if isinstance(ours, list):
            assert hpack.Decoder().decode(encode(ours), raw=True) == ours
