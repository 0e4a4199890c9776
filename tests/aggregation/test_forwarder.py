"""aggregator-proxy's own parts, for what the API rightly refuses to aim at this machine."""

import asyncio
import json
from contextlib import closing

import pytest

from kubestage.flags import FlagError, Settings
from kubestage.pb.connect_pb2 import Location, NodeAddress
from kubestage.pb.proxy_pb2 import Field, Outbound, RequestHead
from kubestage.pki.authority import Authority, Identity
from kubestage_aggregator_proxy import caller as caller_module
from kubestage_aggregator_proxy.caller import Caller
from kubestage_aggregator_proxy.egress import Egress
from kubestage_aggregator_proxy.nodes.forwarding import Workloads
from kubestage_aggregator_proxy.upstream import Upstream, UpstreamError
from tests.aggregation.backends import PAGE, Echo, serving_tls

PREFIX = "/api/v1/namespaces/default/pods/app/proxy"


async def forward(location, body=b"", fields=(), egress=None, **flags):
    async def rest():
        yield Outbound(end=True)

    head = RequestHead(
        method="POST" if body else "GET",
        target=PREFIX + location.target,
        fields=[Field(name=name, value=value) for name, value in fields],
        location=location,
        has_body=bool(body),
        client_address="192.0.2.7",
    )
    caller = Caller(Outbound(head=head, data=body), rest())
    settings = Settings({name.replace("_", "-"): [str(value)] for name, value in flags.items()})
    serving = Workloads(settings, Upstream(egress or Egress())).forward(caller)
    first, *parts = [reply async for reply in caller.replies(serving)]
    return first.code, {f.name: f.value for f in first.fields}, b"".join(p.data for p in parts)


def at_pod(echo, target, scheme="http"):
    return Location(
        scheme=scheme,
        host="127.0.0.1",
        port=echo.port,
        target=target,
        subresource="proxy",
        prefix=PREFIX,
    )


@pytest.fixture
async def plain():
    yield (echo := await Echo().start(None))
    await echo.stop()


@pytest.fixture
async def secure(authority, tmp_path):
    yield (echo := await Echo().start(serving_tls(authority, tmp_path, ("127.0.0.1",))))
    await echo.stop()


async def test_a_pod_gets_the_request_and_no_identity(plain):
    fields = [(b"authorization", b"Bearer secret"), (b"x-remote-user", b"root"), (b"x-own", b"1")]
    code, _, body = await forward(at_pod(plain, "/a%2Fb?c=d"), b"12345", fields)
    seen = json.loads(body)
    assert (code, seen["method"], seen["target"], seen["size"]) == (200, "POST", "/a%2Fb?c=d", 5)
    assert seen["headers"]["x-own"] == ["1"]
    assert seen["headers"]["x-forwarded-for"] == ["192.0.2.7"]
    assert seen["headers"]["x-forwarded-uri"] == [f"{PREFIX}/a%2Fb"]
    assert not {"authorization", "x-remote-user"} & seen["headers"].keys()


async def test_links_and_redirects_lead_back_through_the_api(plain):
    assert (await forward(at_pod(plain, "/page")))[2].decode() == PAGE.replace(
        "/up", f"{PREFIX}/up"
    )
    code, headers, _ = await forward(at_pod(plain, "/moved"))
    assert (code, headers[b"location"].decode()) == (302, f"{PREFIX}/elsewhere")


async def test_the_kubelets_certificate_is_checked_if_an_authority_is_given(
    secure, authority, tmp_path
):
    addresses = [
        NodeAddress(type="Hostname", address="unused.invalid"),
        NodeAddress(type="InternalIP", address="127.0.0.1"),
    ]
    location = Location(kubelet=True, node_addresses=addresses, target="/", subresource="log")
    flags = {"kubelet_port": secure.port, "kubelet_preferred_address_types": "InternalIP,Hostname"}
    right, wrong = (
        authority.write(tmp_path / "right")[0],
        Authority.create("other").write(tmp_path / "wrong")[0],
    )
    assert (await forward(location, kubelet_certificate_authority=right, **flags))[0] == 200
    with pytest.raises(UpstreamError, match="x509: certificate signed by unknown authority"):
        await forward(location, kubelet_certificate_authority=wrong, **flags)
    location.skip_verification = True
    assert (await forward(location, kubelet_certificate_authority=wrong, **flags))[0] == 200


def egress_file(path, connection, name="cluster"):
    header = {"apiVersion": "apiserver.k8s.io/v1beta1", "kind": "EgressSelectorConfiguration"}
    path.write_text(
        json.dumps(header | {"egressSelections": [{"name": name, "connection": connection}]})
    )
    return str(path)


@pytest.mark.parametrize("transport", ["uds", "http", "https"])
async def test_egress_goes_through_a_connect_proxy(secure, authority, tmp_path, transport):
    asked = []

    async def pipe(reader, writer):
        with closing(writer):
            while data := await reader.read(65536):
                writer.write(data)

    async def tunnel(reader, writer):
        asked.append((await reader.readuntil(b"\r\n\r\n")).split()[1].decode())
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", secure.port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(
            pipe(reader, far_writer), pipe(far_reader, writer), return_exceptions=True
        )

    if transport == "uds":
        proxy = await asyncio.start_unix_server(tunnel, tmp_path / "s")
        via = {"uds": {"udsName": str(tmp_path / "s")}}
    else:
        tls = (
            serving_tls(authority, tmp_path, ("127.0.0.1",), [authority])
            if transport == "https"
            else None
        )
        proxy = await asyncio.start_server(tunnel, "127.0.0.1", 0, ssl=tls)
        via = {"tcp": {"url": f"{transport}://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"}}
        if tls:
            files = [
                *authority.issue(Identity("egress")).write(tmp_path / "c"),
                authority.write(tmp_path / "ca")[0],
            ]
            via["tcp"]["tlsConfig"] = dict(
                zip(("clientCert", "clientKey", "caBundle"), map(str, files), strict=True)
            )
    egress = Egress(
        egress_file(tmp_path / "egress", {"proxyProtocol": "HTTPConnect", "transport": via})
    )
    with closing(proxy):
        assert (await forward(at_pod(secure, "/", "https"), egress=egress))[0] == 200
    assert asked == [f"127.0.0.1:{secure.port}"]


@pytest.mark.parametrize(
    ("name", "connection", "complaint"),
    [
        (
            "cluster",
            {"proxyProtocol": "GRPC", "transport": {"tcp": {"url": "http://proxy:1"}}},
            r"egressSelections\[0\].connection: .*GRPC needs transport.uds",
        ),
        (
            "cluster",
            {"proxyProtocol": "HTTPConnect"},
            "takes one of transport.tcp and transport.uds",
        ),
        (
            "etcd",
            {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": "s"}}},
            "only Direct",
        ),
        ("clutser", {"proxyProtocol": "Direct"}, "'clutser' is not cluster"),
    ],
)
def test_a_wrong_egress_file_is_refused_with_its_cause(tmp_path, name, connection, complaint):
    with pytest.raises(FlagError, match=complaint):
        Egress(egress_file(tmp_path / "egress", connection, name))


async def test_a_throttled_connection_waits_for_its_allowance(monkeypatch):
    waits = []

    async def sleep(seconds):
        waits.append(seconds)

    caller = Caller(Outbound(data=b"x" * 5000), None)
    caller.throttle(1000)
    with monkeypatch.context() as patched:
        patched.setattr(caller_module.asyncio, "sleep", sleep)
        await caller.read()
        await caller.write(b"x" * 3000)
    assert waits == pytest.approx([4, 2])
