"""Cuts a connection's bytes into frames, and joins the pieces of a header block."""

from collections.abc import Iterator

from kubestage.http2 import frames
from kubestage.http2.compression import too_many_fields
from kubestage.http2.frames import CONTINUATION, END_HEADERS, HEAD, HEADERS, Code, Violation

Frame = tuple[int, int, int, bytes]
"""Its type, flags, stream and payload. That of HEADERS is the whole block and nothing else."""

_HEAD_SIZE = HEAD.size
_SMALLEST_PIECE = 1024
_BARE = (END_HEADERS, END_HEADERS | frames.END_STREAM)


class FrameReader:
    def __init__(self, largest: int, header_bytes: int, expects_preface: bool) -> None:
        self._largest = largest
        self._header_bytes = header_bytes
        self._preface = frames.PREFACE if expects_preface else b""
        self._rest = b""
        self._opening: tuple[int, int] | None = None
        self._pieces: list[bytes] = []
        self._block_bytes = 0

    def read(self, data: bytes) -> Iterator[Frame]:
        """Raises Violation."""
        if self._preface:
            data = self._after_preface(data)
        data, at = self._rest + data, 0
        size = len(data)
        while at + _HEAD_SIZE <= size:
            word, flags, stream_id = HEAD.unpack_from(data, at)
            kind, length, start = word & 0xFF, word >> 8, at + _HEAD_SIZE
            if length > self._largest:
                raise Violation("a frame is larger than was agreed", Code.FRAME_SIZE_ERROR)
            if start + length > size:
                break
            at = start + length
            found = (kind, flags, stream_id & frames.LARGEST, data[start:at])
            if self._opening or kind == CONTINUATION or (kind == HEADERS and flags not in _BARE):
                if whole := self._piece(*found):
                    yield whole
            else:
                yield found
        self._rest = data[at:]

    def _after_preface(self, data: bytes) -> bytes:
        shared = min(len(data), len(self._preface))
        if data[:shared] != self._preface[:shared]:
            raise Violation("this is not HTTP/2")
        self._preface = self._preface[shared:]
        return data[shared:]

    def _piece(self, kind: int, flags: int, stream_id: int, payload: bytes) -> Frame | None:
        if self._opening is None and kind == HEADERS:
            self._opening = (flags, stream_id)
            payload = frames.unpadded(payload) if flags & frames.PADDED else payload
            payload = payload[5:] if flags & frames.HAS_PRIORITY else payload
        elif self._opening is None or kind != CONTINUATION or stream_id != self._opening[1]:
            raise Violation("the frames of a header block must follow each other")
        self._pieces.append(payload)
        # Empty pieces count too, or they could come for ever.
        self._block_bytes += max(len(payload), _SMALLEST_PIECE)
        if self._block_bytes > self._header_bytes:
            raise too_many_fields(self._header_bytes)
        if not flags & END_HEADERS:
            return None
        whole = (HEADERS, *self._opening, b"".join(self._pieces))
        self._opening, self._pieces, self._block_bytes = None, [], 0
        return whole
