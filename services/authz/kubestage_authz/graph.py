"""Which objects each node needs, through the pods and volumes that are on it."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import NamedTuple

from kubestage.api.objects import GroupVersionResource, Object, dig
from kubestage.api.pods import REFERENCES
from kubestage.meters import Spread, doubling
from kubestage.runtime import Context

Key = tuple[str, str, str]
"""A resource's plural, a namespace and a name."""

_CLAIMS = "persistentvolumeclaims"
_WITH_SECRET_REF = ("cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos")
_VOLUME_REFERENCES = (
    ("configmaps", "configMap", "name"),
    ("secrets", "secret", "secretName"),
    ("secrets", "azureFile", "secretName"),
    ("secrets", "csi", "nodePublishSecretRef", "name"),
    *(("secrets", source, "secretRef", "name") for source in _WITH_SECRET_REF),
    (_CLAIMS, "persistentVolumeClaim", "claimName"),
)
_OF_SOURCE = {source: (plural, path) for plural, source, *path in _VOLUME_REFERENCES}
_NODE_SECRETS_OF_CSI = ("nodePublishSecretRef", "nodeStageSecretRef", "nodeExpandSecretRef")


class Links(NamedTuple):
    """Objects that may be read by whoever may read `owner`: a node or a claim."""

    owner: Key
    keys: tuple[Key, ...]


Relink = Callable[[Links | None, Links | None], None]
_ACTIONS = Spread(
    "node_authorizer_graph_actions_duration_seconds",
    "Time to take in a change to a pod or a volume.",
    ("operation",),
    doubling(0.0001, 12),
)


def _node(name: str) -> Key:
    return "nodes", "", name


def _volume_references(pod_name: str, volume: Object) -> Iterator[tuple[str, str | None]]:
    for source, details in volume.items():
        if source in _OF_SOURCE:
            plural, path = _OF_SOURCE[source]
            yield plural, dig(details, *path)
    if "ephemeral" in volume:
        yield _CLAIMS, f"{pod_name}-{volume['name']}"
    for source in dig(volume, "projected", "sources") or ():
        yield "secrets", dig(source, "secret", "name")
        yield "configmaps", dig(source, "configMap", "name")


def _pod_references(pod: Object) -> Iterator[tuple[str, str | None]]:
    spec, name = pod["spec"], pod["metadata"]["name"]
    yield "pods", name
    # A node makes its own mirror pods, so what they name must not count.
    if "kubernetes.io/config.mirror" in (pod["metadata"].get("annotations") or ()):
        return
    yield "serviceaccounts", spec.get("serviceAccountName")
    for secret in spec.get("imagePullSecrets") or ():
        yield "secrets", secret.get("name")
    for kind in ("initContainers", "containers", "ephemeralContainers"):
        for container in spec.get(kind) or ():
            for source in container.get("envFrom") or ():
                yield "secrets", dig(source, "secretRef", "name")
                yield "configmaps", dig(source, "configMapRef", "name")
            for variable in container.get("env") or ():
                if source := variable.get("valueFrom"):
                    yield "secrets", dig(source, "secretKeyRef", "name")
                    yield "configmaps", dig(source, "configMapKeyRef", "name")
    for volume in spec.get("volumes") or ():
        yield from _volume_references(name, volume)
    statuses = dig(pod, "status", "resourceClaimStatuses") or ()
    made = {status["name"]: status.get("resourceClaimName") for status in statuses}
    yield "resourceclaims", dig(pod, "status", "extendedResourceClaimStatus", "resourceClaimName")
    for claim in spec.get("resourceClaims") or ():
        yield "resourceclaims", claim.get("resourceClaimName") or made.get(claim["name"])


def _pod_links(pod: Object) -> Links | None:
    if not (node := dig(pod, "spec", "nodeName")):
        return None
    namespace = pod["metadata"]["namespace"]
    keys = {(plural, namespace, name) for plural, name in _pod_references(pod) if name}
    return Links(_node(node), tuple(keys))


def _volume_links(volume: Object) -> Links | None:
    spec = volume.get("spec") or {}
    if not (claim := spec.get("claimRef")):
        return None
    home = claim.get("namespace", "")
    secrets = [dig(spec, source, "secretRef") for source in _WITH_SECRET_REF]
    secrets += [dig(spec, "csi", field) for field in _NODE_SECRETS_OF_CSI]
    if azure := spec.get("azureFile"):
        secrets.append({"name": azure["secretName"], "namespace": azure.get("secretNamespace")})
    keys = {
        ("secrets", each.get("namespace") or home, each.get("name", "")) for each in secrets if each
    }
    keys.add(("persistentvolumes", "", volume["metadata"]["name"]))
    return Links((_CLAIMS, home, claim.get("name", "")), tuple(keys))


def _timed(kind: str, relink: Relink) -> Relink:
    added, deleted = f"Add{kind}", f"Delete{kind}"

    def timed(old: Links | None, new: Links | None) -> None:
        started = perf_counter()
        relink(old, new)
        _ACTIONS.observe(perf_counter() - started, deleted if new is None else added)

    return timed


class Graph:
    def __init__(self, context: Context) -> None:
        self._of_node: Counter[tuple[Key, Key]] = Counter()
        self._claims_using: dict[Key, Counter[Key]] = {}
        self._pods = context.mirror(
            GroupVersionResource("", "v1", "pods"),
            _pod_links,
            fields="spec.nodeName!=",
            only=REFERENCES,
        )
        self._volumes = context.mirror(
            GroupVersionResource("", "v1", "persistentvolumes"), _volume_links
        )
        self._pods.on_change(_timed("Pod", self._relink_pod))
        self._volumes.on_change(_timed("PV", self._relink_volume))
        owned = [
            ("storage.k8s.io", "v1", "volumeattachments"),
            ("resource.k8s.io", "v1", "resourceslices"),
        ]
        if context.gates["PodCertificateRequest"]:
            owned.append(("certificates.k8s.io", "v1alpha1", "podcertificaterequests"))
        self._node_of = {
            plural: context.mirror(
                GroupVersionResource(group, version, plural),
                lambda obj: dig(obj, "spec", "nodeName"),
            )
            for group, version, plural in owned
        }

    def _relink_pod(self, old: Links | None, new: Links | None) -> None:
        if new == old:
            return
        if new is not None:
            for key in new.keys:
                self._of_node[new.owner, key] = self._of_node.get((new.owner, key), 0) + 1
        if old is not None:
            for key in old.keys:
                self._of_node[old.owner, key] -= 1
                if not self._of_node[old.owner, key]:
                    del self._of_node[old.owner, key]

    def _relink_volume(self, old: Links | None, new: Links | None) -> None:
        if new is not None:
            for key in new.keys:
                self._claims_using.setdefault(key, Counter())[new.owner] += 1
        if old is not None:
            for key in old.keys:
                claims = self._claims_using[key]
                claims[old.owner] -= 1
                if not claims[old.owner]:
                    del claims[old.owner]
                if not claims:
                    del self._claims_using[key]

    def _linked(self, node: Key, key: Key) -> bool:
        self._pods.require_fresh()
        paths = (key, *self._claims_using.get(key, ()))
        return any((node, each) in self._of_node for each in paths)

    async def needs(self, node: str, key: Key) -> bool:
        if (mirror := self._node_of.get(key[0])) is not None:
            return await mirror.find(key[2], key[1]) == node
        if self._linked(_node(node), key):
            return True
        await asyncio.gather(self._pods.catch_up(), self._volumes.catch_up())
        return self._linked(_node(node), key)
