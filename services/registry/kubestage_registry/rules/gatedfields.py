"""Each feature gate, and the fields that it guards, by the part of an object that holds them.

A gate's rules and defaults are with their kinds, which ask `Write.gates` or `Context.gates`.
"""

from collections.abc import Iterator

from kubestage.api.objects import Object
from kubestage_registry.rules.gated import Feature, Gated, fields_at, holders, never_kept

_CONTAINERS = ("initContainers", "containers", "ephemeralContainers")
_STATUSES = ("containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses")


def _containers(spec: Object, *steps: str) -> Iterator[Object]:
    for key in _CONTAINERS:
        yield from holders(spec, [key, "*", *steps])


def _in_containers(path: str, spec: str = "") -> list[str]:
    return [f"{spec}{key}.*.{path}" for key in _CONTAINERS]


def _in_statuses(*names: str) -> list[str]:
    return [f"status.{key}.*.{name}" for key in _STATUSES for name in names]


def _kept_beside(dropped: list[str], *using: str) -> Feature:
    """Whether it is in use is told by other fields."""
    return Feature(fields_at(*dropped).drop, fields_at(*using).is_used)


def _drop_stop_signals(spec: Object) -> None:
    for container in _containers(spec):
        lifecycle = container.get("lifecycle")
        if lifecycle and lifecycle.pop("stopSignal", None) is not None and not lifecycle:
            del container["lifecycle"]


def _drop_restart_rules(spec: Object) -> None:
    """Only a sidecar keeps a policy of its own."""
    for key in _CONTAINERS:
        for container in spec.get(key) or ():
            container.pop("restartPolicyRules", None)
            if key != "initContainers" or container.get("restartPolicy") != "Always":
                container.pop("restartPolicy", None)


def _has_restart_rules(spec: Object) -> bool:
    return any("restartPolicy" in each for each in spec.get("containers") or ()) or any(
        "restartPolicyRules" in each or each.get("restartPolicy", "Always") != "Always"
        for each in spec.get("initContainers", ())
    )


def _drop_image_volumes(spec: Object) -> None:
    """They go whole, along with their mounts."""
    if images := {volume["name"] for volume in spec.get("volumes", ()) if "image" in volume}:
        spec["volumes"] = [volume for volume in spec["volumes"] if "image" not in volume]
        for container in _containers(spec):
            mounts = container.get("volumeMounts", ())
            container["volumeMounts"] = [mount for mount in mounts if mount["name"] not in images]


def _unmasking(spec: Object) -> list[Object]:
    contexts = _containers(spec, "securityContext")
    return [each for each in contexts if each.get("procMount", "Default") != "Default"]


def _mask_proc(spec: Object) -> None:
    for context in _unmasking(spec):
        context["procMount"] = "Default"


_STOP_SIGNALS = fields_at(*_in_containers("lifecycle.stopSignal"))
POD_SPEC = Gated(
    ClusterTrustBundleProjection=fields_at("volumes.*.projected.sources.*.clusterTrustBundle"),
    ContainerRestartRules=Feature(_drop_restart_rules, _has_restart_rules),
    ContainerStopSignals=Feature(_drop_stop_signals, _STOP_SIGNALS.is_used),
    DynamicResourceAllocation=_kept_beside(
        ["resourceClaims", *_in_containers("resources.claims")], "resourceClaims"
    ),
    EnvFiles=fields_at(*_in_containers("env.*.valueFrom.fileKeyRef")),
    HostnameOverride=fields_at("hostnameOverride"),
    ImageVolume=Feature(_drop_image_volumes, fields_at("volumes.*.image").is_used),
    InPlacePodVerticalScaling=fields_at(*_in_containers("resizePolicy")),
    MatchLabelKeysInPodTopologySpread=fields_at("topologySpreadConstraints.*.matchLabelKeys"),
    PodCertificateRequest=fields_at("volumes.*.projected.sources.*.podCertificate"),
    PodLevelResources=fields_at("resources"),
    ProcMountType=Feature(_mask_proc, lambda spec: bool(_unmasking(spec))),
    SELinuxChangePolicy=fields_at("securityContext.seLinuxChangePolicy"),
    SupplementalGroupsPolicy=fields_at("securityContext.supplementalGroupsPolicy"),
    UserNamespacesSupport=fields_at("hostUsers"),
)
POD_STATUS = Gated(
    DynamicResourceAllocation=_kept_beside(["status.resourceClaimStatuses"], "spec.resourceClaims"),
    DRAExtendedResource=fields_at("status.extendedResourceClaimStatus"),
    InPlacePodVerticalScaling=_kept_beside(
        _in_statuses("resources", "allocatedResources"), *_in_containers("resizePolicy", "spec.")
    ),
    PodObservedGenerationTracking=fields_at(
        "status.observedGeneration", "status.conditions.*.observedGeneration"
    ),
    ResourceHealthStatus=never_kept(fields_at(*_in_statuses("allocatedResourcesStatus"))),
    SupplementalGroupsPolicy=_kept_beside(
        _in_statuses("user"), "spec.securityContext.supplementalGroupsPolicy"
    ),
)
NODE = Gated(SupplementalGroupsPolicy=fields_at("status.features"))

