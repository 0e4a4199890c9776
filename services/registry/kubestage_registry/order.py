"""Everything that defines a part of the API, in the order that it is installed."""

from collections.abc import Callable

from kubestage_registry import controllers, crds
from kubestage_registry.api import Api
from kubestage_registry.kinds import (
    admissionregistration,
    apiregistration,
    apps,
    authentication,
    authorization,
    autoscaling,
    batch,
    certificates,
    componentstatuses,
    configuration,
    connections,
    coordination,
    delegation,
    endpoints,
    events,
    flowcontrol,
    namespaces,
    networking,
    nodes,
    pods,
    policy,
    quotas,
    rbac,
    resource,
    scheduling,
    services,
    storage,
    storageversions,
    tokentracking,
    volumes,
)

ORDER: tuple[Callable[[Api], None], ...] = (
    admissionregistration.install,
    apiregistration.install,
    apps.install,
    authentication.install,
    authorization.install,
    autoscaling.install,
    batch.install,
    certificates.install,
    componentstatuses.install,
    configuration.install,
    connections.install,
    coordination.install,
    delegation.install,
    endpoints.install,
    events.install,
    flowcontrol.install,
    namespaces.install,
    networking.install,
    nodes.install,
    pods.install,
    policy.install,
    quotas.install,
    rbac.install,
    resource.install,
    scheduling.install,
    services.install,
    storage.install,
    storageversions.install,
    tokentracking.install,
    volumes.install,
    crds.install,
    controllers.install,
)


def install_all(api: Api) -> None:
    for install in ORDER:
        install(api)
    api.open()
