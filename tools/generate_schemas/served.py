"""What a running kube-apiserver tells about its resources and their schemas."""

import base64
import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any

from kubestage.api.objects import GroupResource, GroupVersionKind, Object, api_version
from tools.generate_schemas.reference import Reference

_STORAGE_LOG_LINE = re.compile(r'resource="([^"]+)" path="<storage-prefix>/+([^"]+)"')
_KINDS = "x-kubernetes-group-version-kind"


def priorities(reference: Reference) -> Object:
    specs = [
        service["spec"]
        for service in reference.get("/apis/apiregistration.k8s.io/v1/apiservices")["items"]
    ]
    found = {
        api_version(spec.get("group", ""), spec["version"]): [
            spec["groupPriorityMinimum"],
            spec["versionPriority"],
        ]
        for spec in specs
    }
    # The aggregator's own group has no APIService, and discovery puts it first.
    return found | {"apiregistration.k8s.io/v1": [18000, 15]}


def resources(reference: Reference, kinds: list[GroupVersionKind]) -> Object:
    """By `apiVersion/plural`. `kinds` are all that a storage version's hash might stand for."""
    by_hash = {_storage_hash(kind): kind for kind in kinds}
    prefixes = dict(_STORAGE_LOG_LINE.findall(reference.log.read_text()))
    found: Object = {}
    for version in priorities(reference):
        root = f"/apis/{version}" if "/" in version else f"/api/{version}"
        for listed in sorted(reference.get(root)["resources"], key=lambda entry: entry["name"]):
            plural, _, subresource = listed["name"].partition("/")
            own = GroupVersionKind.of(version, listed["kind"])
            if subresource:
                if "version" in listed:
                    own = GroupVersionKind(listed.get("group", ""), listed["version"], own.kind)
                entry = [subresource, own.api_version, own.kind, listed["verbs"]]
                found[f"{version}/{plural}"].setdefault("subresources", []).append(entry)
                continue
            facts = {key: value for key, value in listed.items() if key != "name"}
            if stored := by_hash.get(facts.pop("storageVersionHash", "")):
                facts["storedAs"] = stored.api_version
                facts["prefix"] = (
                    prefixes.get(str(GroupResource(own.group, plural))) or prefixes[plural]
                )
            elif "watch" in listed["verbs"]:
                raise ValueError(f"the storage version of {version}/{plural} is not a known kind")
            if "list" in listed["verbs"]:
                facts |= _deprecation(reference, f"{root}/{plural}")
            found[f"{version}/{plural}"] = facts
    return found


def definitions(reference: Reference) -> Object:
    found: Object = {}
    for path in sorted(reference.get("/openapi/v3")["paths"]):
        document = reference.get(f"/openapi/v3/{path}")
        for name, schema in document["components"].get("schemas", {}).items():
            # Each of the server's three parts lists the versions in which it knows a shared type.
            known = found.setdefault(name, _without_prose(schema))
            for kind in schema.get(_KINDS, ()):
                if kind not in known.setdefault(_KINDS, []):
                    known[_KINDS].append(kind)
    for schema in found.values():
        schema.get(_KINDS, []).sort(key=lambda kind: (kind["group"], kind["version"]))
    return found


def _without_prose(schema: Object) -> Object:
    def facts() -> Iterator[tuple[str, Any]]:
        for key, value in schema.items():
            if key == "properties":
                yield key, {name: _without_prose(inner) for name, inner in value.items()}
            elif key in ("items", "additionalProperties") and isinstance(value, dict):
                yield key, _without_prose(value)
            elif key != "description":
                yield key, value

    return dict(facts())


def _storage_hash(kind: GroupVersionKind) -> str:
    return base64.b64encode(hashlib.sha256("/".join(kind).encode()).digest()[:8]).decode()


def _deprecation(reference: Reference, path: str) -> Object:
    # The warning comes before the selector is refused. A real list of componentstatuses would
    # dial the scheduler's and the controller manager's ports.
    reply = reference.http.get(path, params={"labelSelector": "("})
    warning = reply.headers.get("Warning")
    return {"deprecation": json.loads(warning.removeprefix("299 - "))} if warning else {}
