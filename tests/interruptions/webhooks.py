"""Validating webhooks for the creates and updates of one core resource."""

from tests.harness import manifest

SLOW = {"speed": "slow"}


def webhook(hooks, behaviour, resource, **fields):
    """`hooks` is a `HookServer`."""
    client = {"url": f"{hooks.url}/{behaviour}", "caBundle": hooks.ca_bundle}
    return webhook_at(client, resource, **fields)


def webhook_at(client, resource, **fields):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": [resource]}
    hook = {
        "name": "hook.example.com",
        "clientConfig": client,
        "rules": [rule | {"operations": ["CREATE", "UPDATE"]}],
        "sideEffects": "None",
        "timeoutSeconds": 30,
        "admissionReviewVersions": ["v1"],
    }
    kind = "ValidatingWebhookConfiguration"
    return manifest("admissionregistration.k8s.io/v1", kind, "hook", webhooks=[hook | fields])
