"""Fields of features that are off in this release. A write that sets them loses them."""

from kubestage.api.objects import Object
from kubestage_registry.kinds.pods.parts import (
    CONTAINER_LISTS,
    containers,
    is_sidecar,
    located_containers,
)
from kubestage_registry.rules.defaults import defaults, for_each, without


def _stop_signal(container: Object) -> None:
    lifecycle = container.get("lifecycle")
    if lifecycle and lifecycle.pop("stopSignal", None) is not None and not lifecycle:
        del container["lifecycle"]


def _restart_policies(spec: Object) -> None:
    """Only a sidecar has a policy of its own."""
    for key, _, container in located_containers(spec):
        if "restartPolicy" in container and not (key == "initContainers" and is_sidecar(container)):
            del container["restartPolicy"]


def _image_volumes(spec: Object) -> None:
    """They go whole, along with their mounts."""
    if images := {volume["name"] for volume in spec.get("volumes", ()) if "image" in volume}:
        spec["volumes"] = [volume for volume in spec["volumes"] if "image" not in volume]
        for container in containers(spec):
            mounts = container.get("volumeMounts", ())
            container["volumeMounts"] = [mount for mount in mounts if mount["name"] not in images]


_containers = for_each(
    defaults(
        without("restartPolicyRules"),
        _stop_signal,
        env=for_each(defaults(valueFrom=without("fileKeyRef"))),
    )
)
_volumes = for_each(
    defaults(
        projected=defaults(sources=for_each(without("clusterTrustBundle", "podCertificate"))),
    )
)
drop_from_spec = defaults(
    without("hostnameOverride"),
    _restart_policies,
    _image_volumes,
    volumes=_volumes,
    **dict.fromkeys(CONTAINER_LISTS, _containers),
)

_statuses = for_each(without("allocatedResourcesStatus"))
drop_from_status = defaults(
    without("extendedResourceClaimStatus"),
    initContainerStatuses=_statuses,
    containerStatuses=_statuses,
    ephemeralContainerStatuses=_statuses,
)
