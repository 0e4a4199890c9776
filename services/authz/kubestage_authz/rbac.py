"""RBAC. Bindings are indexed by subject, so a request meets only the roles of its own user."""

import asyncio
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import orjson

from kubestage import notes, offloop
from kubestage.api.objects import GroupVersionResource, Object
from kubestage.api.rbac import GROUP, Rule, unheld
from kubestage.pb.authz_pb2 import Access, Grant, Unheld, Verdict
from kubestage.pb.user_pb2 import User
from kubestage.runtime import Context
from kubestage_authz.chain import Listing, joined

_MOST_GAPS_SHOWN = 50


class Role:
    __slots__ = ("_by_resource", "_for_paths", "rules")

    def __init__(self, obj: Object) -> None:
        self.rules = [Rule.of(rule) for rule in obj.get("rules") or ()]
        self._for_paths = [rule for rule in self.rules if rule.paths]
        self._by_resource: dict[str, list[Rule]] = {}
        for rule in self.rules:
            for resource in rule.resources:
                self._by_resource.setdefault(resource, []).append(rule)

    def rule_allowing(self, access: Access) -> Rule | None:
        verb = access.verb
        if not access.is_resource:
            allowing = (rule for rule in self._for_paths if rule.has_path(access.path))
            return next((rule for rule in allowing if rule.has_verb(verb)), None)
        resource, subresource = access.resource, access.subresource
        keys = (f"{resource}/{subresource}", f"*/{subresource}") if subresource else (resource,)
        for key in (*keys, "*"):
            for rule in self._by_resource.get(key, ()):
                if (
                    rule.has_verb(verb)
                    and rule.has_group(access.group)
                    and rule.has_name(access.name)
                ):
                    return rule
        return None


class RoleRef(NamedTuple):
    kind: str
    name: str
    namespace: str


Holder = tuple[str, bool, str]
"""A binding's namespace, whether its subject is a group, and the group's or user's name."""


@dataclass(frozen=True, slots=True)
class Binding:
    name: str
    namespace: str
    role: RoleRef
    subjects: dict[Holder, str]
    """With the way that a reason names each."""

    @classmethod
    def of(cls, obj: Object) -> "Binding":
        namespace, reference = obj["metadata"].get("namespace", ""), obj["roleRef"]
        subjects: dict[Holder, str] = {}
        for subject in obj.get("subjects") or ():
            kind, name = subject["kind"], subject["name"]
            if kind in ("User", "Group"):
                subjects.setdefault((namespace, kind == "Group", name), f'{kind} "{name}"')
            elif kind == "ServiceAccount" and (home := subject.get("namespace") or namespace):
                holder = (namespace, False, f"system:serviceaccount:{home}:{name}")
                subjects.setdefault(holder, f'{kind} "{name}/{home}"')
        kind = reference["kind"]
        role = RoleRef(kind, reference["name"], namespace if kind == "Role" else "")
        return cls(obj["metadata"]["name"], namespace, role, subjects)

    @property
    def kind(self) -> str:
        return "RoleBinding" if self.namespace else "ClusterRoleBinding"

    def reason(self, holder: Holder) -> str:
        name = f"{self.name}/{self.namespace}" if self.namespace else self.name
        role = f'{self.role.kind} "{self.role.name}"'
        return f'RBAC: allowed by {self.kind} "{name}" of {role} to {self.subjects[holder]}'


def _holders(user: User, namespace: str) -> Iterator[Holder]:
    for scope in ("", namespace) if namespace else ("",):
        yield scope, False, user.name
        for group in user.groups:
            yield scope, True, group


