"""TLS and the two versions of HTTP."""

import asyncio
import base64
import json
import socket
import ssl
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import httpx
import pytest
from websockets.sync.client import connect

from kubestage.pki.authority import Authority, Identity
from tests.harness import config_map, eventually

TOKEN = {"Authorization": "Bearer admin-token"}
REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


@contextmanager
def raw(server):
    with (
        socket.create_connection(("127.0.0.1", urlsplit(server.url).port), 60) as plain,
        server.tls().wrap_socket(plain, server_hostname="localhost") as secured,
    ):
        yield secured


def everything_from(connection):
    return b"".join(iter(lambda: connection.recv(65536), b""))


@pytest.mark.parametrize("http2", [False, True])
async def test_many_requests_at_once(kubestage, http2):
    maps = f"/api/v1/namespaces/{kubestage.namespace()}/configmaps"
    options = {"base_url": kubestage.url, "headers": TOKEN, "timeout": 60, "trust_env": False}
    async with httpx.AsyncClient(verify=kubestage.tls(), http2=http2, **options) as client:
        bodies = [config_map(f"map-{n}") | {"data": {"a": str(n) * 40_000}} for n in range(12)]
        await client.get("/livez")
        made = await asyncio.gather(*(client.post(maps, json=body) for body in bodies))
        assert {reply.http_version for reply in made} == {"HTTP/2" if http2 else "HTTP/1.1"}
        assert [reply.json()["data"] for reply in made] == [body["data"] for body in bodies]
        listed = await client.get(maps, headers={"Accept-Encoding": "identity"})
        assert len(listed.json()["items"]) == 12

        async def endless():
            for _ in range(64):
                yield b"x" * 65536

        assert (await client.post(maps, content=endless())).status_code == 413
        assert (await client.get("/livez")).text == "ok"


def test_a_client_that_leaves_ends_its_watch(kubestage):
    def watching():
        lines = kubestage.request("GET", "/metrics").text.splitlines()
        ours = [
            each
            for each in lines
            if each.startswith("apiserver_longrunning") and "podtemplates" in each
        ]
        return sum(float(each.split()[-1]) for each in ours)

    with kubestage.watch("/api/v1/podtemplates"):
        assert watching() == 1
    eventually(lambda: watching() == 0)


@pytest.mark.parametrize("accept", ["application/json", "application/vnd.kubernetes.protobuf"])
def test_a_watch_over_a_websocket(kubestage, reference, accept):
    def messages(server):
        namespace, token = (
            server.namespace(),
            base64.urlsafe_b64encode(b"admin-token").decode().rstrip("="),
        )
        for name in ("a", "b"):
            server.create(config_map(name), namespace)
        path = f"/api/v1/namespaces/{namespace}/configmaps?watch=1&timeoutSeconds=1"
        url = server.url.replace("https", "wss") + path
        offered = [f"base64url.bearer.authorization.k8s.io.{token}", "binary.k8s.io"]
        options = {
            "origin": server.url,
            "subprotocols": offered,
            "additional_headers": {"Accept": accept},
        }
        with connect(url, ssl=server.tls(), proxy=None, **options) as stream:
            return stream.subprotocol, [
                json.loads(each)["type"] if isinstance(each, str) else each[:7] for each in stream
            ]

    ours = messages(kubestage)
    assert len(ours[1]) == 2
    assert ours == messages(reference)


def test_an_untrusted_certificate_leaves_the_token_to_decide(kubestage, reference, tmp_path):
    files = (
        Authority.create("stranger")
        .issue(Identity("root", ("system:masters",)))
        .write(tmp_path / "c")
    )
    for server in (kubestage, reference):
        assert server.request("POST", REVIEWS, {}, certificate=files, user=None).code == 401
        review = server.request("POST", REVIEWS, {}, certificate=files, user="alice").ok()
        assert review["status"]["userInfo"]["username"] == "alice"


def test_pipelined_requests_are_answered_in_order(kubestage):
    with raw(kubestage) as connection:
        connection.sendall(
            b"GET /version HTTP/1.1\r\nHost: a\r\n\r\n"
            b"GET /livez HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n"
        )
        replies = everything_from(connection)
    assert replies.count(b"HTTP/1.1 200") == 2
    assert replies.endswith(b"\r\n\r\nok")


def test_a_body_is_invited_only_once_it_is_wanted(kubestage):
    head = (
        b"POST %s HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\nExpect: 100-continue\r\n"
        % REVIEWS.encode()
    )
    with raw(kubestage) as connection:
        connection.sendall(head + b"Authorization: Bearer wrong\r\n\r\n")
        assert everything_from(connection).startswith(b"HTTP/1.1 401")
    with raw(kubestage) as connection:
        connection.sendall(head + b"Authorization: Bearer admin-token\r\n\r\n")
        assert connection.recv(999).startswith(b"HTTP/1.1 100")
        connection.sendall(b"{}")
        assert connection.recv(999).startswith(b"HTTP/1.1 201")


def test_a_body_that_never_comes_meets_the_deadline(kubestage):
    with raw(kubestage) as connection:
        connection.sendall(
            b"POST %s?timeout=200ms HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n"
            b"Authorization: Bearer admin-token\r\n\r\n{" % REVIEWS.encode()
        )
        assert connection.recv(999).startswith(b"HTTP/1.1 504")


@pytest.mark.parametrize(
    "head",
    [
        b"NOT HTTP\r\n\r\n",
        b"POST /livez HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n",
    ],
    ids=["no-request-line", "two-lengths"],
)
def test_broken_http_is_a_400(kubestage, head):
    with raw(kubestage) as connection:
        with suppress(ssl.SSLError, ConnectionError):
            connection.sendall(head)
        assert connection.recv(999).startswith(b"HTTP/1.1 400")
