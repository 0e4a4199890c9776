"""ABAC: a file of policies, each of which grants something to a user or a group."""

from typing import Literal

import msgspec
import orjson

from kubestage import configfile
from kubestage.api.objects import Object
from kubestage.api.rbac import READ_VERBS
from kubestage.configfile import Section
from kubestage.pb.authz_pb2 import Access, Verdict
from kubestage.pb.user_pb2 import User
from kubestage_authz.chain import ALLOWED, Listing

_EVERYONE = "system:authenticated"


class Policy(Section, frozen=True):
    user: str = ""
    group: str = ""
    readonly: bool = False
    api_group: str = ""
    resource: str = ""
    namespace: str = ""
    non_resource_path: str = ""

    def is_for(self, user: User) -> bool:
        if "*" in (self.user, self.group):
            return _EVERYONE in user.groups
        named = bool(self.user or self.group)
        return named and self.user in ("", user.name) and self.group in ("", *user.groups)

    def allows(self, access: Access) -> bool:
        if not self.is_for(access.user) or (self.readonly and access.verb not in READ_VERBS):
            return False
        if access.is_resource:
            return (
                self.namespace in ("*", access.namespace)
                and self.resource in ("*", access.resource)
                and self.api_group in ("*", access.group)
            )
        path = self.non_resource_path
        return access.path.startswith(path.rstrip("*")) if path[-1:] == "*" else path == access.path


class _Line(Section, frozen=True):
    api_version: Literal["abac.authorization.kubernetes.io/v1beta1"]
    kind: Literal["Policy"]
    spec: Policy


def _policy(value: Object, path: str, place: str) -> Policy:
    if not isinstance(value, dict) or "apiVersion" in value:
        return configfile.convert(value, _Line, path, place).spec
    # In the form that has no version, what is left out matches everything.
    old = configfile.convert(value, Policy, path, place)
    return msgspec.structs.replace(
        old,
        group=old.group if old.user or old.group else _EVERYONE,
        api_group="*",
        resource=old.resource or "*",
        namespace=old.namespace or "*",
        non_resource_path="" if old.namespace or old.resource else "*",
    )


class Abac:
    def __init__(self, path: str) -> None:
        self.policies: list[Policy] = []
        for number, line in enumerate(configfile.read_text(path).split("\n"), 1):
            if (line := line.strip()) and not line.startswith("#"):
                try:
                    self.policies.append(_policy(orjson.loads(line), path, f"line {number}"))
                except orjson.JSONDecodeError as error:
                    why = f"not JSON: {error.msg}"
                    raise configfile.ConfigError(path, why, f"line {number}") from None

    async def authorize(self, access: Access) -> Verdict:
        if any(policy.allows(access) for policy in self.policies):
            return ALLOWED
        return Verdict(reason="No policy matched.")

    async def list_rules(self, user: User, namespace: str, listing: Listing) -> None:
        for policy in self.policies:
            if policy.is_for(user) and policy.namespace in ("*", namespace):
                verbs = READ_VERBS if policy.readonly else ("*",)
                if policy.resource:
                    target = {"apiGroups": [policy.api_group], "resources": [policy.resource]}
                    listing.rules.append({"verbs": verbs, **target})
                if path := policy.non_resource_path:
                    listing.rules.append({"verbs": verbs, "nonResourceURLs": [path]})
