from typing import Generic, TypeVar

from kubestage.mirror import Mirror

T = TypeVar("T")


class Index(Generic[T]):
    """A mirror's cluster-scoped objects in the order of their names, sorted once per change."""

    def __init__(self, mirror: Mirror[T]) -> None:
        self._mirror = mirror
        self._ordered: list[T] | None = None
        mirror.on_change(self._forget)

    def ordered(self) -> list[T]:
        """Raises a 503 if one of them cannot be read."""
        self._mirror.require_readable("")
        return self.readable()

    def readable(self) -> list[T]:
        self._mirror.require_fresh()
        if self._ordered is None:
            by_name = self._mirror.readable("")
            self._ordered = [by_name[name] for name in sorted(by_name)]
        return self._ordered

    def _forget(self, old: T | None, new: T | None) -> None:
        self._ordered = None
