"""Under StorageVersionAPI: says in which version this server writes each built-in resource.

The controller manager removes an entry once no identity Lease has its name, so a gateway writes it.
"""

import asyncio
from collections import defaultdict

from kubestage import schema
from kubestage.api.objects import GroupVersionResource, Object, dig, timestamp
from kubestage.api.resources import Resource
from kubestage.runtime import Context

_RECORDS = GroupVersionResource("internal.apiserver.k8s.io", "v1alpha1", "storageversions")
_AGAIN_SECONDS = 600.0


def _entries(served: set[GroupVersionResource]) -> dict[str, Object]:
    by_name: dict[str, list[Resource]] = defaultdict(list)
    for resource in schema.all_resources():
        # Both groups' Events are one resource in storage.
        if resource.storage_prefix and resource.group != "events.k8s.io":
            by_name[f"{resource.group or 'core'}.{resource.plural}"].append(resource)
    entries = {}
    for name, versions in by_name.items():
        if offered := [each.gvr.api_version for each in versions if each.gvr in served]:
            encoding = (versions[0].storage_kind or versions[0].gvk).api_version
            known = dict.fromkeys([*(each.gvr.api_version for each in versions), encoding])
            entries[name] = {
                "encodingVersion": encoding,
                "decodableVersions": list(known),
                "servedVersions": offered,
            }
    return entries


def _status(servers: list[Object]) -> Object:
    encodings = {each["encodingVersion"] for each in servers}
    agree = len(encodings) == 1
    condition = {
        "type": "AllEncodingVersionsEqual",
        "status": str(agree),
        "reason": "CommonEncodingVersionSet" if agree else "CommonEncodingVersionUnset",
        "message": "Every server writes one version" if agree else "The servers differ",
        "lastTransitionTime": timestamp(),
    }
    common = {"commonEncodingVersion": encodings.pop()} if agree else {}
    return {"storageVersions": servers, "conditions": [condition], **common}


async def _record(context: Context, name: str, entry: Object) -> None:
    blank = {
        "apiVersion": _RECORDS.api_version,
        "kind": "StorageVersion",
        "metadata": {"name": name},
    }
    record = await context.registry.get(_RECORDS, name) or await context.registry.create(
        _RECORDS, blank
    )
    servers = dig(record, "status", "storageVersions") or []
    if entry not in servers:
        others = [each for each in servers if each["apiServerID"] != entry["apiServerID"]]
        await context.registry.update(
            _RECORDS, record | {"status": _status([*others, entry])}, "status"
        )


async def keep_recording(context: Context, server: str) -> None:
    """A lost race raises, and the caller runs it again."""
    while context.problems():
        await asyncio.sleep(0.1)
    while True:
        served = {each.gvr for each in (await context.catalog.current()).resources}
        for name, entry in _entries(served).items() if _RECORDS in served else ():
            await _record(context, name, {"apiServerID": server, **entry})
        await asyncio.sleep(_AGAIN_SECONDS)
