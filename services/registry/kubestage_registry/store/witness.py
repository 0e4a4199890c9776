"""Tells whoever serves a request of each change that it stores."""

from collections.abc import Callable
from contextvars import ContextVar

from kubestage.api.objects import Object
from kubestage_registry.store.operation import Operation

Witness = Callable[[Operation, Object | None, Object | None, int], None]
"""Is given the operation, the old object, the new one and the revision."""

current: ContextVar[Witness | None] = ContextVar("witness", default=None)


def tell(operation: Operation, old: Object | None, new: Object | None, revision: int) -> None:
    if (witness := current.get()) is not None and not operation.write.dry_run:
        witness(operation, old, new, revision)
