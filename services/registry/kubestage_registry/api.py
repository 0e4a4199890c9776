"""What the modules that define kinds are given."""

from collections.abc import Awaitable, Callable, Iterable

from kubestage import codec, schema
from kubestage.api.errors import ApiError
from kubestage.api.objects import GroupResource, Object
from kubestage.api.resources import Resource
from kubestage.flags import FlagError
from kubestage.runtime import Context
from kubestage_registry.builtin import Convert, builtin_families, gated_resources
from kubestage_registry.flags.fixed import STORAGE_MEDIA_TYPE
from kubestage_registry.flags.serving import RUNTIME_CONFIG
from kubestage_registry.reactions import Listener, OnUnreadable, Reconciler, listen
from kubestage_registry.served import Served
from kubestage_registry.servedapi import ServedApi
from kubestage_registry.storage.missingkeys import MissingKeys
from kubestage_registry.storage.stores import Stores
from kubestage_registry.store.objects import Objects
from kubestage_registry.strategy import Action, Strategy

_PLAIN = Strategy()


class Api(ServedApi):
    def __init__(self, context: Context, stores: Stores) -> None:
        super().__init__(context, stores)
        self.publish = self.catalog.publish
        self.withdraw = self.catalog.withdraw
        try:
            configured = schema.builtin_resources(context.settings[RUNTIME_CONFIG])
        except ValueError as error:
            raise FlagError(str(error)) from None
        self._resources = list(gated_resources(configured, context.gates))
        self._strategies: dict[tuple[str, str, str], Strategy] = {}
        self._conversions: dict[GroupResource, Convert] = {}
        self._deferred: list[Callable[[], None]] = []

    def serves(self, group: str, version: str, plural: str) -> bool:
        """Whether `--runtime-config` leaves a built-in resource on."""
        return any(each.gvr == (group, version, plural) for each in self._resources)

    def define(self, group: str, plural: str, strategy: Strategy, *versions: str) -> None:
        """For some versions of a built-in resource, or for all."""
        for version in versions or ("",):
            self._strategies[group, version, plural] = strategy

    def conversion(self, group: str, plural: str, convert: Convert) -> None:
        """For a resource whose versions differ in more than their names."""
        self._conversions[GroupResource(group, plural)] = convert

    def action(self, group: str, plural: str, subresource: str, action: Action) -> None:
        self.actions[group, plural, subresource] = action

    def computed(
        self, group: str, plural: str, list_all: Callable[[], Awaitable[list[Object]]]
    ) -> None:
        """Serves get and list for a resource that is not stored."""
        self.computed_lists[GroupResource(group, plural)] = list_all

    def objects(self, group: str, plural: str, version: str = "") -> Objects:
        """The registry's own access to a resource, with no admission."""
        return Objects(lambda: self._known(group, plural, version))

    def follow(
        self, group: str, plural: str, listener: Listener, on_unreadable: OnUnreadable | None = None
    ) -> None:
        """Calls `listener(name, namespace, object or None)` as the cache learns of each change."""
        self._deferred.append(lambda: listen(self._known(group, plural), listener, on_unreadable))

    def controller(
        self,
        name: str,
        reconcile: Callable[[], Awaitable[None]],
        *,
        watch: Iterable[tuple[str, str]] = (),
        every: float | None = None,
        post_start: bool = False,
    ) -> None:
        """Runs `reconcile` at start, after changes, on a timer and after a failure.

        It runs on every replica. With `post_start`, readiness waits for its first success.
        """
        reconciler = Reconciler(self.storage.main, reconcile, every, name)

        def attach() -> None:
            for group, plural in watch:
                self._known(group, plural).collection.listeners.append(reconciler.wake)
            # A store that was replaced may lack anything.
            self.storage.main.on_snapshot.append(reconciler.wake)
            self.context.background(name, reconciler.run)

        self._deferred.append(attach)
        if post_start:
            self.context.checks[f"poststarthook/{name}"] = reconciler.problem

    def open(self) -> None:
        """Once every kind is defined, and before the cache is filled."""
        as_json = self.context.settings[STORAGE_MEDIA_TYPE] == codec.JSON
        for family in builtin_families(
            self._resources, self._strategy_of, self._conversions, as_json
        ):
            self.publish(family)
        for attach in self._deferred:
            attach()
        for cache in self.storage.all:
            self.context.background("decrypting", cache.unsealing.keep_trying)
        self.context.lapses["encryption-keys"] = MissingKeys(self.storage).problem

    def _strategy_of(self, resource: Resource) -> Strategy:
        for_all = self._strategies.get((resource.group, "", resource.plural), _PLAIN)
        return self._strategies.get(resource.gvr, for_all)

    def _known(self, group: str, plural: str, version: str = "") -> Served:
        if (served := self.catalog.known(group, version, plural)) is None:
            raise ApiError(404, "NotFound", f"there is no resource {GroupResource(group, plural)}")
        return served
