"""Calls between stages. Stage code uses `Context.call` and `Context.handle`, and these."""

from kubestage.rpc.methods import Duplex, NotYet, Stream, Unary, Unreachable
from kubestage.rpc.scope import caller, set_deadline, time_left
from kubestage.rpc.turnstile import make_room

__all__ = [
    "Duplex",
    "NotYet",
    "Stream",
    "Unary",
    "Unreachable",
    "caller",
    "make_room",
    "set_deadline",
    "time_left",
]
