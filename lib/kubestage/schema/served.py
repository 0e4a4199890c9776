"""The built-in resources, and which of them `--runtime-config` turns on."""

import re
from collections.abc import Mapping
from functools import cache
from types import MappingProxyType

from kubestage.api.booleans import parse_bool
from kubestage.api.objects import GroupVersionKind, Object
from kubestage.api.resources import Resource, Subresource
from kubestage.schema.files import load

_ALIASES = {"api/v1": "v1", "api/legacy": "v1", "/v1": "v1"}
_MATURITIES = ("api/all", "api/ga", "api/beta", "api/alpha")
_VERSION = re.compile(r"v\d+(?:(alpha|beta)\d+)?")


@cache
def all_resources() -> tuple[Resource, ...]:
    return tuple(_resource(name, facts) for name, facts in load("resources").items())


def builtin_resources(
    runtime_config: Mapping[str, str] = MappingProxyType({}),
) -> tuple[Resource, ...]:
    """The narrowest setting wins: a resource's, its version's, its maturity's, then `api/all`."""
    settings = dict(_setting(key, value) for key, value in runtime_config.items())

    def is_served(resource: Resource) -> bool:
        version = resource.gvr.api_version
        name = f"{version}/{resource.plural}"
        for key in (name, version, _maturity(resource.version), "api/all"):
            if key in settings:
                return settings[key]
        return "default" in load("resources")[name]

    return tuple(filter(is_served, all_resources()))


def _maturity(version: str) -> str:
    match = _VERSION.fullmatch(version)
    return f"api/{(match and match[1]) or 'ga'}"


def _setting(key: str, value: str) -> tuple[str, bool]:
    enabled = parse_bool(value.strip().lower() or "true")
    if enabled is None:
        raise ValueError(f"--runtime-config: {key} must be true or false, not {value!r}")
    name = _ALIASES.get(key) or re.sub(r"^(api)?/v1/", "v1/", key)
    known = name in _MATURITIES or name in load("priorities") or name in load("resources")
    if not known and not _is_retired(name):
        raise ValueError(f"--runtime-config: {key} is not a version or resource that can be served")
    return name, enabled


def _is_retired(name: str) -> bool:
    """Old configurations still name versions that no longer exist, to no effect."""
    group, _, rest = name.partition("/")
    groups = {resource.group for resource in all_resources()} | {"extensions"}
    return group in groups and _maturity(rest.partition("/")[0]) != "api/ga"


def _resource(name: str, facts: Object) -> Resource:
    api_version, _, plural = name.rpartition("/")
    group, version, kind = GroupVersionKind.of(api_version, facts["kind"])
    stored_as = facts.get("storedAs")
    return Resource(
        group=group,
        version=version,
        plural=plural,
        singular=facts["singularName"],
        kind=kind,
        list_kind=f"{kind}List",
        namespaced=facts["namespaced"],
        verbs=tuple(facts["verbs"]),
        short_names=tuple(facts.get("shortNames", ())),
        categories=tuple(facts.get("categories", ())),
        subresources=tuple(
            Subresource(part, GroupVersionKind.of(its_version, its_kind), tuple(verbs))
            for part, its_version, its_kind, verbs in facts.get("subresources", ())
        ),
        storage_prefix=facts.get("prefix", ""),
        storage_kind=GroupVersionKind.of(stored_as, kind) if stored_as else None,
        deprecation=facts.get("deprecation", ""),
    )
