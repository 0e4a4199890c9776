"""What discovery says about a served resource, built-in or custom."""

from dataclasses import dataclass

from kubestage.api.objects import GroupResource, GroupVersionKind, GroupVersionResource


@dataclass(frozen=True)
class Subresource:
    name: str
    kind: GroupVersionKind
    """What its requests and replies hold: the parent's kind for `status`, Scale for `scale`."""
    verbs: tuple[str, ...]


@dataclass(frozen=True)
class Resource:
    """One resource in one version."""

    group: str
    version: str
    plural: str
    singular: str
    kind: str
    list_kind: str
    namespaced: bool
    verbs: tuple[str, ...]
    short_names: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    subresources: tuple[Subresource, ...] = ()
    storage_prefix: str = ""
    """Its keys' folder under the etcd prefix, such as `minions`; empty if it is not stored."""
    storage_kind: GroupVersionKind | None = None
    """The version that etcd holds, from which storageVersionHash is computed."""
    custom: bool = False
    """Defined by a CRD: stored as JSON, and with no protobuf or strategic-merge form."""
    deprecation: str = ""
    """The warning that each request for it gets, if any."""

    @property
    def gvk(self) -> GroupVersionKind:
        return GroupVersionKind(self.group, self.version, self.kind)

    @property
    def gvr(self) -> GroupVersionResource:
        return GroupVersionResource(self.group, self.version, self.plural)

    @property
    def group_resource(self) -> GroupResource:
        return GroupResource(self.group, self.plural)
