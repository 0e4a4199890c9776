"""Logs, exec, attach and port-forward, with real clients, through both servers."""

import json
import random
import re
import subprocess
from contextlib import contextmanager

import httpx
import pytest
from websockets.sync.client import connect

from tests.aggregation.backends import Echo, serving_tls
from tests.aggregation.kubelet import NODE, Kubelet, pod, pod_on
from tests.harness import NS, Create, Request, manifest, program

WEBSOCKETS = pytest.mark.parametrize("websockets", ["true", "false"], ids=["websocket", "spdy"])


@pytest.fixture(scope="module")
def kubelet(both, background, authority, tmp_path_factory):
    trusted = [server.pki.authority("cluster") for server in both]
    tls = serving_tls(authority, tmp_path_factory.mktemp("kubelet"), ("127.0.0.1",), trusted)
    started = background(Kubelet().start(tls))
    yield started
    background(started.stop())


@pytest.fixture(scope="module")
def namespaces(both, kubelet):
    with pod_on(both[0], kubelet) as ours, pod_on(both[1], kubelet) as theirs:
        yield {"kubestage": ours, "reference": theirs}


@pytest.fixture
def scope(server, namespaces):
    return f"--namespace={namespaces[server.name]}"


def over(websockets):
    return {
        "KUBECTL_REMOTE_COMMAND_WEBSOCKETS": websockets,
        "KUBECTL_PORT_FORWARD_WEBSOCKETS": websockets,
    }


@contextmanager
def running(server, *arguments, env=None):
    environment = server.client_environment() | (env or {})
    command = [program("kubectl"), *arguments]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def test_followed_log_arrives_as_it_is_written(server, scope, kubelet, background):
    with running(server, scope, "logs", "-f", "app") as logs:
        assert logs.stdout.readline() == "first\n"
        background(kubelet.continue_log())
        assert logs.stdout.read() == "second\n"
        assert logs.wait() == 0


@pytest.mark.parametrize(
    ("protocol", "expected"),
    [
        ("binary.k8s.io", [b"", b"first\n", b"second\n"]),
        ("base64.binary.k8s.io", ["", "Zmlyc3QK", "c2Vjb25kCg=="]),
    ],
)
def test_a_log_over_a_websocket(server, namespaces, kubelet, background, protocol, expected):
    path = f"/api/v1/namespaces/{namespaces[server.name]}/pods/app/log?follow=true"
    with connect(
        server.url.replace("https", "wss") + path,
        ssl=server.tls(),
        origin=server.url,
        additional_headers={"Authorization": "Bearer admin-token"},
        subprotocols=[protocol],
        proxy=None,
    ) as socket:
        first = [socket.recv(60), socket.recv(60)]
        background(kubelet.continue_log())
        assert first == expected[:2]
        # The reference may end it here.
        assert list(socket) == expected[2:] or server.name == "reference"


@pytest.mark.parametrize(("idle_limit", "seconds", "code"), [(8, 9, 7), (0.5, 3, 1)])
def test_a_quiet_exec_is_kept_alive_and_one_that_is_cut_does_not_succeed(
    kubestage, namespaces, kubelet, monkeypatch, idle_limit, seconds, code
):
    monkeypatch.setattr(kubelet, "idle_limit", idle_limit)
    command = ("exec", "app", "-n", namespaces["kubestage"], "--", "sh", "-c")
    result = kubestage.kubectl(*command, f"sleep {seconds}; exit 7", check=False, env=over("true"))
    assert result.returncode == code, result.stderr


@WEBSOCKETS
def test_exec_carries_every_stream_and_the_exit_code(server, scope, kubelet, websockets):
    before, script = len(kubelet.requests), "tr a-z A-Z; echo oops >&2; exit 7"
    result = server.kubectl(
        scope,
        "exec",
        "-i",
        "app",
        "--",
        "sh",
        "-c",
        script,
        input="hello",
        check=False,
        env=over(websockets),
    )
    assert (result.stdout, result.returncode) == ("HELLO", 7)
    assert result.stderr.startswith("oops\n")
    [(_, _, headers)] = kubelet.requests[before:]
    assert headers["upgrade"] == "SPDY/3.1"
    assert "authorization" not in headers


def test_attach(server, scope):
    assert server.kubectl(scope, "attach", "-iq", "app", input="again\n").stdout == "again\n"


