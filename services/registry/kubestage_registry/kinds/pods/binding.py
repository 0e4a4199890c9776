"""Binding: how the scheduler gives a pod its node."""

from kubestage.api import errors
from kubestage.api.objects import GroupResource, Object, timestamp
from kubestage_registry.kinds.pods.parts import condition
from kubestage_registry.rules import fields, one_of, required
from kubestage_registry.store.objects import Objects
from kubestage_registry.store.preconditions import mismatch, stale, unmet
from kubestage_registry.strategy import Action, Write

_BINDING = GroupResource("", "pods/binding")
_valid = fields(target=fields(kind=one_of("Node"), name=required()))


def success(code: int = 201) -> Object:
    return {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "code": code}


def _obstacle(pod: Object) -> str:
    name, spec = pod["metadata"]["name"], pod["spec"]
    if "deletionTimestamp" in pod["metadata"]:
        return f"pod {name} is being deleted, cannot be assigned to a host"
    if "nodeName" in spec:
        return f'pod {name} is already assigned to node "{spec["nodeName"]}"'
    return f"pod {name} has non-empty .spec.schedulingGates" if "schedulingGates" in spec else ""


def _assign(pod: Object, binding: Object, write: Write) -> None:
    metadata, asked = pod["metadata"], binding["metadata"]
    if failed := unmet(asked, pod):
        why = stale(write, mismatch(*failed))
        raise errors.conflict(GroupResource("", "pods"), metadata["name"], why)
    if why := _obstacle(pod):
        raise errors.conflict(_BINDING, metadata["name"], why)
    pod["spec"]["nodeName"] = binding["target"]["name"]
    if write.gates["ClearingNominatedNodeNameAfterBinding"]:
        pod["status"].pop("nominatedNodeName", None)
    if "labels" in asked and write.gates["PodTopologyLabelsAdmission"]:
        metadata["labels"] = metadata.get("labels", {}) | asked["labels"]
    if "annotations" in asked:
        metadata["annotations"] = metadata.get("annotations", {}) | asked["annotations"]
    if not (scheduled := condition(pod, "PodScheduled")):
        pod["status"].setdefault("conditions", []).append(scheduled)
    since = (
        scheduled.get("lastTransitionTime") if scheduled.get("status") == "True" else timestamp()
    )
    scheduled.clear()
    scheduled |= {"type": "PodScheduled", "status": "True", "lastTransitionTime": since}


def bind(pods: Objects) -> Action:
    async def run(binding: Object, write: Write) -> Object:
        name = binding["metadata"].get("name", "")
        if write.subresource and name != write.name:
            raise errors.bad_request("name in URL does not match name in Binding object")
        if found := list(_valid(binding)):
            raise errors.invalid("", "Binding", name, found)
        if not name:
            raise errors.bad_request("Name parameter required.")
        await pods.overwrite(
            name, write.namespace, lambda pod: _assign(pod, binding, write), dry_run=write.dry_run
        )
        return success()

    return Action(run)