class Rbac:
    def __init__(self, context: Context) -> None:
        def resource(plural: str) -> GroupVersionResource:
            return GroupVersionResource(GROUP, "v1", plural)

        self._roles = context.mirror(resource("roles"), Role)
        self._cluster_roles = context.mirror(resource("clusterroles"), Role)
        self._bindings = context.mirror(resource("rolebindings"), Binding.of)
        self._cluster_bindings = context.mirror(resource("clusterrolebindings"), Binding.of)
        self._index: dict[Holder, dict[RoleRef, dict[str, Binding]]] = {}
        self._bindings.on_change(self._reindex)
        self._cluster_bindings.on_change(self._reindex)

    def _reindex(self, old: Binding | None, new: Binding | None) -> None:
        if old is not None:
            for holder in old.subjects:
                roles = self._index[holder]
                del roles[old.role][old.name]
                if not roles[old.role]:
                    del roles[old.role]
                if not roles:
                    del self._index[holder]
        if new is not None:
            for holder in new.subjects:
                self._index.setdefault(holder, {}).setdefault(new.role, {})[new.name] = new

    def _role(self, reference: RoleRef) -> Role | None:
        """One that cannot be read grants nothing, and takes nothing from the user's others."""
        mirror = self._roles if reference.kind == "Role" else self._cluster_roles
        return mirror.readable(reference.namespace).get(reference.name)

    def _missing(self, role: RoleRef) -> str:
        mirror = self._roles if role.kind == "Role" else self._cluster_roles
        why = "cannot be read" if role.name in mirror.unreadable(role.namespace) else "not found"
        return f'{role.kind.lower()}.{GROUP} "{role.name}" {why}'

    async def _catch_up(self, namespace: str) -> None:
        behind = [self._cluster_roles.catch_up(), self._cluster_bindings.catch_up()]
        if namespace:
            behind += [self._roles.catch_up(), self._bindings.catch_up()]
        await asyncio.gather(*behind)

    async def authorize(self, access: Access) -> Verdict:
        verdict = self._decide(access)
        if verdict.decision != Verdict.ALLOW:
            # The binding may have been made a moment ago.
            await self._catch_up(access.namespace)
            verdict = self._decide(access)
        return verdict

    def _decide(self, access: Access) -> Verdict:
        self._bindings.require_fresh()
        missing = []
        for holder in _holders(access.user, access.namespace):
            for reference, bindings in self._index.get(holder, {}).items():
                if (role := self._role(reference)) is None:
                    missing.append(self._missing(reference))
                elif rule := role.rule_allowing(access):
                    binding = next(iter(bindings.values()))
                    if notes.explaining():
                        _explain(binding, holder, rule)
                    return Verdict(decision=Verdict.ALLOW, reason=binding.reason(holder))
        return Verdict(reason=f"RBAC: {joined(missing)}" if missing else "")

    async def _held(self, user: User, namespace: str) -> tuple[list[Rule], list[str]]:
        """The rules of each of the user's bindings, and which roles are missing."""
        await self._catch_up(namespace)
        bound = {
            (binding.namespace, name): binding.role
            for holder in _holders(user, namespace)
            for bindings in self._index.get(holder, {}).values()
            for name, binding in bindings.items()
        }
        roles = [(reference, self._role(reference)) for reference in bound.values()]
        rules = [rule for _, role in roles if role for rule in role.rules]
        return rules, [self._missing(reference) for reference, role in roles if role is None]

    async def list_rules(self, user: User, namespace: str, listing: Listing) -> None:
        rules, missing = await self._held(user, namespace)
        listing.rules += [rule.source for rule in rules]
        listing.errors += missing

    async def find_unheld(self, grant: Grant) -> Unheld:
        rules, missing = await self._held(grant.user, grant.namespace)

        def described() -> list[str]:
            gaps = islice(unheld(rules, orjson.loads(grant.rules)), _MOST_GAPS_SHOWN)
            return list(map(_described, gaps))

        found = await offloop.run_pure(offloop.weigh_json(grant.rules), described)
        return Unheld(rules=found, errors=missing)


def _described(rule: Object) -> str:
    def listed(values: Iterable[str]) -> str:
        return " ".join(orjson.dumps(value).decode() for value in values)

    titles = {key: "APIGroups" if key == "apiGroups" else key[0].upper() + key[1:] for key in rule}
    return "{" + ", ".join(f"{titles[key]}:[{listed(rule[key])}]" for key in rule) + "}"


def _explain(binding: Binding, holder: Holder, rule: Rule) -> None:
    notes.finding(
        "authz",
        "rbac",
        binding={"kind": binding.kind, "name": binding.name, "namespace": binding.namespace},
        role=binding.role._asdict(),
        subject=binding.subjects[holder],
        rule=rule.source,
    )
