"""The client that every stage calls webhooks with."""

import asyncio
from contextlib import closing, suppress
from dataclasses import replace
from urllib.parse import quote

import pytest

from kubestage.configfile import ConfigError
from kubestage.webhooks import Endpoint, Kubeconfig, ServiceResolver, WebhookClient, WebhookError
from kubestage.webhooks.routing import proxy_for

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
    with pytest.raises(WebhookError, match="x509: certificate is valid for other names, not other"):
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


async def test_a_body_follows_a_redirect_only_within_its_server(hooks):
    def moved(location):
        endpoint = Kubeconfig(hooks.image_policy).endpoint()
        return call(replace(endpoint, url=f"{hooks.url}/moved/{quote(location, safe='')}"))

    assert (await moved("/allow"))["allowed"]
    with pytest.raises(WebhookError, match="redirected to another server"):
        await moved("https://127.0.0.1:1/allow")
    with pytest.raises(WebhookError, match="not https"):
        await moved(hooks.url.replace("https", "http"))
    with pytest.raises(WebhookError, match="stopped after 10 redirects"):
        await moved("")


async def test_a_url_is_reached_through_the_environment_s_proxy(hooks, monkeypatch):
    asked = []

    async def tunnel(reader, writer):
        asked.append((await reader.readuntil(b"\r\n\r\n")).split()[:2])
        onward = await asyncio.open_connection("127.0.0.1", hooks.server_port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(copy(reader, onward[1]), copy(onward[0], writer))

    async def copy(reader, writer):
        with closing(writer), suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)

    async with await asyncio.start_server(tunnel, "127.0.0.1") as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        monkeypatch.setenv("NO_PROXY", "example.com")
        config = {"url": "https://hooks.default.svc/allow", "caBundle": hooks.ca_bundle}
        assert (await call(Endpoint.from_client_config(config)))["allowed"]
    assert asked == [[b"CONNECT", b"hooks.default.svc:443"]]


@pytest.mark.parametrize(
    ("host", "is_direct"),
    [
        *((host, True) for host in ("localhost", "127.0.0.2", "[::1]", "10.1.2.3:8443")),
        *((host, True) for host in ("example.com", "a.example.com:1", "a.example.org")),
        *((host, False) for host in ("11.1.2.3", "notexample.com")),
    ],
)
def test_the_proxy_s_exceptions(monkeypatch, host, is_direct):
    monkeypatch.setenv("HTTPS_PROXY", "http://127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", "example.com, 10.0.0.0/8,*.example.org")
    assert (proxy_for(f"https://{host}/a") is None) == is_direct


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
