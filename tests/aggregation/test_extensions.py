"""Extension servers behind both servers."""

import json
import secrets
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import httpx
import pytest
from websockets.sync.client import connect

from kubestage.local.ports import free_port
from kubestage.local.processes import ProcessGroup
from kubestage.pki.authority import Authority, Identity
from tests.access.asking import binding, role, rule
from tests.aggregation.backends import API_SERVICES, GROUP, ROOT, Echo, registered, serving_tls
from tests.harness import Request, eventually, manifest
from tests.harness.traces import stages_of, trace_of

HOSTS = ("extension.default.svc",)
AGGREGATED = {"Accept": "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"}
EXAMPLE = Path(__file__).parents[2] / "examples/metrics_server.py"


@pytest.fixture(scope="module")
def echo(both, background, authority, tmp_path_factory):
    trusted = [server.pki.authority("front-proxy") for server in both]
    started = background(
        Echo().start(serving_tls(authority, tmp_path_factory.mktemp("echo"), HOSTS, trusted))
    )
    with ExitStack() as stack:
        for server in both:
            stack.enter_context(registered(server, GROUP, "v1", started.port, authority))
            eventually(lambda server=server: server.request("GET", ROOT).code == 200)
        yield started
    background(started.stop())


def what_matters(seen):
    named = ("x-remote", "impersonate", "authorization", "x-custom", "x-dropped", "x-forwarded-for")
    return seen | {"headers": {k: v for k, v in seen["headers"].items() if k.startswith(named)}}


def test_identity_comes_from_authentication_alone(kubestage, reference, echo):
    claims = {
        "X-Remote-User": "root",
        "X-Remote-Group": "wheel",
        "X-Remote-Extra-Scope": "all",
        "X-Custom": "kept",
    }
    acting = {
        "Impersonate-User": "carol",
        "Impersonate-Group": "system:masters",
        "Impersonate-Extra-A.io%2Fb": "c d",
    }
    steps = [
        Request("GET", f"{ROOT}/things/a%20b?x=1&y=%2F", headers=claims, only=what_matters),
        Request("POST", f"{ROOT}/things", "x" * 5_000_000, only=what_matters),
        Request("DELETE", f"{ROOT}/things/a", headers=acting, only=what_matters),
        Request("GET", f"{ROOT}/things", user="alice"),
        Request("GET", f"{ROOT}/things/moved"),
    ]
    assert kubestage.play(steps) == reference.play(steps)
    seen = kubestage.request(
        "GET", f"{ROOT}/things", headers=claims | {"Connection": "X-Remote-User"}
    ).ok()
    assert seen["headers"]["x-remote-user"] == ["admin"]
    assert "x-remote-extra-scope" not in seen["headers"]


def test_discovery_is_merged(kubestage, reference, echo):
    def ours(body):
        return [each for each in body["items"] if each["metadata"]["name"] == GROUP]

    steps = [
        Request("GET", f"/apis/{GROUP}"),
        Request("GET", ROOT),
        Request(
            "GET",
            "/apis",
            headers=AGGREGATED,
            only=ours,
            until=lambda reply: '"things"' in reply.text,
        ),
        Request("GET", f"/apis/{GROUP}/v2/things"),
    ]
    assert kubestage.play(steps) == reference.play(steps)


def test_openapi_is_merged(kubestage, echo):
    index = eventually(lambda: kubestage.request("GET", "/openapi/v3").ok()["paths"].get(ROOT[1:]))
    assert kubestage.request("GET", index["serverRelativeURL"]).ok()["info"]["title"] == "echo"
    merged = kubestage.request("GET", "/openapi/v2").ok()
    assert f"{ROOT}/things" in merged["paths"]
    assert "Thing" in merged["definitions"]


