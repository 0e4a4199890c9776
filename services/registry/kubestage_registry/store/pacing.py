"""The earlier home of `Pacer`."""

from kubestage.offloop import Pacer

__all__ = ["Pacer"]
