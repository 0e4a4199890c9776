"""The few controllers without which an API server alone behaves oddly."""

from kubestage_registry.api import Api
from kubestage_registry.flags.controllers import BUILTIN_CONTROLLERS


def install(api: Api) -> None:
    if api.context.settings[BUILTIN_CONTROLLERS]:
        from kubestage_registry.controllers import collector, namespaces, protection, quotas, roles

        for module in (collector, namespaces, protection, quotas, roles):
            module.install(api)
