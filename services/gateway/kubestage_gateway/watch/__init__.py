"""Watch fan-out: one feed for each watched resource, one audience for each form of its objects."""

from kubestage_gateway.watch.hub import Watches
from kubestage_gateway.watch.watcher import Watcher

__all__ = ["Watcher", "Watches"]
