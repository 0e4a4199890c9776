"""Puts aggregator-proxy together."""

from kubestage.runtime import Context


async def start(context: Context) -> None:
    """The runtime serves its health and metrics."""
