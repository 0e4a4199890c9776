"""Makes families of the built-in resources, from their schemas and their strategies."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import orjson

from kubestage import codec, schema
from kubestage.api.objects import GroupResource, GroupVersionKind, Object
from kubestage.api.resources import Resource
from kubestage.flags.gates import Gates
from kubestage_registry.family import Family, Version
from kubestage_registry.strategy import Strategy

Convert = Callable[[Object, str], Object]

_STORED_AS_JSON = ("apiextensions.k8s.io", "apiregistration.k8s.io")
_GATE_OF_KIND = {
    "ClusterTrustBundle": "ClusterTrustBundle",
    "PodCertificateRequest": "PodCertificateRequest",
    "StorageVersionMigration": "StorageVersionMigrator",
}


def _relabel(obj: Object, api_version: str) -> Object:
    return obj | {"apiVersion": api_version}


def _conform(gvk: GroupVersionKind, obj: Object, unknown: list[str] | None) -> Object:
    return codec.conform(obj, gvk, unknown)


def _schema(gvk: GroupVersionKind) -> Object:
    return schema.definitions()[schema.definition_name(gvk)]


def builtin_version(resource: Resource, strategy: Strategy, served: bool = True) -> Version:
    gvk = resource.gvk
    return Version(resource, strategy, partial(_conform, gvk), partial(_schema, gvk), served)


def _working_version(resources: Sequence[Resource], stored_as: str) -> str:
    """The stored version, unless that is a beta of something stable.

    Most requests are then in the version that the cache holds, and need no conversion.
    """
    stable = [each.gvk.api_version for each in resources if each.version[1:].isdigit()]
    return stable[0] if stable and stored_as not in stable else stored_as


def _family(versions: Mapping[str, Version], convert: Convert, all_as_json: bool) -> Family:
    resources = [version.resource for version in versions.values()]
    stored_as = resources[0].storage_kind or resources[0].gvk
    working = _working_version(resources, stored_as.api_version)
    as_json = all_as_json or stored_as.group in _STORED_AS_JSON

    def converted(obj: Object, api_version: str) -> Object:
        obj = convert(obj, api_version) | {"apiVersion": api_version}
        return versions[api_version].conform(obj, None) if api_version in versions else obj

    async def convert_all(objects: Sequence[Object], api_version: str) -> list[Object]:
        return [converted(obj, api_version) for obj in objects]

    def dump(obj: Object) -> bytes:
        if as_json:
            obj = versions[working].conform(obj, None)
        if working != stored_as.api_version:
            obj = converted(obj, stored_as.api_version)
        return codec.encode(obj, codec.JSON) if as_json else codec.to_protobuf(obj)

    def load(data: bytes) -> Object:
        is_json = data.startswith(b"{")
        obj = orjson.loads(data) if is_json else codec.from_protobuf(data, stored_as)
        if obj["apiVersion"] != working:
            return converted(obj, working)
        return versions[working].conform(obj, None) if is_json else obj

    return Family(versions, working, convert_all, dump=dump, load=load)


def gated_resources(resources: Sequence[Resource], gates: Gates) -> Iterator[Resource]:
    for resource in resources:
        if resource.gvr == ("", "v1", "pods") and not gates["InPlacePodVerticalScaling"]:
            parts = tuple(each for each in resource.subresources if each.name != "resize")
            yield replace(resource, subresources=parts)
        elif not gates.withholds(_GATE_OF_KIND.get(resource.kind, "")):
            yield resource


def builtin_families(
    served: Sequence[Resource],
    strategy_of: Callable[[Resource], Strategy],
    conversions: Mapping[GroupResource, Convert],
    as_json: bool = False,
) -> Iterator[Family]:
    enabled = {resource.gvr: resource for resource in served}
    by_folder: dict[object, list[Resource]] = defaultdict(list)
    for resource in schema.all_resources():
        by_folder[resource.storage_prefix or resource.gvr].append(
            enabled.get(resource.gvr, resource)
        )
    for resources in by_folder.values():
        versions = {
            each.gvk.api_version: builtin_version(each, strategy_of(each), each.gvr in enabled)
            for each in resources
        }
        given = (conversions.get(each.group_resource) for each in resources)
        yield _family(versions, next(filter(None, given), _relabel), as_json)
