"""The networking.k8s.io group."""

from kubestage_registry.api import Api
from kubestage_registry.kinds.networking.addresses import IP_ADDRESS, SERVICE_CIDR
from kubestage_registry.kinds.networking.ingresses import INGRESS, INGRESS_CLASS, RELAXED_INGRESS
from kubestage_registry.kinds.networking.policies import NETWORK_POLICY

_GROUP = "networking.k8s.io"


def install(api: Api) -> None:
    is_relaxed = api.context.gates["RelaxedServiceNameValidation"]
    api.define(_GROUP, "ingresses", RELAXED_INGRESS if is_relaxed else INGRESS)
    api.define(_GROUP, "ingressclasses", INGRESS_CLASS)
    api.define(_GROUP, "networkpolicies", NETWORK_POLICY)
    api.define(_GROUP, "ipaddresses", IP_ADDRESS)
    api.define(_GROUP, "servicecidrs", SERVICE_CIDR)
