"""The client that every stage calls webhooks with."""

from dataclasses import replace

import pytest

from kubestage.configfile import ConfigError
from kubestage.webhooks import Endpoint, Kubeconfig, ServiceResolver, WebhookClient, WebhookError

REVIEW = {"request": {"uid": "1"}}


async def call(endpoint, resolver=None, **options):
    client = WebhookClient(resolver, **options)
    try:
        return (await client.post(endpoint, REVIEW, 30))["response"]
    finally:
        await client.close()


def by_service(hooks, name, port):
    service = {"namespace": "default", "name": name, "port": port, "path": "/allow"}
    return Endpoint.from_client_config({"service": service, "caBundle": hooks.ca_bundle})


def resolver(port, endpoints=None):
    async def find_service(name, namespace):
        return {"spec": {"clusterIP": "127.0.0.1", "ports": [{"name": "tls", "port": port}]}}

    async def endpoint_slices(namespace):
        return [{"metadata": {"labels": {"kubernetes.io/service-name": "hooks"}}, **endpoints}]

    return ServiceResolver(find_service, endpoints and endpoint_slices)


async def test_a_service_is_called_at_its_cluster_ip_and_must_prove_its_name(hooks):
    port = hooks.server_port
    assert (await call(by_service(hooks, "hooks", port), resolver(port)))["allowed"]
    with pytest.raises(WebhookError, match="Hostname mismatch"):
        await call(by_service(hooks, "other", port), resolver(port))


async def test_with_routing_only_ready_endpoints_are_called(hooks):
    def routed(ready):
        endpoints = [{"addresses": ["127.0.0.1"], "conditions": {"ready": ready}}]
        return resolver(
            443, {"ports": [{"name": "tls", "port": hooks.server_port}], "endpoints": endpoints}
        )

    assert (await call(by_service(hooks, "hooks", 443), routed(True)))["allowed"]
    with pytest.raises(WebhookError, match="no endpoints available"):
        await call(by_service(hooks, "hooks", 443), routed(False))


async def test_a_long_reply_is_refused(hooks):
    endpoint = replace(Kubeconfig(hooks.image_policy).endpoint(), url=f"{hooks.url}/allow")
    with pytest.raises(WebhookError, match="longer than 10 bytes"):
        await call(endpoint, largest_reply=10)


def test_credentials_go_by_the_most_specific_host(tmp_path):
    names = ("a.b.svc", "*.b.svc", "*.svc:8443", "*")
    users = "".join(f"- {{name: '{name}', user: {{token: '{name}'}}}}\n" for name in names)
    (path := tmp_path / "kubeconfig").write_text(f"users:\n{users}")
    hosts = ("a.b.svc:443", "c.b.svc", "a.b.svc:8443", "elsewhere")
    found = [Kubeconfig(path).credentials_for(f"https://{host}/x").header() for host in hosts]
    assert found == [f"Bearer {name}" for name in names]


def test_a_kind_of_credential_that_would_be_ignored_is_refused(tmp_path):
    (path := tmp_path / "kubeconfig").write_text("users: [{name: a, user: {exec: {command: a}}}]")
    with pytest.raises(ConfigError, match=r"users\[0\].user: .*`exec`"):
        Kubeconfig(path)
