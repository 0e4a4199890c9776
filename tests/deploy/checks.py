"""What any deployment must do."""

import secrets

import httpx

from tests.harness import config_map, eventually
from tests.harness.traces import WRITE_PATH


def assert_kubectl_works(server):
    server.kubectl("create", "deployment", "web", "--image=nginx")
    server.kubectl("scale", "deployment/web", "--replicas=2")
    assert server.kubectl("get", "deploy/web", "-o", "jsonpath={.spec.replicas}").stdout == "2"


def assert_a_write_is_traced_and_watched(server, certificate, collector):
    trace, path = secrets.token_hex(16), "/api/v1/namespaces/kube-public/configmaps"
    selector = {"watch": "true", "fieldSelector": "metadata.name=traced"}
    headers = {"traceparent": f"00-{trace}-{secrets.token_hex(8)}-01"}
    with (
        server.client(certificate=certificate) as client,
        client.stream("GET", path, params=selector) as watch,
    ):
        assert client.post(path, json=config_map("traced"), headers=headers).status_code == 201
        assert '"ADDED"' in next(watch.iter_lines())
    eventually(lambda: collector.stages_by_trace()[trace] >= WRITE_PATH, what="the trace")


def nats_users(address):
    """Who is connected to a NATS server."""
    reply = httpx.get(f"http://{address}:8222/connz?auth=1", trust_env=False).json()
    return {connection["authorized_user"] for connection in reply["connections"]}


def nats_peers(address):
    reply = httpx.get(f"http://{address}:8222/routez", trust_env=False).json()
    return len({route["remote_id"] for route in reply["routes"]})
