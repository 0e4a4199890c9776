"""The empty lists and maps that kube-apiserver tells from absent ones, and refuses.

Conforming drops every empty one, so these are put back for validation to meet.
"""

from collections.abc import Sequence
from typing import Any

from kubestage.api.objects import Object, dig

_EACH = "*"
_IN_METADATA = ("finalizers", "ownerReferences", "managedFields")
_IN_EPHEMERAL = (
    "ports",
    "resizePolicy",
    "restartPolicyRules",
    "resources.limits",
    "resources.requests",
    "resources.claims",
)


def _tree(*paths: str) -> Object:
    root: Object = {}
    for path in paths:
        node = root
        for step in path.split("."):
            node = node.setdefault(step, {})
    return root


_IN_POD_SPEC = _tree(
    "resources.claims",
    *(f"ephemeralContainers.*.{path}" for path in _IN_EPHEMERAL),
    *(f"volumes.*.ephemeral.volumeClaimTemplate.metadata.{name}" for name in _IN_METADATA),
)
_ON_WINDOWS = _tree("securityContext.supplementalGroups")
_IN_NEW_POD = _tree("spec.overhead")
_WITH_STATUS = _tree("schema.openAPIV3Schema.enum")
_IN_TEMPLATE: Sequence[str] = ("spec", "template", "spec")
_POD_SPECS = {
    "Pod": ("spec",),
    "PodTemplate": ("template", "spec"),
    "CronJob": ("spec", "jobTemplate", *_IN_TEMPLATE),
    **dict.fromkeys(("Deployment", "ReplicaSet", "ReplicationController"), _IN_TEMPLATE),
    **dict.fromkeys(("StatefulSet", "DaemonSet", "Job"), _IN_TEMPLATE),
}
_IN_OTHERS = {
    "HorizontalPodAutoscaler": _tree(
        *(f"spec.behavior.scale{way}.policies" for way in ("Up", "Down"))
    ),
    "ResourceClaimTemplate": _tree(*(f"spec.metadata.{name}" for name in _IN_METADATA)),
}


def recall_empties(kind: str, sent: Object, conformed: Object) -> None:
    """For a built-in kind."""
    if kind in _IN_OTHERS:
        _recall(_IN_OTHERS[kind], sent, conformed)
    elif kind == "CustomResourceDefinition":
        versions = (dig(each, "spec", "versions") or () for each in (sent, conformed))
        for version, kept in zip(*versions, strict=True):
            if dig(kept, "subresources", "status") is not None:
                _recall(_WITH_STATUS, version, kept)
    elif kind in _POD_SPECS and (spec := dig(sent, *_POD_SPECS[kind])):
        kept = dig(conformed, *_POD_SPECS[kind])
        _recall(_IN_POD_SPEC, spec, kept)
        if dig(spec, "os", "name") == "windows":
            _recall(_ON_WINDOWS, spec, kept)
        if kind == "Pod" and "overhead" in spec and not dig(sent, "metadata", "uid"):
            _recall(_IN_NEW_POD, sent, conformed)


def _recall(places: Object, sent: Any, kept: Any) -> None:
    for step, deeper in places.items():
        if step == _EACH:
            for item, kept_item in zip(sent, kept or (), strict=False):
                _recall(deeper, item or {}, kept_item)
        elif (value := sent.get(step)) and deeper:
            _recall(deeper, value, kept[step])
        elif not deeper and value in ([], {}):
            kept[step] = value.copy()
