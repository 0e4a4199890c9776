"""Plain and aggregated discovery, from one set of group versions."""

import base64
import hashlib
from collections.abc import Iterable, Iterator

from kubestage.api.objects import GroupVersionKind, Object
from kubestage.api.resources import Resource
from kubestage.discovery.versions import GroupVersion, unless_empty, version_rank

_CORE = ""


class Discovery:
    """Of two entries for the same group and version, the later one counts."""

    def __init__(self, versions: Iterable[GroupVersion], server_address: str = "") -> None:
        self._server_address = server_address
        self._versions = {version.name: version for version in versions}
        groups: dict[str, list[GroupVersion]] = {}
        for version in sorted(
            self._versions.values(),
            key=lambda version: (-version.version_priority, version_rank(version.version)),
        ):
            groups.setdefault(version.group, []).append(version)
        self._core = groups.pop(_CORE, [])
        priority = {name: max(v.group_priority for v in its) for name, its in groups.items()}
        order = sorted(groups, key=lambda name: (-priority[name], name))
        self._groups = {name: groups[name] for name in order}

    def plain(self, path: str) -> Object | None:
        """None if nothing is served at the path, or if an extension server answers for it."""
        match path.strip("/").split("/"):
            case ["api"]:
                address = {"clientCIDR": "0.0.0.0/0", "serverAddress": self._server_address}
                return {
                    "kind": "APIVersions",
                    "versions": [version.version for version in self._core],
                    "serverAddressByClientCIDRs": [address],
                }
            case ["api", version]:
                return self._resource_list(version, {})
            case ["apis"]:
                groups = [self._group(name) for name in self._groups]
                return {"kind": "APIGroupList", "apiVersion": "v1", "groups": groups}
            case ["apis", group] if group in self._groups:
                return {"kind": "APIGroup", "apiVersion": "v1"} | self._group(group)
            case ["apis", group, version]:
                return self._resource_list(f"{group}/{version}", {"apiVersion": "v1"})
        return None

    def aggregated(self, path: str) -> Object:
        """The whole of `/api` or of `/apis`, in one document."""
        groups = {_CORE: self._core} if path.strip("/") == "api" else self._groups
        items = [
            {"metadata": unless_empty(name=name), "versions": list(map(_aggregated, versions))}
            for name, versions in groups.items()
            if versions
        ]
        return {
            "kind": "APIGroupDiscoveryList",
            "apiVersion": "apidiscovery.k8s.io/v2",
            "metadata": {},
            "items": items,
        }

    def paths(self) -> list[str]:
        paths = ["/api", "/apis", "/apis/", *(f"/apis/{name}" for name in self._groups)]
        paths += (f"/{'apis' if v.group else 'api'}/{v.name}" for v in self._versions.values())
        return sorted(paths)

    def _group(self, name: str) -> Object:
        versions = [{"groupVersion": v.name, "version": v.version} for v in self._groups[name]]
        return {"name": name, "versions": versions, "preferredVersion": dict(versions[0])}

    def _resource_list(self, name: str, type_meta: Object) -> Object | None:
        version = self._versions.get(name)
        if version is None or not version.local:
            return None
        resources = [entry for resource in version.local for entry in _plain(resource)]
        return {
            "kind": "APIResourceList",
            **type_meta,
            "groupVersion": name,
            "resources": resources,
        }


def _aggregated(version: GroupVersion) -> Object:
    return {
        "version": version.version,
        **unless_empty(resources=list(version.resources)),
        "freshness": "Stale" if version.stale else "Current",
    }


def _plain(resource: Resource) -> Iterator[Object]:
    yield {
        "name": resource.plural,
        "singularName": resource.singular,
        "namespaced": resource.namespaced,
        "kind": resource.kind,
        "verbs": list(resource.verbs),
    } | unless_empty(
        shortNames=list(resource.short_names),
        categories=list(resource.categories),
        storageVersionHash=resource.storage_kind and _storage_hash(resource.storage_kind),
    )
    for part in resource.subresources:
        group, version, kind = part.kind
        foreign = (group, version) != (resource.group, resource.version)
        yield {
            "name": f"{resource.plural}/{part.name}",
            "singularName": "",
            "namespaced": resource.namespaced,
            **(unless_empty(group=group, version=version) if foreign else {}),
            "kind": kind,
            "verbs": list(part.verbs),
        }


def _storage_hash(kind: GroupVersionKind) -> str:
    return base64.b64encode(hashlib.sha256("/".join(kind).encode()).digest()[:8]).decode()
