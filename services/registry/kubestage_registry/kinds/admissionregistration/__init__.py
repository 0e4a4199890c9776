"""Webhook configurations, admission policies and their bindings."""

from kubestage_registry.api import Api
from kubestage_registry.kinds.admissionregistration import bindings, policies, webhooks
from kubestage_registry.kinds.admissionregistration.parameters import GROUP, Parameters


def install(api: Api) -> None:
    api.define(GROUP, "mutatingwebhookconfigurations", webhooks.MUTATING)
    api.define(GROUP, "validatingwebhookconfigurations", webhooks.VALIDATING)
    for stem, policy, binding in (
        ("mutatingadmissionpolic", policies.MUTATING, bindings.MUTATING),
        ("validatingadmissionpolic", policies.VALIDATING, bindings.VALIDATING),
    ):
        parameters = Parameters(api, f"{stem}ies")
        api.define(GROUP, f"{stem}ies", parameters.guarding_policy(policy))
        api.define(GROUP, f"{stem}ybindings", parameters.guarding_binding(binding))
