"""What RBAC's rules grant, and whether some rules grant all that others do."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from kubestage import offloop
from kubestage.api.objects import Object

GROUP = "rbac.authorization.k8s.io"
READ_VERBS = ("get", "list", "watch")


@dataclass(frozen=True, slots=True)
class Rule:
    verbs: frozenset[str]
    groups: frozenset[str]
    resources: frozenset[str]
    names: frozenset[str]
    paths: frozenset[str]
    path_prefixes: tuple[str, ...]
    source: Object
    """The PolicyRule that it was made from."""

    @classmethod
    def of(cls, rule: Object) -> "Rule":
        keys = ("verbs", "apiGroups", "resources", "resourceNames", "nonResourceURLs")
        verbs, groups, resources, names, paths = (frozenset(rule.get(key) or ()) for key in keys)
        prefixes = tuple(path.rstrip("*") for path in paths if path.endswith("*"))
        return cls(verbs, groups, resources, names, paths, prefixes, rule)

    def has_verb(self, verb: str) -> bool:
        return verb in self.verbs or "*" in self.verbs

    def has_group(self, group: str) -> bool:
        return group in self.groups or "*" in self.groups

    def has_resource(self, resource: str) -> bool:
        """`resource` may end in a subresource: `pods/log`."""
        if resource in self.resources or "*" in self.resources:
            return True
        _, slash, subresource = resource.partition("/")
        return bool(slash) and f"*/{subresource}" in self.resources

    def has_name(self, name: str | None) -> bool:
        """None stands for every name."""
        return not self.names or name in self.names

    def has_path(self, path: str) -> bool:
        return path in self.paths or path.startswith(self.path_prefixes)


_Axis = tuple[str, Callable[[Rule, str], bool]]
_VERBS: _Axis = ("verbs", Rule.has_verb)
_OBJECTS: tuple[_Axis, ...] = (("apiGroups", Rule.has_group), ("resources", Rule.has_resource))
_NAMES: _Axis = ("resourceNames", Rule.has_name)
_PATHS: _Axis = ("nonResourceURLs", Rule.has_path)


def unheld(held: Sequence[Rule], wanted: Iterable[Object]) -> Iterator[Object]:
    """The parts of the wanted PolicyRules that no held rule grants, each as a PolicyRule."""
    for rule in wanted:
        offloop.charge(len(held))
        if rule.get("resourceNames"):
            yield from _gaps(held, rule, (*_OBJECTS, _NAMES, _VERBS))
        else:
            unnamed = [each for each in held if each.has_name(None)]
            yield from _gaps(unnamed, rule, (*_OBJECTS, _VERBS))
        yield from _gaps(held, rule, (_PATHS, _VERBS))


def _gaps(held: Sequence[Rule], rule: Object, axes: Sequence[_Axis]) -> Iterator[Object]:
    """Values that the same held rules grant go together, so long lists do not multiply."""
    if not all(rule.get(key) for key, _ in axes):
        return
    if not held:
        yield {key: rule[key] for key, _ in axes}
    elif axes:
        key, grants = axes[0]
        alike: dict[tuple[int, ...], list[str]] = {}
        for value in rule[key]:
            offloop.charge(len(held))
            granting = tuple(index for index, each in enumerate(held) if grants(each, value))
            alike.setdefault(granting, []).append(value)
        for granting, values in alike.items():
            for gap in _gaps([held[index] for index in granting], rule, axes[1:]):
                yield {key: values, **gap}