def test_cp_both_ways(server, scope, tmp_path):
    content = random.Random(1).randbytes(5 << 20)
    (tmp_path / "sent").write_bytes(content)
    server.kubectl(scope, "cp", tmp_path / "sent", f"app:{tmp_path}/there")
    server.kubectl(scope, "cp", f"app:{tmp_path}/there", tmp_path / "back")
    assert (tmp_path / "back").read_bytes() == content


@WEBSOCKETS
def test_port_forward(server, scope, background, websockets):
    echo = background(Echo().start(None))
    arguments = (scope, "port-forward", "--address=127.0.0.1", "app", f":{echo.port}")
    with running(server, *arguments, env=over(websockets)) as forwarder:
        port = re.search(r":(\d+) ->", forwarder.stdout.readline())[1]
        for size in (0, 1 << 20):
            reply = httpx.post(
                f"http://127.0.0.1:{port}/in", content=b"x" * size, trust_env=False, timeout=60
            )
            assert reply.json()["size"] == size
    background(echo.stop())


def test_exec_from_the_python_client(server, namespaces):
    from kubernetes import client, config, stream

    api = client.CoreV1Api(config.new_client_from_config(str(server.kubeconfig)))
    execute = api.connect_get_namespaced_pod_exec
    said = stream.stream(
        execute, "app", namespaces[server.name], command=["echo", "a b"], stdout=True
    )
    assert said == "a b\n"


@pytest.mark.parametrize(
    "query",
    [
        "tailLines=3&timestamps=true&limitBytes=9&follow=false",
        "sinceTime=2020-01-02T03:04:05%2B01:00&container=main",
        "sinceSeconds=5&insecureSkipTLSVerifyBackend=true",
        "previous=1",
    ],
)
def test_log_options_reach_the_kubelet(both, namespaces, kubelet, query):
    def outcome(server):
        namespace = namespaces[server.name]
        reply = server.request("GET", f"/api/v1/namespaces/{namespace}/pods/app/log?{query}")
        target = kubelet.requests[-1][1].replace(namespace, "")
        return reply.code, reply.headers["content-type"], json.dumps(reply.body), target

    assert outcome(both[0]) == outcome(both[1])


def test_refusals(kubestage, reference, namespaces):
    base = f"/api/v1/namespaces/{NS}"
    service = {"ports": [{"name": "web", "port": 80}], "clusterIP": "None"}
    steps = [
        Create(manifest("v1", "ServiceAccount", "default"), setup=True),
        Create(pod("waiting"), setup=True),
        Create(pod("two", "a", "b", nodeName=NODE), setup=True),
        Create(pod("lost", nodeName="no-such-node"), setup=True),
        Create(manifest("v1", "Service", "web", spec=service), setup=True),
        Request("GET", f"{base}/services/web/proxy/"),
        Create(manifest("v1", "Endpoints", "web"), setup=True),
        *(
            Request(method, f"{base}/{path}")
            for method, path in [
                ("GET", "pods/none/log"),
                ("GET", "pods/waiting/log"),
                ("POST", "pods/waiting/log"),
                ("GET", "pods/two/log"),
                ("GET", "pods/two/log?container=c"),
                ("GET", "pods/lost/log"),
                ("GET", "pods/two/log?tailLines=x"),
                ("GET", "pods/two/log?tailLines=-1&limitBytes=0&sinceSeconds=0"),
                ("GET", "pods/two/log?sinceSeconds=1&sinceTime=2020-01-01T00:00:00Z"),
                ("GET", "pods/two/log/more"),
                ("POST", "pods/waiting/exec?command=ls&stdout=true"),
                ("POST", "pods/two/exec?command=ls&stdout=true"),
                ("POST", "pods/two/exec?command=ls&stdout=true&container=a"),
                ("PUT", "pods/two/exec"),
                ("GET", "pods/none/attach"),
                ("GET", "pods/two/portforward?ports=x"),
                ("GET", "pods/two/portforward?ports=80"),
                ("GET", "pods/waiting/proxy/"),
                ("GET", "pods/ftp:waiting:21/proxy/"),
                ("GET", "services/web:81/proxy/"),
                ("GET", "services/web:80/proxy/"),
                ("GET", "services/web/exec"),
                ("GET", "configmaps/a/proxy"),
            ]
        ),
        Request("GET", f"/api/v1/nodes/{NODE}/proxy/pods"),
        Request("GET", "/api/v1/nodes/no-such-node/proxy/"),
        Request("GET", f"{base}/pods/two/log?container=a", user="alice"),
    ]
    assert kubestage.play(steps) == reference.play(steps)
