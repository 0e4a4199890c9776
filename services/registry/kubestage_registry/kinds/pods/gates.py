"""The features of a pod that are off in this release."""

from kubestage.api.objects import Object
from kubestage_registry.kinds.pods.parts import (
    CONTAINER_LISTS,
    containers,
    is_sidecar,
    located_containers,
)
from kubestage_registry.rules.gated import Feature, Gated, fields_at, never_kept


def _drop_stop_signals(spec: Object) -> None:
    for container in containers(spec):
        lifecycle = container.get("lifecycle")
        if lifecycle and lifecycle.pop("stopSignal", None) is not None and not lifecycle:
            del container["lifecycle"]


def _has_stop_signal(spec: Object) -> bool:
    return any("stopSignal" in each.get("lifecycle", ()) for each in containers(spec))


def _drop_restart_rules(spec: Object) -> None:
    """Only a sidecar keeps a policy of its own."""
    for key, _, container in located_containers(spec):
        container.pop("restartPolicyRules", None)
        if "restartPolicy" in container and not (key == "initContainers" and is_sidecar(container)):
            del container["restartPolicy"]


def _has_restart_rules(spec: Object) -> bool:
    return any("restartPolicy" in each for each in spec.get("containers") or ()) or any(
        "restartPolicyRules" in each or each.get("restartPolicy", "Always") != "Always"
        for each in spec.get("initContainers", ())
    )


def _drop_image_volumes(spec: Object) -> None:
    """They go whole, along with their mounts."""
    if images := {volume["name"] for volume in spec.get("volumes", ()) if "image" in volume}:
        spec["volumes"] = [volume for volume in spec["volumes"] if "image" not in volume]
        for container in containers(spec):
            mounts = container.get("volumeMounts", ())
            container["volumeMounts"] = [mount for mount in mounts if mount["name"] not in images]


SPEC = Gated(
    fields_at("hostnameOverride"),
    fields_at("volumes.*.projected.sources.*.clusterTrustBundle"),
    fields_at("volumes.*.projected.sources.*.podCertificate"),
    fields_at(*(f"{key}.*.env.*.valueFrom.fileKeyRef" for key in CONTAINER_LISTS)),
    Feature(_drop_stop_signals, _has_stop_signal),
    Feature(_drop_restart_rules, _has_restart_rules),
    Feature(_drop_image_volumes, fields_at("volumes.*.image").is_used),
)

_STATUS_LISTS = ("containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses")
STATUS = Gated(
    fields_at("extendedResourceClaimStatus"),
    never_kept(fields_at(*(f"{key}.*.allocatedResourcesStatus" for key in _STATUS_LISTS))),
)
