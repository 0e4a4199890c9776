"""FlowSchemas and priority levels, and those that every cluster starts with."""

from collections.abc import Mapping
from functools import partial

from kubestage.api.objects import Object, dig, timestamp
from kubestage_registry.api import Api
from kubestage_registry.kinds.flowcontrol import builtin
from kubestage_registry.kinds.flowcontrol.levels import PRIORITY_LEVEL
from kubestage_registry.kinds.flowcontrol.schemas import FLOW_SCHEMA
from kubestage_registry.reactions import alone
from kubestage_registry.rules.kinds import annotation

_GROUP = "flowcontrol.apiserver.k8s.io"
_SCHEMAS, _LEVELS = "flowschemas", "prioritylevelconfigurations"
_AUTO_UPDATE = "apf.kubernetes.io/autoupdate-spec"


def _is_ours(stored: Object) -> bool:
    """An administrator takes one over by setting the annotation to false."""
    said = annotation(stored, _AUTO_UPDATE)
    return (
        said == "true" if said in ("true", "false") else stored["metadata"].get("generation") == 1
    )


def _restore(spec: Object, stored: Object) -> None:
    ours = stored["metadata"]["name"] in builtin.MANDATORY or _is_ours(stored)
    stored["metadata"].setdefault("annotations", {})[_AUTO_UPDATE] = str(ours).lower()
    if ours:
        # The exempt level's shares are the administrator's to choose.
        stored["spec"] = spec | {
            key: stored["spec"][key] for key in ("exempt",) if key in spec and key in stored["spec"]
        }


async def _ensure(api: Api, plural: str, kind: str, specs: Mapping[str, Object]) -> None:
    objects = api.objects(_GROUP, plural)
    stored = {each["metadata"]["name"]: each for each in await objects.readable()}
    for name, spec in specs.items():
        if (old := stored.get(name)) is None:
            metadata = {"name": name, "annotations": {_AUTO_UPDATE: "true"}}
            new = {"apiVersion": f"{_GROUP}/v1", "kind": kind, "metadata": metadata}
            await objects.ensure(new | {"spec": spec})
        elif old["spec"] != spec or annotation(old, _AUTO_UPDATE) != "true":
            with alone(name):
                await objects.modify(name, "", partial(_restore, spec))


def _dangling(level: str, exists: bool) -> Object:
    outcome = "and it exists" if exists else "but there is no such object"
    return {
        "type": "Dangling",
        "status": str(not exists),
        "reason": "Found" if exists else "NotFound",
        "message": "This FlowSchema references the PriorityLevelConfiguration object named "
        f'"{level}" {outcome}',
    }


def _set_condition(condition: Object, flow_schema: Object) -> None:
    held = dig(flow_schema, "status", "conditions") or ()
    others = [each for each in held if each.get("type") != condition["type"]]
    flow_schema["status"] = {
        "conditions": [*others, condition | {"lastTransitionTime": timestamp()}]
    }


async def _mark_dangling(api: Api) -> None:
    levels = {each["metadata"]["name"] for each in await api.objects(_GROUP, _LEVELS).readable()}
    schemas = api.objects(_GROUP, _SCHEMAS)
    for flow_schema in await schemas.readable():
        level = dig(flow_schema, "spec", "priorityLevelConfiguration", "name")
        wanted = _dangling(level, level in levels)
        held = dig(flow_schema, "status", "conditions") or ()
        if not any(wanted.items() <= each.items() for each in held):
            with alone(name := flow_schema["metadata"]["name"]):
                change = partial(_set_condition, wanted)
                await schemas.modify(name, "", change, subresource="status")


def install(api: Api) -> None:
    async def ensure_built_in() -> None:
        await _ensure(api, _LEVELS, "PriorityLevelConfiguration", builtin.LEVELS)
        await _ensure(api, _SCHEMAS, "FlowSchema", builtin.SCHEMAS)

    api.define(_GROUP, _SCHEMAS, FLOW_SCHEMA)
    api.define(_GROUP, _LEVELS, PRIORITY_LEVEL)
    if api.serves(_GROUP, "v1", _SCHEMAS) and api.serves(_GROUP, "v1", _LEVELS):
        both = [(_GROUP, _SCHEMAS), (_GROUP, _LEVELS)]
        api.controller(
            "priority-and-fairness-config-producer", ensure_built_in, every=60, post_start=True
        )
        api.controller(
            "priority-and-fairness-config-consumer",
            partial(_mark_dangling, api),
            watch=both,
            every=600,
        )
