"""Runs a stage. Its package has a `flags` module, and a `main` module with

    async def start(context: Context) -> None

which registers handlers, mirrors, checks and loops, and returns without waiting for any peer.
"""

from kubestage.runtime.context import Context
from kubestage.runtime.process import serve

__all__ = ["Context", "serve"]
