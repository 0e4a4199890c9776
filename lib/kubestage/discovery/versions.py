"""One served version of an API group, whether it is local or an extension server's."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kubestage import schema
from kubestage.api.objects import GroupVersionKind, Object, api_version, dig
from kubestage.api.resources import Resource

_KUBERNETES_VERSION = re.compile(r"v([0-9]{1,18})(?:(alpha|beta)([0-9]{1,18}))?")
_MATURITY = {None: 0, "beta": 1, "alpha": 2}


@dataclass(frozen=True)
class GroupVersion:
    group: str
    version: str
    group_priority: int
    version_priority: int
    resources: tuple[Object, ...]
    """As aggregated discovery lists them."""
    local: Sequence[Resource] = ()
    """Empty for an extension server's version, whose own server answers for it."""
    stale: bool = False

    @property
    def name(self) -> str:
        return api_version(self.group, self.version)


def version_rank(version: str) -> tuple[int, int, int, str]:
    """A sort key that puts the best version first: v2, v1, v2beta1, v1alpha1, then other names."""
    match = _KUBERNETES_VERSION.fullmatch(version)
    if not match:
        return len(_MATURITY), 0, 0, version
    return _MATURITY[match[2]], -int(match[1]), -int(match[3] or 0), version


def local_versions(resources: Sequence[Resource]) -> list[GroupVersion]:
    members: dict[tuple[str, str], list[Resource]] = {}
    for resource in sorted(resources, key=lambda resource: resource.plural):
        members.setdefault((resource.group, resource.version), []).append(resource)
    return [
        GroupVersion(*name, *schema.group_priority(*name), tuple(map(_entry, local)), local)
        for name, local in members.items()
    ]


def _entry(resource: Resource) -> Object:
    def response_kind(kind: GroupVersionKind) -> Object:
        implied = not resource.custom and kind[:2] == resource.gvk[:2]
        return (GroupVersionKind("", "", kind.kind) if implied else kind)._asdict()

    subresources = [
        {"subresource": part.name, "responseKind": response_kind(part.kind), "verbs": [*part.verbs]}
        for part in resource.subresources
    ]
    return {
        "resource": resource.plural,
        "responseKind": response_kind(resource.gvk),
        "scope": "Namespaced" if resource.namespaced else "Cluster",
        "singularResource": resource.singular,
        "verbs": list(resource.verbs),
    } | unless_empty(
        shortNames=list(resource.short_names),
        categories=list(resource.categories),
        subresources=subresources,
    )


def unless_empty(**fields: Any) -> Object:
    return {name: value for name, value in fields.items() if value}


def extension_version(
    group: str,
    version: str,
    group_priority: int,
    version_priority: int,
    document: Object | None,
    stale: bool = False,
) -> GroupVersion:
    """`document` is the server's APIGroupDiscoveryList or APIResourceList, if it has given one.

    Only values of the right types are passed on, since one wrong type would stop clients from
    reading any group.
    """
    listed = None
    if dig(document, "kind") == "APIGroupDiscoveryList":
        for its_group in _objects(document, "items"):
            for entry in _objects(its_group, "versions"):
                if (dig(its_group, "metadata", "name"), entry.get("version")) == (group, version):
                    listed = _objects(entry, "resources")
                    stale = stale or entry.get("freshness") == "Stale"
    elif isinstance(dig(document, "resources"), list):
        listed = _from_plain(_objects(document, "resources"))
    resources = tuple(_checked(entry) for entry in listed or () if _text(entry, "resource"))
    stale = stale or listed is None
    return GroupVersion(group, version, group_priority, version_priority, resources, stale=stale)


def _from_plain(plain: list[Object]) -> list[Object]:
    entries: dict[str, Object] = {}
    for listed in plain:
        name, _, part = _text(listed, "name").partition("/")
        scope = "Namespaced" if listed.get("namespaced") else "Cluster"
        entry = entries.setdefault(name, {"resource": name, "scope": scope, "subresources": []})
        described = listed | {"responseKind": listed}
        if part:
            entry["subresources"].append(described | {"subresource": part})
        else:
            entry |= described | {"singularResource": listed.get("singularName")}
    return list(entries.values())


def _checked(entry: Object) -> Object:
    def response_kind(holder: Object) -> Object:
        return {key: _text(holder.get("responseKind"), key) for key in GroupVersionKind._fields}

    subresources = [
        {
            "subresource": _text(part, "subresource"),
            "responseKind": response_kind(part),
            "verbs": _texts(part, "verbs"),
        }
        for part in _objects(entry, "subresources")
    ]
    return {
        "resource": entry["resource"],
        "responseKind": response_kind(entry),
        "scope": _text(entry, "scope"),
        "singularResource": _text(entry, "singularResource"),
        "verbs": _texts(entry, "verbs"),
    } | unless_empty(
        shortNames=_texts(entry, "shortNames"),
        categories=_texts(entry, "categories"),
        subresources=subresources,
    )


def _text(holder: Any, key: str) -> str:
    value = dig(holder, key)
    return value if isinstance(value, str) else ""


def _listed(holder: Any, key: str) -> list[Any]:
    value = dig(holder, key)
    return value if isinstance(value, list) else []


def _texts(holder: Any, key: str) -> list[str]:
    return [item for item in _listed(holder, key) if isinstance(item, str)]


def _objects(holder: Any, key: str) -> list[Object]:
    return [item for item in _listed(holder, key) if isinstance(item, dict)]
