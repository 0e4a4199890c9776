"""Questions about a pod that admission and quotas ask."""

import math
from collections.abc import Hashable, Iterator, Sequence

from kubestage.api.objects import Object, dig

MIRROR_ANNOTATION = "kubernetes.io/config.mirror"
CONTAINER_LISTS = ("initContainers", "containers", "ephemeralContainers")

_SECRET_REFERRERS = ("cephfs", "cinder", "flexVolume", "rbd", "scaleIO", "iscsi", "storageos")


def containers(spec: Object, lists: Sequence[str] = CONTAINER_LISTS) -> list[Object]:
    return [container for key in lists for container in spec.get(key) or ()]


FINISHED_PHASES = ("Succeeded", "Failed")


def is_finished(pod: Object) -> bool:
    return pod["status"].get("phase") in FINISHED_PHASES


def labels_of(obj: Object) -> Object:
    return dig(obj, "metadata", "labels") or {}


def annotations_of(obj: Object) -> Object:
    return dig(obj, "metadata", "annotations") or {}


def is_mirror(pod: Object) -> bool:
    return MIRROR_ANNOTATION in (pod["metadata"].get("annotations") or ())


def projections(spec: Object) -> Iterator[Object]:
    for volume in spec.get("volumes") or ():
        yield from dig(volume, "projected", "sources") or ()


def environment_sources(container: Object, kind: str) -> list[str]:
    """The names of the objects of a kind (`secret`, `configMap`) that its variables come from."""
    names = [dig(each, f"{kind}Ref", "name") for each in container.get("envFrom") or ()]
    names += (dig(e, "valueFrom", f"{kind}KeyRef", "name") for e in container.get("env") or ())
    return list(filter(None, names))


def uses_secrets(spec: Object) -> bool:
    return bool(spec.get("imagePullSecrets")) or (
        _uses(spec, "secret")
        or any(
            dig(volume, "azureFile", "secretName")
            or dig(volume, "csi", "nodePublishSecretRef")
            or any(dig(volume, source, "secretRef") for source in _SECRET_REFERRERS)
            for volume in spec.get("volumes") or ()
        )
    )


def uses_config_maps(spec: Object) -> bool:
    return _uses(spec, "configMap")


def _uses(spec: Object, kind: str) -> bool:
    return any(kind in each for each in (*(spec.get("volumes") or ()), *projections(spec))) or any(
        environment_sources(container, kind) for container in containers(spec)
    )


def covers(wide: Object, narrow: Object) -> bool:
    """Whether one toleration tolerates all that another does."""
    if wide == narrow:
        return True
    exists = wide.get("operator") == "Exists"
    if wide.get("key") != narrow.get("key") and (wide.get("key") or not exists):
        return False
    if wide.get("effect") and wide["effect"] != narrow.get("effect"):
        return False
    limit = wide.get("tolerationSeconds") if wide.get("effect") == "NoExecute" else None
    if limit is not None and narrow.get("tolerationSeconds", limit + 1) > limit:
        return False
    return exists or (
        narrow.get("operator") == "Equal" and wide.get("value") == narrow.get("value")
    )


def merge_tolerations(tolerations: Sequence[Object]) -> list[Object]:
    """Without those that another makes needless. Of equal ones, the first is kept."""
    later, candidates = _Widest(), []
    for each in reversed(tolerations):
        if not any(other != each and covers(other, each) for other in later.rivals_of(each)):
            candidates.append(each)
        later.add(each)
    earlier, merged = _Widest(), dict[Hashable, Object]()
    for each in reversed(candidates):
        if not any(covers(other, each) for other in earlier.rivals_of(each)):
            merged.setdefault(frozenset(each.items()), each)
            earlier.add(each)
    return list(merged.values())


class _Widest:
    """For each key, effect and value, the two different tolerations that last the longest."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, list[Object]] = {}

    def add(self, toleration: Object) -> None:
        exists = toleration.get("operator") == "Exists"
        key, effect = toleration.get("key") or None, toleration.get("effect") or None
        kept = self._kept.setdefault((key, effect, exists or toleration.get("value")), [])
        if toleration not in kept:
            kept[:] = sorted([*kept, toleration], key=_lasting)[-2:]

    def rivals_of(self, toleration: Object) -> Iterator[Object]:
        for key in {toleration.get("key"), None}:
            for effect in {toleration.get("effect"), None}:
                for value in (toleration.get("value"), True):
                    yield from self._kept.get((key, effect, value), ())


def _lasting(toleration: Object) -> float:
    seconds: int | None = toleration.get("tolerationSeconds")
    return math.inf if seconds is None or toleration.get("effect") != "NoExecute" else seconds


_OF_VOLUMES = (
    *("name", "configMap.name", "secret.secretName", "azureFile.secretName", "ephemeral"),
    *("csi.nodePublishSecretRef", "persistentVolumeClaim.claimName"),
    *("projected.sources.secret.name", "projected.sources.configMap.name"),
    *(f"{source}.secretRef" for source in _SECRET_REFERRERS),
)
_OF_CONTAINERS = (
    *("envFrom.secretRef.name", "envFrom.configMapRef.name"),
    *("env.valueFrom.secretKeyRef.name", "env.valueFrom.configMapKeyRef.name"),
)
REFERENCES = (
    *("metadata.name", "metadata.namespace", "metadata.annotations"),
    *("spec.nodeName", "spec.serviceAccountName", "spec.imagePullSecrets", "spec.resourceClaims"),
    *("status.resourceClaimStatuses", "status.extendedResourceClaimStatus.resourceClaimName"),
    *(f"spec.volumes.{path}" for path in _OF_VOLUMES),
    *(f"spec.{key}.{path}" for key in CONTAINER_LISTS for path in _OF_CONTAINERS),
)
"""The fields that tell which node a pod is on, and which other objects it needs there."""
