"""The audit policy file. The first rule that matches a request decides."""

from typing import Any, Literal

import msgspec

from kubestage.api import names
from kubestage.configfile import Section
from kubestage.pb.authz_pb2 import Access
from kubestage.requiring import require

Level = Literal["None", "Metadata", "Request", "RequestResponse"]
Stage = Literal["RequestReceived", "ResponseStarted", "ResponseComplete", "Panic"]


class Resources(Section, frozen=True):
    group: str = ""
    resources: frozenset[str] = frozenset()
    resource_names: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        require(not (self.group and names.dns_subdomain(self.group)), "group is not a DNS name")
        require(self.resources or not self.resource_names, "resourceNames need resources")

    def match(self, access: Access) -> bool:
        if self.group != access.group:
            return False
        if self.resource_names and access.name not in self.resource_names:
            return False
        resource, part = access.resource, access.subresource
        forms = (f"{resource}/{part}", f"*/{part}") if part else (resource,)
        return not self.resources or not self.resources.isdisjoint((*forms, f"{resource}/*", "*"))


class Rule(Section, frozen=True):
    level: Level
    users: frozenset[str] = frozenset()
    user_groups: frozenset[str] = frozenset()
    verbs: frozenset[str] = frozenset()
    resources: tuple[Resources, ...] = ()
    namespaces: frozenset[str] = frozenset()
    paths: tuple[str, ...] = msgspec.field(default=(), name="nonResourceURLs")
    omit_stages: frozenset[Stage] = frozenset()
    omit_managed_fields: bool | None = None

    def __post_init__(self) -> None:
        for path in self.paths:
            well_formed = path == "*" or (path.startswith("/") and "*" not in path[:-1])
            require(well_formed, f"{path!r} must start with '/', and may have '*' only at its end")
        both = self.paths and (self.resources or self.namespaces)
        require(not both, "a rule cannot be for both resources and nonResourceURLs")

    def matches(self, access: Access) -> bool:
        if (
            (self.users and access.user.name not in self.users)
            or (self.user_groups and self.user_groups.isdisjoint(access.user.groups))
            or (self.verbs and access.verb not in self.verbs)
        ):
            return False
        if self.namespaces or self.resources:
            return (
                access.is_resource
                and (not self.namespaces or access.namespace in self.namespaces)
                and (not self.resources or any(each.match(access) for each in self.resources))
            )
        if self.paths:
            return not access.is_resource and any(
                access.path.startswith(path[:-1]) if path[-1] == "*" else access.path == path
                for path in self.paths
            )
        return True


_UNMATCHED = Rule("None")


class Policy(Section, frozen=True):
    api_version: Literal["audit.k8s.io/v1"]
    kind: Literal["Policy"]
    rules: list[Rule]
    metadata: dict[str, Any] | None = None
    omit_stages: frozenset[Stage] = frozenset()
    omit_managed_fields: bool = False

    def __post_init__(self) -> None:
        require(self.rules, "rules may not be empty")
        self.rules[:] = map(self._with_shared_settings, self.rules)

    def _with_shared_settings(self, rule: Rule) -> Rule:
        own = rule.omit_managed_fields
        return msgspec.structs.replace(
            rule,
            omit_stages=rule.omit_stages | self.omit_stages,
            omit_managed_fields=self.omit_managed_fields if own is None else own,
        )

    def rule_for(self, access: Access) -> Rule:
        return next((rule for rule in self.rules if rule.matches(access)), _UNMATCHED)