def test_openapi_v2_alone_is_converted(both, echo, background, authority, tmp_path):
    group = "older.example.com"
    root, thing = f"/apis/{group}/v1", {"$ref": "#/definitions/Older"}
    replace = {
        "consumes": ["*/*"],
        "produces": ["application/json"],
        "operationId": "replaceOlder",
        "parameters": [
            {"name": "body", "in": "body", "required": True, "schema": thing},
            {"name": "dryRun", "in": "query", "type": "string", "uniqueItems": True},
        ],
        "responses": {"200": {"description": "OK", "schema": thing}},
    }
    documents = {
        root: {"kind": "APIResourceList", "groupVersion": f"{group}/v1", "resources": []},
        "/openapi/v2": {
            "swagger": "2.0",
            "info": {"title": "older", "version": "1"},
            "paths": {f"{root}/things": {"put": replace}},
            "definitions": {"Older": {"properties": {"next": thing | {"description": "More."}}}},
        },
    }
    trusted = [server.pki.authority("front-proxy") for server in both]
    older = background(Echo(documents).start(serving_tls(authority, tmp_path, HOSTS, trusted)))

    def converted(server):
        with registered(server, group, "v1", older.port, authority):
            index = partial(server.request, "GET", "/openapi/v3")
            listed = eventually(lambda: json.loads(index().text)["paths"].get(root[1:]))
            document = server.request("GET", listed["serverRelativeURL"]).ok()
            return document["paths"], document["components"]["schemas"]

    try:
        assert converted(both[0]) == converted(both[1])
    finally:
        background(older.stop())


def test_replies_stream(server, echo, background):
    with server.stream("GET", f"{ROOT}/things/trickle") as response:
        lines = response.iter_lines()
        assert next(lines) == "first"
        background(echo.release())
        assert list(lines) == ["second"]


def test_upgrades_pass_through(server, echo):
    url = f"{server.url.replace('https', 'wss')}{ROOT}/things/socket"
    token = {"Authorization": "Bearer admin-token"}
    with connect(url, ssl=server.tls(), additional_headers=token, proxy=None) as socket:
        socket.send("hello")
        assert socket.recv(60) == "admin: hello"


def test_a_server_that_hangs_holds_up_nothing_else(kubestage, echo, background):
    with ThreadPoolExecutor(8) as pool:
        stuck = [pool.submit(kubestage.request, "GET", f"{ROOT}/things/hang") for _ in range(8)]
        eventually(lambda: echo.hanging == 8)
        for path in ("/apis", "/api/v1/namespaces/default", f"{ROOT}/things"):
            assert kubestage.request("GET", path).code == 200
        assert kubestage.request("GET", f"{ROOT}/things/hang?timeout=100ms").code == 504
        background(echo.release())
        assert [each.result().code for each in stuck] == [200] * 8


def test_a_server_that_cannot_be_verified_is_unavailable(kubestage, echo):
    stranger, group = Authority.create("stranger"), "untrusted.example.com"
    with registered(kubestage, group, "v1", echo.port, stranger, reason="FailedDiscoveryCheck"):
        assert (
            "x509: certificate signed by unknown authority"
            in kubestage.request("GET", f"{API_SERVICES}/v1.{group}").text
        )
        assert kubestage.request("GET", f"/apis/{group}/v1/things").code == 503


def test_a_server_that_is_down_fails_only_its_own_group(server, authority):
    group = "down.example.com"
    with registered(server, group, "v1", free_port(), authority, reason="FailedDiscoveryCheck"):
        eventually(lambda: server.request("GET", f"/apis/{group}/v1/things").code == 503)

        def freshness():
            groups = server.request("GET", "/apis", headers=AGGREGATED).ok()["items"]
            return {each["metadata"]["name"]: each["versions"][0]["freshness"] for each in groups}

        eventually(lambda: freshness().get(group) == "Stale")
        assert freshness()["apps"] == "Current"


