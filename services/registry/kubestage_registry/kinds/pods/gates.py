"""Fields of features that are off in this release. A write that sets them loses them."""

from kubestage.api.objects import Object
from kubestage_registry.kinds.pods.parts import CONTAINER_LISTS
from kubestage_registry.rules.defaults import defaults, for_each, without


def _stop_signal(container: Object) -> None:
    lifecycle = container.get("lifecycle")
    if lifecycle and lifecycle.pop("stopSignal", None) is not None and not lifecycle:
        del container["lifecycle"]


_containers = for_each(
    defaults(
        without("restartPolicyRules"),
        _stop_signal,
        env=for_each(defaults(valueFrom=without("fileKeyRef"))),
    )
)
_volumes = for_each(
    defaults(
        without("image"),
        projected=defaults(sources=for_each(without("clusterTrustBundle", "podCertificate"))),
    )
)
drop_from_spec = defaults(
    without("hostnameOverride"), volumes=_volumes, **dict.fromkeys(CONTAINER_LISTS, _containers)
)

_statuses = for_each(without("allocatedResourcesStatus"))
drop_from_status = defaults(
    without("extendedResourceClaimStatus"),
    initContainerStatuses=_statuses,
    containerStatuses=_statuses,
    ephemeralContainerStatuses=_statuses,
)
