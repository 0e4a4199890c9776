"""Calls between stages. Stage code uses `Context.call` and `Context.handle`, and these."""

from kubestage.rpc.methods import Duplex, Stream, Unary, Unreachable
from kubestage.rpc.scope import caller, set_deadline, time_left

__all__ = ["Duplex", "Stream", "Unary", "Unreachable", "caller", "set_deadline", "time_left"]