AUTOSCALER = Gated(HPAConfigurableTolerance=fields_at("spec.behavior.*.tolerance"))
JOB = Gated(JobManagedBy=fields_at("spec.managedBy"))
REPLICAS_STATUS = Gated(
    DeploymentReplicaSetTerminatingReplicas=fields_at("status.terminatingReplicas")
)
STATEFUL_SET = Gated(
    MaxUnavailableStatefulSet=fields_at("spec.updateStrategy.rollingUpdate.maxUnavailable")
)

ENDPOINT_SLICE = Gated(PreferSameTrafficDistribution=fields_at("endpoints.*.hints.forNodes"))
LEASE = Gated(
    CoordinatedLeaderElection=(fields_at("spec.strategy"), fields_at("spec.preferredHolder"))
)


def _drop_foreign_source(spec: Object) -> None:
    if spec.get("dataSourceRef", {}).get("namespace"):
        del spec["dataSourceRef"]


VOLUME_CLAIM_SPEC = Gated(
    CrossNamespaceVolumeDataSource=Feature(
        _drop_foreign_source, fields_at("dataSourceRef").is_used
    ),
    VolumeAttributesClass=fields_at("volumeAttributesClassName"),
)
VOLUME_CLAIM_STATUS = Gated(
    VolumeAttributesClass=(
        fields_at("status.currentVolumeAttributesClassName"),
        fields_at("status.modifyVolumeStatus"),
    )
)
VOLUME = Gated(VolumeAttributesClass=fields_at("spec.volumeAttributesClassName"))
CSI_DRIVER = Gated(
    MutableCSINodeAllocatableCount=fields_at("spec.nodeAllocatableUpdatePeriodSeconds"),
    SELinuxMountReadWriteOncePod=fields_at("spec.seLinuxMount"),
)
ATTACHMENT_STATUS = Gated(
    MutableCSINodeAllocatableCount=(
        fields_at("status.attachError.errorCode"),
        fields_at("status.detachError.errorCode"),
    )
)


def _of_devices(*paths: str) -> list[str]:
    return [f"spec.devices.*.{path}" for path in paths]


def _capacities(spec: str) -> list[str]:
    return [f"{spec}.devices.requests.*.{r}.capacity" for r in ("exactly", "firstAvailable.*")]


_BINDING = ("bindingConditions", "bindingFailureConditions")
_SLICE_BINDING = fields_at(*_of_devices("bindsToNode", *_BINDING))
DEVICE_CLASS = Gated(DRAExtendedResource=fields_at("spec.extendedResourceName"))
RESOURCE_SLICE = Gated(
    DRAConsumableCapacity=fields_at(
        *_of_devices("allowMultipleAllocations", "capacity.*.requestPolicy")
    ),
    DRADeviceBindingConditions=_SLICE_BINDING,
    DRADeviceTaints=fields_at(*_of_devices("taints")),
    DRAPartitionableDevices=fields_at(
        "spec.perDeviceNodeSelection",
        "spec.sharedCounters",
        *_of_devices("consumesCounters", "nodeName", "nodeSelector", "allNodes"),
    ),
    DRAResourceClaimDeviceStatus=_SLICE_BINDING,
)

_RESULTS = "status.allocation.devices.results.*"
_SHARES = [f"{_RESULTS}.shareID", f"{_RESULTS}.consumedCapacity", "status.devices.*.shareID"]
_SHARING = (*_capacities("spec"), "spec.devices.constraints.*.distinctAttribute", *_SHARES)
_ADMIN_ACCESS = fields_at("spec.devices.requests.*.exactly.adminAccess", f"{_RESULTS}.adminAccess")
_CLAIM_BINDING = fields_at(
    "status.allocation.allocationTimestamp", *(f"{_RESULTS}.{name}" for name in _BINDING)
)
RESOURCE_CLAIM = Gated(
    DRAAdminAccess=_ADMIN_ACCESS,
    DRAConsumableCapacity=_kept_beside(_capacities("spec"), *_SHARING),
    DRAPrioritizedList=fields_at("spec.devices.requests.*.firstAvailable"),
)
RESOURCE_CLAIM_STATUS = Gated(
    DRAAdminAccess=_ADMIN_ACCESS,
    DRAConsumableCapacity=_kept_beside(_SHARES, *_SHARING),
    DRADeviceBindingConditions=_CLAIM_BINDING,
    DRAResourceClaimDeviceStatus=(fields_at("status.devices"), _CLAIM_BINDING),
)
RESOURCE_CLAIM_TEMPLATE = Gated(
    DRAAdminAccess=fields_at("spec.spec.devices.requests.*.exactly.adminAccess"),
    DRAConsumableCapacity=fields_at(*_capacities("spec.spec")),
    DRAPrioritizedList=fields_at("spec.spec.devices.requests.*.firstAvailable"),
)
