"""What plugins can learn about the cluster. Those that mirror the same resource share a copy."""

import time
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, TypeVar

from kubestage.api.errors import not_found
from kubestage.api.objects import GroupVersionResource, Object
from kubestage.contracts.authz import AUTHORIZE
from kubestage.explain import assumed
from kubestage.mirror import Mirror
from kubestage.pb.authz_pb2 import Access, Verdict
from kubestage.pb.user_pb2 import User
from kubestage.runtime.context import Context
from kubestage.webhooks import EgressSelector, ServiceResolver, WebhookClient
from kubestage_admission.configuration import Configuration
from kubestage_admission.flags import AGGREGATOR_ROUTING, CONFIG_FILE

T = TypeVar("T")

NAMESPACES = GroupVersionResource("", "v1", "namespaces")
_TRUST_ABSENCE_SECONDS = 30


def lean(obj: Object) -> Object:
    obj["metadata"].pop("managedFields", None)
    return obj


class Cluster:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.settings = context.settings
        self.registry = context.registry
        self.configuration = Configuration(context.settings[CONFIG_FILE])
        self.namespaces = context.mirror(NAMESPACES, lambda namespace: namespace)
        self._mirrors: dict[GroupVersionResource, Mirror[Object]] = {}
        self._checked: set[tuple[Mirror[Any], str]] = set()
        self._forget_at = 0.0

    def mirror(self, group: str, plural: str) -> Mirror[Object]:
        """Of a resource's v1. Call it from a plugin's constructor."""
        resource = GroupVersionResource(group, "v1", plural)
        if resource not in self._mirrors:
            self._mirrors[resource] = self.context.mirror(resource, lean)
        return self._mirrors[resource]

    async def find_namespace(self, name: str) -> Object | None:
        return await self.namespaces.find(name) or assumed.find("Namespace", name)

    async def namespace(self, name: str) -> Object:
        """Raises a 404 if there is none."""
        if (found := await self.find_namespace(name)) is None:
            raise not_found(NAMESPACES.group_resource, name)
        return found

    async def all_in(self, mirror: Mirror[T], namespace: str) -> Mapping[str, T]:
        """For limits, which most namespaces lack: "none" is checked once in a while, not always.

        So a manifest that makes a namespace, its quota and its pods has the quota applied.
        """
        if found := mirror.in_namespace(namespace):
            return found
        if (now := time.monotonic()) > self._forget_at:
            self._checked.clear()
            self._forget_at = now + _TRUST_ABSENCE_SECONDS
        if (mirror, namespace) in self._checked:
            return found
        await mirror.catch_up()
        # The file that is being explained may be applied next, limits and all.
        if not assumed.current():
            self._checked.add((mirror, namespace))
        return mirror.in_namespace(namespace)

    async def allows(self, user: User, verb: str, **attributes: Any) -> bool:
        access = Access(user=user, verb=verb, is_resource=True, **attributes)
        return (await self.context.call(AUTHORIZE, access)).decision == Verdict.ALLOW

    @cached_property
    def webhooks(self) -> WebhookClient:
        """Call it from a plugin's constructor."""
        endpoint_slices = None
        if self.settings[AGGREGATOR_ROUTING]:
            slices = self.mirror("discovery.k8s.io", "endpointslices")

            async def endpoint_slices(namespace: str) -> Iterable[Object]:
                if slices.unreadable(namespace):
                    return slices.readable(namespace).values()
                return (await self.all_in(slices, namespace)).values()

        client = WebhookClient(
            ServiceResolver(self.mirror("", "services").find, endpoint_slices),
            egress=EgressSelector.of(self.context.settings),
        )
        self.context.on_stop(client.close)
        return client
