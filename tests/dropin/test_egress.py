"""Webhooks and kubelets are reached through egress proxies. The reference proves the proxy."""

import asyncio
import base64
import ssl

import pytest
import yaml
from aiohttp import web

from kubestage.local.ports import free_port
from kubestage.pki import Authority, Identity
from tests.dropin.konnectivity import serving_konnectivity
from tests.harness import config_map, eventually, manifest, start_reference
from tests.harness.launch import start_drop_in

HOSTS = ("hook.default.svc", "hook.example.test", "unreachable.default.svc")


async def answer(request):
    if request.method == "GET":
        return web.Response(text="a line of log\n" * 50_000)
    review = await request.json()
    uid = review["request"]["uid"]
    if review["kind"] == "ConversionReview":
        wanted = {"apiVersion": review["request"]["desiredAPIVersion"]}
        converted = [each | wanted for each in review["request"]["objects"]]
        response = {"result": {"status": "Success"}, "convertedObjects": converted}
    else:
        response = {"allowed": False, "status": {"message": "through the tunnel"}}
    return web.json_response(review | {"response": response | {"uid": uid}})


def egress_file(path, proxy):
    def through(name, protocol, socket):
        connection = {"proxyProtocol": protocol, "transport": {"uds": {"udsName": socket}}}
        return {"name": name, "connection": connection}

    selections = [
        through("cluster", "GRPC", proxy.grpc_path),
        through("controlplane", "HTTPConnect", proxy.http_path),
    ]
    typed = {"apiVersion": "apiserver.k8s.io/v1beta1", "kind": "EgressSelectorConfiguration"}
    path.write_text(yaml.safe_dump(typed | {"egressSelections": selections}))
    return path


def add_webhook(server, name, client):
    rule = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "resources": ["configmaps"],
        "operations": ["CREATE"],
    }
    webhook = {
        "name": "a.example.test",
        "clientConfig": client,
        "rules": [rule],
        "sideEffects": "None",
    }
    webhook |= {
        "admissionReviewVersions": ["v1"],
        "objectSelector": {"matchLabels": {"hook": name}},
    }
    kind = ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration")
    server.create(manifest(*kind, name, webhooks=[webhook]))
    labelled = config_map("a", metadata={"labels": {"hook": name}})
    path = "/api/v1/namespaces/default/configmaps?dryRun=All"
    return eventually(
        lambda: (reply := server.request("POST", path, labelled)).code > 201 and reply.text
    )


def convert(server, client):
    schema = {"openAPIV3Schema": {"type": "object"}}
    versions = [
        {"name": n, "served": True, "storage": n == "v1", "schema": schema} for n in ("v1", "v2")
    ]
    webhook = {"clientConfig": client, "conversionReviewVersions": ["v1"]}
    spec = {"group": "example.test", "scope": "Cluster", "versions": versions}
    spec |= {
        "names": {"plural": "things", "kind": "Thing"},
        "conversion": {"strategy": "Webhook", "webhook": webhook},
    }
    server.create(
        manifest(
            "apiextensions.k8s.io/v1", "CustomResourceDefinition", "things.example.test", spec=spec
        )
    )
    return server.create(manifest("example.test/v2", "Thing", "a"))["apiVersion"]


def exercise(start, directory, proxy, authority):
    trust = {"caBundle": base64.b64encode(authority.certificate_pem).decode()}
    flag = f"--egress-selector-config-file={egress_file(directory / 'egress.yaml', proxy)}"
    with start(directory / "server", flag) as server:

        def service(name, address):
            spec = {"type": "ExternalName", "externalName": address}
            server.create(manifest("v1", "Service", name, spec=spec), "default")
            return trust | {"service": {"namespace": "default", "name": name}}

        in_cluster = service("hook", "inside.test")
        assert "through the tunnel" in add_webhook(server, "service", in_cluster)
        assert "through the tunnel" in add_webhook(
            server, "url", trust | {"url": f"https://{HOSTS[1]}"}
        )
        assert "no agent" in add_webhook(server, "down", service("unreachable", "unreachable.test"))
        assert convert(server, in_cluster) == "example.test/v2"

        address = {"type": "InternalIP", "address": "192.0.2.7"}
        server.create(manifest("v1", "Node", "far", status={"addresses": [address]}))
        spec = {"nodeName": "far", "containers": [{"name": "c", "image": "i"}]}
        server.create(manifest("v1", "Pod", "p", spec=spec), "default")
        assert server.kubectl("logs", "p").stdout == "a line of log\n" * 50_000


@pytest.mark.parametrize("start", [start_drop_in, start_reference])
async def test_each_call_takes_its_own_network(tmp_path, start):
    authority, tls = Authority.create("hooks"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*authority.issue(Identity("hook", hosts=HOSTS)).write(tmp_path / "hook"))
    await (runner := web.ServerRunner(web.Server(answer))).setup()
    async with serving_konnectivity() as proxy:
        proxy.port = free_port()
        await web.TCPSite(runner, "127.0.0.1", proxy.port, ssl_context=tls).start()
        try:
            await asyncio.to_thread(exercise, start, tmp_path, proxy, authority)
        finally:
            await runner.cleanup()
    assert set(proxy.dialled) == {
        ("GRPC", "inside.test:443"),
        ("GRPC", "unreachable.test:443"),
        ("GRPC", "192.0.2.7:10250"),
        ("HTTPConnect", "hook.example.test:443"),
    }
