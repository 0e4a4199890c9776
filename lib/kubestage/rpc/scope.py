"""The deadline and the caller of whatever the current task serves."""

import time
from contextvars import ContextVar

DEFAULT_TIMEOUT = 60.0

_deadline: ContextVar[float | None] = ContextVar("deadline", default=None)
_caller: ContextVar[str] = ContextVar("caller", default="")


def set_deadline(seconds: float | None) -> None:
    """Unary calls from this task, and those that they cause, fail with 504 after this long."""
    _deadline.set(None if seconds is None else time.monotonic() + seconds)


def time_left() -> float:
    deadline = _deadline.get()
    return DEFAULT_TIMEOUT if deadline is None else deadline - time.monotonic()


def set_caller(stage: str) -> None:
    _caller.set(stage)


def caller() -> str:
    """The stage that made the call being served, as its certificate proves."""
    return _caller.get()
