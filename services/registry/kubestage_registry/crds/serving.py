"""Keeps the catalog in step with the definitions that are established."""

from collections import defaultdict

from kubestage import schema
from kubestage.api import names
from kubestage.api.objects import GroupResource, Object
from kubestage.webhooks import WebhookClient
from kubestage_registry.api import Api
from kubestage_registry.crds.conditions import has_condition
from kubestage_registry.crds.conversion import Webhook
from kubestage_registry.crds.custom import family_of, tag_of


def resource_of(name: str) -> GroupResource:
    plural, _, group = name.partition(".")
    return GroupResource(group, plural)


class Definitions:
    def __init__(self, api: Api, client: WebhookClient) -> None:
        self.known: dict[str, Object] = {}
        """Every definition, by name. They are the cache's own: do not change them."""
        self.by_group: dict[str, dict[str, Object]] = {}
        self.changed: defaultdict[str, set[str]] = defaultdict(set)
        """Names by group, for whoever settles them to empty."""
        self.terminating: set[str] = set()
        self._api = api
        self._tags: dict[str, str] = {}
        self._client = client
        self._built_in = {
            resource.group_resource
            for resource in schema.all_resources()
            if api.serves(*resource.gvr)
        }

    def is_served(self, name: str) -> bool:
        return name in self._tags

    def note(self, name: str, _namespace: str, crd: Object | None) -> None:
        self._api.catalog.mark(resource_of(name), unreadable=False)
        if crd and resource_of(name) != (crd["spec"]["group"], crd["spec"]["names"]["plural"]):
            raise ValueError("it would take the place of another resource")
        self._keep(name, crd)
        # A built-in resource of the same name comes first, and must never be emptied as a CRD's.
        if (
            crd is None
            or not has_condition(crd, "Established")
            or resource_of(name) in self._built_in
        ):
            if self._tags.pop(name, None):
                self._api.withdraw(*resource_of(name))
        elif self._tags.get(name) != (tag := tag_of(crd)):
            self._tags[name] = tag
            config = crd["spec"]["conversion"].get("webhook")
            webhook = Webhook(config, self._client) if config else None
            self._api.publish(family_of(crd, webhook, lambda: self._is_terminating(name)))

    def _keep(self, name: str, crd: Object | None) -> None:
        group = resource_of(name).group
        members = self.by_group.setdefault(group, {})
        self.changed[group].add(name)
        self.terminating.discard(name)
        if crd is not None:
            self.known[name] = members[name] = crd
            if "deletionTimestamp" in crd["metadata"]:
                self.terminating.add(name)
            return
        self.known.pop(name, None)
        members.pop(name, None)
        if not members:
            del self.by_group[group]

    def note_unreadable(self, name: str, namespace: str) -> None:
        """What it said before may have been laxer, so that is not served either."""
        self.note(name, namespace, None)
        resource = resource_of(name)
        # No definition could have any other name.
        if "." in resource.group and not names.dns_subdomain(name):
            self._api.catalog.mark(resource, unreadable=resource not in self._built_in)

    def _is_terminating(self, name: str) -> bool:
        return name not in self.known or name in self.terminating
