"""Ways through a pod's spec."""

from collections.abc import Iterator

from kubestage.api.objects import Object
from kubestage.api.pods import is_finished as is_finished

CONTAINER_LISTS = ("initContainers", "containers", "ephemeralContainers")
RUNNING_LISTS = CONTAINER_LISTS[:2]
"""The containers that a pod is created with."""


def containers(spec: Object, lists: tuple[str, ...] = CONTAINER_LISTS) -> list[Object]:
    return [container for key in lists for container in spec.get(key) or ()]


def located_containers(spec: Object) -> Iterator[tuple[str, int, Object]]:
    """Each container, after its list's name and its index there."""
    for key in CONTAINER_LISTS:
        for index, container in enumerate(spec.get(key) or ()):
            yield key, index, container


def is_sidecar(container: Object) -> bool:
    return container.get("restartPolicy") == "Always"


def condition(obj: Object, kind: str) -> Object:
    """The first condition of that type in an object's status, or an empty one."""
    conditions = obj["status"].get("conditions", ())
    return next((each for each in conditions if each["type"] == kind), {})


def holds(obj: Object, kind: str) -> bool:
    return condition(obj, kind).get("status") == "True"


STATUS_LISTS = {
    "containers": "containerStatuses",
    "initContainers": "initContainerStatuses",
    "ephemeralContainers": "ephemeralContainerStatuses",
}
