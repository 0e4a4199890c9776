"""RBAC as the caller can read it: who holds a right, and what a refused user nearly had."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from kubestage.api.objects import Object
from kubestage.api.rbac import GROUP, Rule
from kubestage.explain.session import Session, Target


@dataclass(frozen=True)
class Wish:
    verb: str
    group: str = ""
    resource: str = ""
    """It may end in a subresource. If it is empty, `path` says what is wanted."""
    namespace: str = ""
    name: str = ""
    path: str = ""

    def lacking(self, rule: Rule) -> list[str]:
        """The fields of the rule that keep it from granting this."""
        held = {"verbs": rule.has_verb(self.verb)}
        if self.resource:
            held["apiGroups"] = rule.has_group(self.group)
            held["resources"] = rule.has_resource(self.resource)
            held["resourceNames"] = rule.has_name(self.name)
        else:
            held["nonResourceURLs"] = rule.has_path(self.path)
        return [field for field, granted in held.items() if not granted]

    def alternatives(self) -> list["Wish"]:
        """Any one is enough: a right over `example.com/*` covers each of that domain's signers."""
        domain, slash, _ = self.name.partition("/")
        is_signer = self.resource == "signers" and slash
        return [self, replace(self, name=f"{domain}/*")] if is_signer else [self]

    def smallest_role(self) -> Object:
        rule: Object = {"nonResourceURLs": [self.path]}
        if self.resource:
            rule = {"apiGroups": [self.group], "resources": [self.resource]}
            rule |= {"resourceNames": [self.name]} if self.name else {}
        name = f"{self.verb}-{self.resource or self.path.strip('/')}".replace("/", "-")
        return {
            "apiVersion": f"{GROUP}/v1",
            "kind": "Role" if self.namespace else "ClusterRole",
            "metadata": {"name": name} | ({"namespace": self.namespace} if self.namespace else {}),
            "rules": [rule | {"verbs": [self.verb]}],
        }


@dataclass(frozen=True)
class Grant:
    """One rule, given to one subject."""

    subject: Object
    binding: Object
    role: Object
    rule: Rule

    def covers(self, user: Object) -> bool:
        kind, name = self.subject["kind"], self.subject["name"]
        if kind == "ServiceAccount":
            home = self.subject.get("namespace") or self.binding["namespace"]
            return bool(user.get("username") == f"system:serviceaccount:{home}:{name}")
        return name in (user.get("groups", ()) if kind == "Group" else [user.get("username")])

    def covers_a_namesake(self, user: Object) -> bool:
        """Whether it is for an account that has the user's name, in another namespace."""
        match str(user.get("username")).split(":"):
            case ["system", "serviceaccount", _, name] if self.subject["kind"] == "ServiceAccount":
                return name == self.subject["name"] and not self.covers(user)
        return False

    def reaches(self, wish: Wish) -> bool:
        return self.binding["namespace"] in ("", wish.namespace)

    def described(self) -> Object:
        parts = {"subject": self.subject, "binding": self.binding, "role": self.role}
        return parts | {"rule": self.rule.source}


class Grants:
    def __init__(self, session: Session, namespace: str) -> None:
        self.unreadable: list[str] = []
        """What the caller may not list, and so what any answer leaves out."""
        self._session = session
        self._namespace = namespace
        self._roles = {
            (kind, role["metadata"].get("namespace", ""), role["metadata"]["name"]): role
            for kind in ("ClusterRole", "Role")
            for role in self._list(kind)
        }
        self._bindings = {kind: self._list(kind) for kind in ("ClusterRoleBinding", "RoleBinding")}

    def _list(self, kind: str) -> list[Object]:
        target = Target(GROUP, "v1", f"{kind.lower()}s", not kind.startswith("Cluster"))
        for namespace in dict.fromkeys(("", self._namespace if target.namespaced else "")):
            if (found := self._session.find(target.path(namespace))) is not None:
                return found["items"] or []
        self.unreadable.append(target.resource)
        return []

    def __iter__(self) -> Iterator[Grant]:
        for kind, bindings in self._bindings.items():
            for binding in bindings:
                metadata, reference = binding["metadata"], binding["roleRef"]
                namespace = metadata.get("namespace", "")
                home = namespace if reference["kind"] == "Role" else ""
                role = self._roles.get((reference["kind"], home, reference["name"]), {})
                named = {"kind": kind, "name": metadata["name"], "namespace": namespace}
                role_named = {
                    "kind": reference["kind"],
                    "name": reference["name"],
                    "namespace": home,
                }
                for rule in map(Rule.of, role.get("rules") or ()):
                    for subject in binding.get("subjects") or ():
                        yield Grant(subject, named, role_named, rule)

    def holders(self, wish: Wish) -> list[Object]:
        granting = (
            each
            for each in self
            if each.reaches(wish) and not all(w.lacking(each.rule) for w in wish.alternatives())
        )
        distinct = {repr((each.subject, each.binding)): each.described() for each in granting}
        return list(distinct.values())

    def near_misses(self, wish: Wish, user: Object) -> list[Object]:
        """The user's rules that one change would make enough, the likeliest mistakes first."""
        misses = []
        for grant in self:
            lacking = wish.lacking(grant.rule) + ([] if grant.reaches(wish) else ["namespace"])
            if len(lacking) == 1 and grant.covers(user):
                misses.append(grant.described() | {"lacks": lacking[0]})
            elif not lacking and grant.covers_a_namesake(user):
                misses.append(grant.described() | {"lacks": "subjects"})
        return sorted(misses, key=lambda miss: miss["lacks"] in ("resources", "nonResourceURLs"))[
            :5
        ]
