"""The webhooks that a cluster has configured."""

from typing import Literal

from kubestage.api.objects import GroupVersionResource, Object
from kubestage.configfile import Section
from kubestage.webhooks import Kubeconfig
from kubestage_admission.cluster import Cluster
from kubestage_admission.index import Index
from kubestage_admission.request import AdmissionRequest
from kubestage_admission.webhooks.webhook import Webhook

_GROUP = "admissionregistration.k8s.io"


class _Settings(Section):
    api_version: str = ""
    kind: Literal["WebhookAdmissionConfiguration", "WebhookAdmission"] = "WebhookAdmission"
    kube_config_file: str = ""


class Registered:
    def __init__(self, cluster: Cluster, plugin: str, plural: str, phase: str) -> None:
        named = (cluster.configuration.of(plugin, _Settings) or _Settings()).kube_config_file
        credentials = Kubeconfig(cluster.configuration.file(named)) if named else None
        client = cluster.webhooks

        def parse(configuration: Object) -> list[Webhook]:
            name, listed = configuration["metadata"]["name"], configuration.get("webhooks") or ()
            return [Webhook(name, each, phase, client, credentials) for each in listed]

        resource = GroupVersionResource(_GROUP, "v1", plural)
        self._configurations = Index(cluster.context.mirror(resource, parse))

    def candidates(self, request: AdmissionRequest) -> list[Webhook]:
        """None sees admission's own configuration, so a broken one can always be removed."""
        if request.review.group == _GROUP:
            return []
        return [webhook for webhooks in self._configurations.ordered() for webhook in webhooks]
