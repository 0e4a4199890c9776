"""Cuts a connection's bytes into frames, and joins the pieces of a header block."""

from collections.abc import Iterator

from kubestage.http2 import frames
from kubestage.http2.compression import too_many_fields
from kubestage.http2.frames import CONTINUATION, END_HEADERS, HEAD, HEADERS, Code, Violation

Frame = tuple[int, int, int, bytes]
"""Its type, flags, stream and payload. That of HEADERS is the whole block and nothing else."""

DEPENDS_ON_ITSELF = 0x100
"""Among the flags of HEADERS, for all that matters of the priority that was cut off."""

_HEAD_SIZE = HEAD.size
_BARE = (END_HEADERS, END_HEADERS | frames.END_STREAM)


class FrameReader:
    """With `part_bytes`, a longer block is not held: it comes in parts of about that size, as
    CONTINUATION frames, and HEADERS has the last."""

    def __init__(
        self, largest: int, header_bytes: int, expects_preface: bool, part_bytes: int = 0
    ) -> None:
        self._largest = largest
        self._header_bytes = header_bytes
        self._part_bytes = part_bytes or frames.LARGEST
        self._preface = frames.PREFACE if expects_preface else b""
        self._rest = b""
        self._opening: tuple[int, int] | None = None
        self._pieces: list[bytes] = []
        self._block_bytes = self._held_bytes = 0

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
            if (
                self._opening
                or kind == CONTINUATION
                or (kind == HEADERS and (flags not in _BARE or length > self._part_bytes))
            ):
                yield from self._piece(*found)
            else:
                yield found
        self._rest = data[at:]

    def _after_preface(self, data: bytes) -> bytes:
        shared = min(len(data), len(self._preface))
        if data[:shared] != self._preface[:shared]:
            raise Violation("this is not HTTP/2")
        self._preface = self._preface[shared:]
        return data[shared:]

    def _piece(self, kind: int, flags: int, stream_id: int, payload: bytes) -> Iterator[Frame]:
        if self._opening is None and kind == HEADERS:
            flags, payload = _bare(flags, stream_id, payload)
            self._opening = (flags, stream_id)
        elif self._opening is None or kind != CONTINUATION or stream_id != self._opening[1]:
            raise Violation("the frames of a header block must follow each other")
        # Empty pieces count too, or they could come for ever.
        self._block_bytes += max(len(payload), _HEAD_SIZE)
        if self._block_bytes > self._header_bytes:
            raise too_many_fields(self._header_bytes)
        for at in range(0, len(payload) or 1, self._part_bytes):
            if self._held_bytes >= self._part_bytes:
                yield CONTINUATION, 0, stream_id, self._take_pieces()
            self._pieces.append(piece := payload[at : at + self._part_bytes])
            self._held_bytes += max(len(piece), _HEAD_SIZE)
        if flags & END_HEADERS:
            opening, self._opening, self._block_bytes = self._opening, None, 0
            yield HEADERS, *opening, self._take_pieces()

    def _take_pieces(self) -> bytes:
        pieces, self._pieces, self._held_bytes = self._pieces, [], 0
        return b"".join(pieces)


def _bare(flags: int, stream_id: int, payload: bytes) -> tuple[int, bytes]:
    """A HEADERS frame's flags, and its payload without padding or priority."""
    whole = payload
    if flags & frames.PADDED:
        payload = frames.unpadded(payload)
    if flags & frames.HAS_PRIORITY:
        if len(payload) < 5:
            frames.sized(whole[bool(flags & frames.PADDED) :][:5], 5)
            raise Violation("a frame has more padding than length")
        if frames.depends_on_itself(stream_id, payload):
            flags |= DEPENDS_ON_ITSELF
        payload = payload[5:]
    return flags, payload
