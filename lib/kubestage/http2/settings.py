"""The peer's SETTINGS frames."""

from typing import NamedTuple

from kubestage.http2 import frames
from kubestage.http2.frames import LARGEST, Code, Violation

_MOST = 100
_LEGAL = {
    frames.ENABLE_PUSH: ("ENABLE_PUSH", range(2), Code.PROTOCOL_ERROR),
    frames.INITIAL_WINDOW: ("INITIAL_WINDOW_SIZE", range(LARGEST + 1), Code.FLOW_CONTROL_ERROR),
    frames.MAX_FRAME: ("MAX_FRAME_SIZE", frames.FRAME_SIZES, Code.PROTOCOL_ERROR),
}


class Settings(NamedTuple):
    values: dict[int, int]
    """The last that the frame gives for each."""
    widest_window: int
    """Values apply in order, so one that a later one replaces can still overflow a window."""


def read_settings(payload: bytes, from_server: bool) -> Settings:
    pairs = list(frames.SETTING.iter_unpack(frames.sized(payload, len(payload) // 6 * 6)))
    if len(pairs) > _MOST:
        raise Violation(f"a frame may have {_MOST} settings")
    for key, value in pairs:
        if key in _LEGAL:
            name, legal, code = _LEGAL[key]
            if value not in legal or (from_server and key == frames.ENABLE_PUSH and value):
                raise Violation(f"the setting {name} cannot be {value}", code)
    windows = [value for key, value in pairs if key == frames.INITIAL_WINDOW]
    return Settings(dict(pairs), max(windows, default=0))