def test_the_trace_spans_the_stages_and_reaches_the_server(kubestage, echo):
    trace_id = secrets.token_hex(16)
    parent = {"traceparent": f"00-{trace_id}-{'1' * 16}-01"}
    reply = kubestage.request("GET", f"{ROOT}/things", headers=parent)
    [passed_on] = reply.ok()["headers"]["traceparent"]
    assert reply.headers["x-trace-id"] == passed_on.split("-")[1] == trace_id

    def whole():
        found = httpx.get(f"{kubestage.jaeger_url}/api/traces/{trace_id}", trust_env=False).json()
        [trace] = found["data"] or [{"processes": {}}]
        return stages_of(trace) >= {"gateway", "authn", "authz", "aggregator-proxy"} and trace

    assert passed_on.split("-")[2] in [
        span["spanID"] for span in eventually(whole, interval=0.25)["spans"]
    ]


def test_an_extension_servers_failure_is_an_error_in_its_own_span(kubestage, echo):
    reply = kubestage.request("GET", f"{ROOT}/broken")
    assert reply.code == 500
    trace = trace_of(kubestage, reply.headers["x-trace-id"], lambda t: t.named("extension server"))
    assert "error" in trace.one("extension server").tags
    assert trace.root.tags["kubestage.cause"] == f"v1.{GROUP}"


def test_an_anonymous_callers_trace_context_is_not_passed_on(kubestage, echo):
    name, wish = f"open-{secrets.token_hex(4)}", secrets.token_hex(16)
    subject = "Group/system:unauthenticated"
    granted = (
        role(name, rule("list", "things", GROUP), kind="ClusterRole"),
        binding(name, f"ClusterRole/{name}", subject, kind="ClusterRoleBinding"),
    )
    for obj in granted:
        kubestage.create(obj)
    headers = {"traceparent": f"00-{wish}-{'1' * 16}-01"}
    headers |= {"tracestate": f"a={wish}", "baggage": f"a={wish}"}
    reply = kubestage.request("GET", f"{ROOT}/things", user=None, headers=headers)
    for obj in granted:
        kubestage.request("DELETE", kubestage.path(obj)).ok()
    assert "traceparent" in reply.ok()["headers"] and wish not in reply.text


def test_kubectl_top_reads_from_the_example(kubestage, authority, tmp_path):
    certificate, key = authority.issue(Identity("metrics", hosts=HOSTS)).write(tmp_path / "tls")
    port, nodes = free_port(), "/apis/metrics.k8s.io/v1beta1/nodes"
    options = {"kubeconfig": kubestage.kubeconfig, "cert": certificate, "key": key, "port": port}
    with ProcessGroup() as group, ExitStack() as stack:
        group.start(
            [sys.executable, EXAMPLE, *(f"--{k}={v}" for k, v in options.items())], tmp_path / "log"
        )
        kubestage.create(
            manifest(
                "v1", "Node", "measured", status={"allocatable": {"cpu": "2", "memory": "8Gi"}}
            )
        )
        stack.callback(kubestage.request, "DELETE", "/api/v1/nodes/measured")
        stack.enter_context(registered(kubestage, "metrics.k8s.io", "v1beta1", port, authority))
        name, cpu, _, memory, _ = kubestage.kubectl(
            "top", "nodes", "measured", "--no-headers"
        ).stdout.split()
        assert (name, cpu[-1], memory[-2:]) == ("measured", "m", "Mi")
        assert "measured" in kubestage.kubectl("top", "nodes").stdout

        def directly(user, common_name):
            tls = kubestage.tls(
                kubestage.pki.authority("front-proxy")
                .issue(Identity(common_name))
                .write(tmp_path / "client")
            )
            tls.load_verify_locations(cadata=authority.certificate_pem.decode())
            tls.check_hostname = False
            headers = {"X-Remote-User": user}
            return httpx.get(
                f"https://127.0.0.1:{port}{nodes}",
                headers=headers,
                verify=tls,
                trust_env=False,
                timeout=60,
            ).status_code

        assert directly("alice", "front-proxy-client") == 403
        assert directly("alice", "somebody-else") == 401
