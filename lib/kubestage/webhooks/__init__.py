"""Calls the webhooks that admit, authenticate, authorize, convert and audit."""

from kubestage.webhooks.client import WebhookClient, excusable
from kubestage.webhooks.egress import EgressSelector
from kubestage.webhooks.endpoint import Credentials, Endpoint, Service, WebhookError
from kubestage.webhooks.kubeconfig import Kubeconfig
from kubestage.webhooks.replies import read_json
from kubestage.webhooks.services import ServiceResolver

__all__ = [
    "Credentials",
    "EgressSelector",
    "Endpoint",
    "Kubeconfig",
    "Service",
    "ServiceResolver",
    "WebhookClient",
    "WebhookError",
    "excusable",
    "read_json",
]
