"""CustomResourceDefinitions, and the resources that they define."""

from kubestage.webhooks import EgressSelector, ServiceResolver, WebhookClient
from kubestage_registry.api import Api
from kubestage_registry.crds import storageform
from kubestage_registry.crds.controllers import CRDS, Controllers
from kubestage_registry.crds.conversion import LARGEST_REPLY
from kubestage_registry.crds.definition import STRATEGY
from kubestage_registry.crds.serving import Definitions
from kubestage_registry.flags.crds import AGGREGATOR_ROUTING

_CLEANUP_INTERVAL = 0.5


def install(api: Api) -> None:
    if not api.serves(CRDS.group, "v1", CRDS.resource):
        return
    api.define(*CRDS, STRATEGY)
    api.conversion(*CRDS, storageform.convert)
    definitions = Definitions(api, _webhook_client(api))
    api.follow(*CRDS, definitions.note, definitions.note_unreadable)
    controllers = Controllers(api, definitions)
    api.controller("crd-conditions", controllers.set_conditions, watch=[CRDS], every=60)
    api.controller("crd-cleanup", controllers.clean_up, watch=[CRDS], every=_CLEANUP_INTERVAL)


def _webhook_client(api: Api) -> WebhookClient:
    resolver = ServiceResolver(
        lambda name, namespace: api.objects("", "services").get(name, namespace),
        (lambda namespace: api.objects("discovery.k8s.io", "endpointslices").list(namespace))
        if api.context.settings[AGGREGATOR_ROUTING]
        else None,
    )
    client = WebhookClient(resolver, LARGEST_REPLY, EgressSelector.of(api.context.settings))
    api.context.on_stop(client.close)
    return client
