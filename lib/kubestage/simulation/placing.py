"""Gives pods to the simulated nodes in turn, where no scheduler runs."""

from collections.abc import Sequence
from itertools import count

from kubestage.api.errors import ApiError
from kubestage.api.objects import Object
from kubestage.api.pods import labels_of
from kubestage.simulation.api import Api, path_of

_NOT_READY = "node.kubernetes.io/not-ready"


async def untaint(api: Api, name: str) -> None:
    """Admission taints each new node, and it is the controller manager that would undo that."""
    node = await api.send("GET", path := f"/api/v1/nodes/{name}")
    taints = [each for each in node["spec"].get("taints", ()) if each["key"] != _NOT_READY]
    await api.send("PATCH", path, {"spec": {"taints": taints}})


async def place_pods(api: Api, names: Sequence[str]) -> None:
    """Until its watch ends. It heeds scheduling gates, `nodeSelector` and cordons."""
    turns = count()
    async for kind, pod in api.pods(""):
        spec = pod["spec"]
        is_due = spec["schedulerName"] == "default-scheduler" and "schedulingGates" not in spec
        if kind == "DELETED" or not is_due or "deletionTimestamp" in pod["metadata"]:
            continue
        nodes = (await api.send("GET", "/api/v1/nodes"))["items"]
        if fit := [n for n in nodes if n["metadata"]["name"] in names and _fits(pod, n)]:
            await _bind(api, pod, fit[next(turns) % len(fit)])


def _fits(pod: Object, node: Object) -> bool:
    is_chosen = pod["spec"].get("nodeSelector", {}).items() <= labels_of(node).items()
    return is_chosen and not node["spec"].get("unschedulable")


async def _bind(api: Api, pod: Object, node: Object) -> None:
    metadata = {key: pod["metadata"][key] for key in ("name", "uid")}
    binding = {"metadata": metadata, "target": {"name": node["metadata"]["name"]}}
    try:
        await api.send("POST", f"{path_of(pod)}/binding", binding)
    except ApiError as error:
        # One pod that cannot be bound must not hold up those after it.
        if error.code >= 429:
            raise
