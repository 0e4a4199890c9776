"""What requests, watches and mirrors are answered from."""

from collections.abc import Awaitable, Callable

from kubestage.api.objects import GroupResource, Object
from kubestage.runtime import Context
from kubestage_registry.catalog import Catalog
from kubestage_registry.flags.fixed import GARBAGE_COLLECTOR
from kubestage_registry.storage.stores import Stores
from kubestage_registry.strategy import Action


class ServedApi:
    """The kinds fill it in, through `Api`."""

    def __init__(self, context: Context, stores: Stores) -> None:
        self.context = context
        self.storage = stores
        self.catalog = Catalog(stores)
        self.catalog.neighbours.gates = context.gates
        self.catalog.neighbours.collects_garbage = context.settings[GARBAGE_COLLECTOR]
        self.actions: dict[tuple[str, str, str], Action] = {}
        """By group, plural and subresource."""
        self.computed_lists: dict[GroupResource, Callable[[], Awaitable[list[Object]]]] = {}
