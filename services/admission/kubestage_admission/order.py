"""The built-in plugins, in the order that they run, and which of them the flags choose."""

from importlib import import_module
from typing import NamedTuple

from kubestage.flags import FlagError, Settings
from kubestage.flags.gates import FEATURE_GATES, Gates
from kubestage_admission.flags import DISABLE, ENABLE, ONLY
from kubestage_admission.plugin import Plugin


class Entry(NamedTuple):
    name: str
    module: str
    default: bool = False

    def load(self) -> type[Plugin]:
        plugin: type[Plugin] = getattr(
            import_module(f"kubestage_admission.{self.module}"), self.name
        )
        return plugin


ORDER = (
    Entry("AlwaysAdmit", "plugins.always"),
    Entry("NamespaceAutoProvision", "plugins.namespaces"),
    Entry("NamespaceLifecycle", "plugins.namespaces", default=True),
    Entry("NamespaceExists", "plugins.namespaces"),
    Entry("SecurityContextDeny", "plugins.security_context_deny"),
    Entry("LimitPodHardAntiAffinityTopology", "plugins.anti_affinity"),
    Entry("LimitRanger", "plugins.limit_ranger", default=True),
    Entry("ServiceAccount", "plugins.service_account", default=True),
    Entry("NodeRestriction", "plugins.node_restriction"),
    Entry("TaintNodesByCondition", "plugins.node_taint", default=True),
    Entry("AlwaysPullImages", "plugins.pull_images"),
    Entry("ImagePolicyWebhook", "plugins.image_policy"),
    Entry("PodSecurity", "podsecurity.plugin", default=True),
    Entry("PodNodeSelector", "plugins.node_selector"),
    Entry("Priority", "plugins.priority", default=True),
    Entry("DefaultTolerationSeconds", "plugins.tolerations", default=True),
    Entry("PodTolerationRestriction", "plugins.toleration_restriction"),
    Entry("EventRateLimit", "plugins.event_rate_limit"),
    Entry("ExtendedResourceToleration", "plugins.tolerations"),
    Entry("PersistentVolumeLabel", "plugins.volume_label"),
    Entry("DefaultStorageClass", "plugins.default_class", default=True),
    Entry("StorageObjectInUseProtection", "plugins.storage", default=True),
    Entry("OwnerReferencesPermissionEnforcement", "plugins.owner_references"),
    Entry("PersistentVolumeClaimResize", "plugins.storage", default=True),
    Entry("RuntimeClass", "plugins.runtime_class", default=True),
    Entry("CertificateApproval", "plugins.certificates", default=True),
    Entry("CertificateSigning", "plugins.certificates", default=True),
    Entry("ClusterTrustBundleAttest", "plugins.certificates", default=True),
    Entry("CertificateSubjectRestriction", "plugins.certificates", default=True),
    Entry("DefaultIngressClass", "plugins.default_class", default=True),
    Entry("DenyServiceExternalIPs", "plugins.external_ips"),
    # A default only under its feature gate.
    Entry("PodTopologyLabels", "plugins.topology_labels"),
    Entry("MutatingAdmissionPolicy", "policies.plugins", default=True),
    Entry("MutatingAdmissionWebhook", "webhooks.mutating", default=True),
    Entry("ValidatingAdmissionPolicy", "policies.plugins", default=True),
    Entry("ValidatingAdmissionWebhook", "webhooks.validating", default=True),
    Entry("ResourceQuota", "quota.plugin", default=True),
    Entry("AlwaysDeny", "plugins.always"),
)
PYTHON_PLUGINS_BEFORE = "MutatingAdmissionPolicy"


def chosen(settings: Settings, python_plugins: set[str]) -> set[str]:
    known = {entry.name for entry in ORDER} | python_plugins
    for flag in (ENABLE, DISABLE, ONLY):
        if unknown := [name for name in settings[flag] if name not in known]:
            listed = ", ".join(sorted(known))
            raise FlagError(f"--{flag.name}: there is no plugin {unknown[0]!r}; there are {listed}")
    enabled, disabled = set(settings[ENABLE]), set(settings[DISABLE])
    if both := enabled & disabled:
        raise FlagError(f"--{ENABLE.name} and --{DISABLE.name} both name {', '.join(sorted(both))}")
    if ONLY in settings:
        if enabled or disabled:
            raise FlagError(f"--{ONLY.name} cannot go with --{ENABLE.name} or --{DISABLE.name}")
        return set(settings[ONLY]) | python_plugins
    if Gates(settings[FEATURE_GATES])["PodTopologyLabelsAdmission"]:
        enabled.add("PodTopologyLabels")
    return ({entry.name for entry in ORDER if entry.default} | enabled | python_plugins) - disabled
