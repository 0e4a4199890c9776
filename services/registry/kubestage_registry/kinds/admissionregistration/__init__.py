"""Webhook configurations, admission policies and their bindings."""

from kubestage_registry.api import Api
from kubestage_registry.kinds.admissionregistration import bindings, policies, webhooks
from kubestage_registry.kinds.admissionregistration.parameters import GROUP, Parameters

_MUTATING_BINDINGS = {"v1beta1": bindings.MUTATING, "v1alpha1": bindings.ALPHA_MUTATING}


def install(api: Api) -> None:
    api.define(GROUP, "mutatingwebhookconfigurations", webhooks.MUTATING)
    api.define(GROUP, "validatingwebhookconfigurations", webhooks.VALIDATING)
    for stem, policy, versions in (
        ("mutatingadmissionpolic", policies.MUTATING, _MUTATING_BINDINGS),
        ("validatingadmissionpolic", policies.VALIDATING, {"v1": bindings.VALIDATING}),
    ):
        parameters = Parameters(api, f"{stem}ies")
        api.define(GROUP, f"{stem}ies", parameters.guarding_policy(policy))
        for version, binding in versions.items():
            api.define(GROUP, f"{stem}ybindings", parameters.guarding_binding(binding), version)
