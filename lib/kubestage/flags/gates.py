"""`--feature-gates`: which gates may be changed, and what they then are. See `Context.gates`."""

import difflib
import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from kubestage.flags.declare import Flag, boolean, pairs

DEFAULTS = Path(__file__).with_name("gates.json")
FACTS = Path(__file__).with_name("gatefacts.json")
"""Each gate's stage, those that are locked, and those that kube-apiserver never reads."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


SUPPORTED = _names("""
    APIResponseCompression ClearingNominatedNodeNameAfterBinding ClusterTrustBundle
    ClusterTrustBundleProjection ContainerRestartRules ContainerStopSignals
    CrossNamespaceVolumeDataSource DRAAdminAccess DRAConsumableCapacity DRADeviceBindingConditions
    DRADeviceTaints DRAExtendedResource DRAPartitionableDevices DRAPrioritizedList
    DRAResourceClaimDeviceStatus DeploymentReplicaSetTerminatingReplicas DynamicResourceAllocation
    EnvFiles HPAConfigurableTolerance HPAScaleToZero HostnameOverride ImageVolume
    InPlacePodVerticalScaling JobManagedBy KubeletFineGrainedAuthz
    KubeletServiceAccountTokenForCredentialProviders MatchLabelKeysInPodTopologySpread
    MatchLabelKeysInPodTopologySpreadSelectorMerge MaxUnavailableStatefulSet
    MutableCSINodeAllocatableCount MutatingAdmissionPolicy PodCertificateRequest PodDeletionCost
    PodLevelResources PodObservedGenerationTracking PodTopologyLabelsAdmission PortForwardWebsockets
    PreferSameTrafficDistribution ProcMountType RelaxedServiceNameValidation ResourceHealthStatus
    SELinuxChangePolicy SELinuxMount SELinuxMountReadWriteOncePod StorageVersionAPI
    StorageVersionMigrator SupplementalGroupsPolicy TranslateStreamCloseWebsocketRequests
    UserNamespacesSupport VolumeAttributesClass WatchList
""")
"""These work either way."""

WITHOUT_EFFECT = _names("""
    APIServingWithRoutine ClientsAllowCBOR ClientsPreferCBOR ConcurrentWatchObjectDecode
    ContextualLogging DeclarativeValidation DeclarativeValidationTakeover DetectCacheInconsistency
    ExternalServiceAccountTokenSigner InOrderInformers ListFromCacheSnapshot LoggingAlphaOptions
    LoggingBetaOptions SeparateCacheWatchRPC SizeBasedListCostEstimate StorageNamespaceIndex
    WatchCacheInitializationPostStartHook WatchListClient
""")
"""They choose between kube-apiserver's ways of giving the same answer, so they bring a notice."""

FOLLOW_RUNTIME_CONFIG = (
    "ClusterTrustBundle",
    "MutatingAdmissionPolicy",
    "PodCertificateRequest",
    "StorageVersionMigrator",
)
"""`--runtime-config` is enough to serve their APIs, unless the gate is given as false."""

_WHOLE_STAGES = {"ALPHA": "AllAlpha", "BETA": "AllBeta"}


@cache
def facts() -> Mapping[str, Any]:
    return {"defaults": json.loads(DEFAULTS.read_bytes()), **json.loads(FACTS.read_bytes())}


OF_OTHER_COMPONENTS: tuple[str, ...] = tuple(facts()["unread"])
"""Operators give every component one list."""


class Gates:
    """`gates["ImageVolume"]` says whether it is on."""

    def __init__(self, given: Mapping[str, bool]) -> None:
        defaults, stages = facts()["defaults"], facts()["stages"]
        whole = {
            name: given[every]
            for name, stage in stages.items()
            if (every := _WHOLE_STAGES.get(stage, "")) in given and name not in facts()["locked"]
        }
        self.given = whole | dict(given)
        self.values: Mapping[str, bool] = defaults | self.given
        self.changed = {name for name, is_on in self.given.items() if is_on != defaults[name]}

    def __getitem__(self, name: str) -> bool:
        return self.values[name]

    def withholds(self, name: str) -> bool:
        """For one of `FOLLOW_RUNTIME_CONFIG`."""
        return self.given.get(name) is False


USUAL = Gates({})


def _check(gates: Gates) -> None:
    def default(name: str) -> str:
        return json.dumps(facts()["defaults"][name])

    for name in sorted(
        gates.changed.intersection(facts()["locked"]).difference(OF_OTHER_COMPONENTS)
    ):
        raise ValueError(f"cannot set feature gate {name}: feature is locked to {default(name)}")
    free = SUPPORTED | WITHOUT_EFFECT | {*OF_OTHER_COMPONENTS, *_WHOLE_STAGES.values()}
    if refused := sorted(gates.changed - free):
        whys = (f"{name} is supported only at its default, {default(name)}" for name in refused)
        raise ValueError("; ".join(whys))


def _read(values: Sequence[str]) -> Mapping[str, bool]:
    defaults, gates = facts()["defaults"], {}
    for key, text in pairs("", "").read(values).items():
        name = key.removeprefix("kube:").removeprefix(":")
        if name not in defaults:
            close = difflib.get_close_matches(name, defaults, n=1)
            raise ValueError(
                f"unknown gate {name}" + (f"; did you mean {close[0]}?" if close else "")
            )
        try:
            gates[name] = boolean(name, False, "").read([text])
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    _check(Gates(gates))
    return gates


FEATURE_GATES: Flag[Mapping[str, bool]] = Flag(
    "feature-gates", {}, "NAME=true|false. Give every stage the same.", _read
)
